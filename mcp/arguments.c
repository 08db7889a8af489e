#include "mcp/arguments.h"

#include <math.h>

#include "shared/base/text.h"

/* Up to here a double holds every integer. */
#define MAX_EXACT_INTEGER 9007199254740991.0

struct name_list {
	char text[512];
};

static cJSON_bool is_integer(const cJSON *value)
{
	return cJSON_IsNumber(value) && trunc(value->valuedouble) == value->valuedouble &&
	       fabs(value->valuedouble) <= MAX_EXACT_INTEGER;
}

static const struct type {
	const char *name;
	const char *phrase;
	cJSON_bool (*matches)(const cJSON *value);
} types[] = {
	{ "string", "a string", cJSON_IsString },
	{ "integer", "a whole number below 2^53, without quotes", is_integer },
};

static const struct type *type_of(const cJSON *property)
{
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_equal(types[i].name, json_string(property, "type") ?: ""))
			return &types[i];
	return NULL;
}

/* An object's keys or an array's strings, for a message. */
static struct name_list names_in(const cJSON *container)
{
	struct name_list list = { "none" };
	const cJSON *item;
	size_t used = 0;

	cJSON_ArrayForEach(item, container) {
		snprintf(list.text + used, sizeof(list.text) - used, "%s%s", used ? ", " : "",
			 item->string ?: item->valuestring);
		used = strlen(list.text);
	}
	return list;
}

static bool is_among(const cJSON *value, const cJSON *choices)
{
	const cJSON *choice;

	cJSON_ArrayForEach(choice, choices)
		if (cJSON_Compare(value, choice, true))
			return true;
	return false;
}

static int check_value(const cJSON *property, const cJSON *value, struct error *error)
{
	const struct type *type = type_of(property);
	const cJSON *choices = json_member(property, "enum");
	const cJSON *minimum = json_member(property, "minimum");
	const cJSON *maximum = json_member(property, "maximum");
	const char *name = value->string;

	if (!type->matches(value))
		return error_set(error, -EINVAL, "\"%s\" must be %s", name, type->phrase);
	if (choices && !is_among(value, choices))
		return error_set(error, -EINVAL, "\"%s\" must be one of: %s", name,
				 names_in(choices).text);
	if (minimum && value->valuedouble < minimum->valuedouble)
		return error_set(error, -EINVAL, "\"%s\" must be at least %.0f", name,
				 minimum->valuedouble);
	if (maximum && value->valuedouble > maximum->valuedouble)
		return error_set(error, -EINVAL, "\"%s\" must be at most %.0f", name,
				 maximum->valuedouble);
	return 0;
}

static int check_given(const cJSON *properties, const cJSON *arguments, struct error *error)
{
	const cJSON *value;

	cJSON_ArrayForEach(value, arguments) {
		const cJSON *property = json_member(properties, value->string);

		if (!property)
			return error_set(error, -EINVAL,
					 "unknown argument \"%.100s\"; known arguments: %s",
					 value->string, names_in(properties).text);
		if (json_member(arguments, value->string) != value)
			return error_set(error, -EINVAL, "\"%s\" is given twice", value->string);

		const int r = cJSON_IsNull(value) ? 0 : check_value(property, value, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int fill_defaults(const cJSON *properties, cJSON *arguments)
{
	const cJSON *property;

	cJSON_ArrayForEach(property, properties) {
		const char *name = property->string;
		cJSON *fallback = cJSON_GetObjectItemCaseSensitive(property, "default");

		if (cJSON_IsNull(json_member(arguments, name)))
			cJSON_DeleteItemFromObjectCaseSensitive(arguments, name);
		if (fallback && !json_member(arguments, name) &&
		    !cJSON_AddItemReferenceToObject(arguments, name, fallback))
			return -ENOMEM;
	}
	return 0;
}

int arguments_check(const cJSON *schema, cJSON *arguments, struct error *error)
{
	const cJSON *properties = json_member(schema, "properties");
	const cJSON *required = json_member(schema, "required");
	const cJSON *name;

	if (!cJSON_IsObject(arguments))
		return error_set(error, -EINVAL, "\"arguments\" must be an object");

	int r = check_given(properties, arguments, error);
	if (r < 0)
		return r;

	r = fill_defaults(properties, arguments);
	if (r < 0)
		return error_wrap(error, r, "cannot check the arguments");

	cJSON_ArrayForEach(name, required)
		if (!json_member(arguments, name->valuestring))
			return error_set(error, -EINVAL, "\"%s\" is required", name->valuestring);
	return 0;
}

/* KNOWN ends with NULL. */
static int check_keywords(const cJSON *schema, const char *const *known, struct error *error)
{
	const cJSON *keyword;

	cJSON_ArrayForEach(keyword, schema) {
		const char *const *match = known;

		while (*match && !text_equal(*match, keyword->string))
			match++;
		if (!*match)
			return error_set(error, -EINVAL, "nothing enforces \"%s\"",
					 keyword->string);
	}
	return 0;
}

int arguments_check_schema(const cJSON *schema, struct error *error)
{
	static const char *const of_object[] = {
		"type", "properties", "required", "additionalProperties", NULL,
	};
	static const char *const of_property[] = {
		"type", "description", "enum", "minimum", "maximum", "default", NULL,
	};
	const cJSON *properties = json_member(schema, "properties");
	const cJSON *property;

	cJSON_ArrayForEach(property, properties) {
		if (!type_of(property))
			return error_set(error, -EINVAL, "nothing enforces the type of \"%s\"",
					 property->string);

		const int r = check_keywords(property, of_property, error);
		if (r < 0)
			return r;
	}
	return check_keywords(schema, of_object, error);
}
