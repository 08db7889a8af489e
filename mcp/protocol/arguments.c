/* Enforces the part of JSON Schema that the tools' schemas use. */
#include "mcp/protocol/arguments.h"

#include <math.h>

#include "shared/json/span.h"
#include "shared/text/text.h"

/* Up to here a double holds every integer. */
#define MAX_EXACT_INTEGER 9007199254740991.0

/* For messages: a list of names, or where a value is, as in edits[2].oldText. */
struct phrase {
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
	{ "boolean", "true or false, without quotes", cJSON_IsBool },
	{ "array", "an array", cJSON_IsArray },
	{ "object", "an object", cJSON_IsObject },
};

static const struct type *type_of(const cJSON *schema)
{
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_equal(types[i].name, json_string(schema, "type") ?: ""))
			return &types[i];
	return NULL;
}

static bool takes_anything(const cJSON *schema)
{
	return cJSON_GetArraySize(schema) == 1 && json_member(schema, "description");
}

static bool is_kept_verbatim(const cJSON *schema, const cJSON *value)
{
	if (takes_anything(schema))
		return !cJSON_IsNull(value);
	return cJSON_IsObject(value) && text_equal(json_string(schema, "type") ?: "", "object") &&
	       !json_member(schema, "properties");
}

int arguments_keep_verbatim(const cJSON *schema, const struct rpc_request *request,
			    cJSON *arguments)
{
	const cJSON *property;

	cJSON_ArrayForEach(property, json_member(schema, "properties")) {
		const cJSON *value = json_member(arguments, property->string);

		if (!value || !is_kept_verbatim(property, value))
			continue;

		const char *params =
			json_span_of_member(request->text, request->message, request->params);
		const char *text = json_span_of_member(
			json_span_of_member(params, request->params, arguments), arguments, value);
		auto_free char *copy = strndup(text, json_span_length(text));
		cJSON *raw = copy ? cJSON_CreateRaw(copy) : NULL;

		if (!raw ||
		    !cJSON_ReplaceItemInObjectCaseSensitive(arguments, property->string, raw))
			return -ENOMEM;
	}
	return 0;
}

/* An object's keys or an array's strings. */
static struct phrase names_in(const cJSON *container)
{
	struct phrase list = { "none" };
	const cJSON *item;
	size_t used = 0;

	cJSON_ArrayForEach(item, container) {
		snprintf(list.text + used, sizeof(list.text) - used, "%s%s", used ? ", " : "",
			 item->string ?: item->valuestring);
		used = strlen(list.text);
	}
	return list;
}

static struct phrase member_of(const char *where, const char *name)
{
	struct phrase place;

	snprintf(place.text, sizeof(place.text), "%s%s%.100s", where, *where ? "." : "", name);
	return place;
}

static bool is_among(const cJSON *value, const cJSON *choices)
{
	const cJSON *choice;

	cJSON_ArrayForEach(choice, choices)
		if (cJSON_Compare(value, choice, true))
			return true;
	return false;
}

/* NOLINTBEGIN(misc-no-recursion): our own schema bounds the depth, whatever the value */
static int check_value(const cJSON *schema, cJSON *value, const char *where, struct error *error);

static int check_scalar(const cJSON *schema, const cJSON *value, const char *where,
			struct error *error)
{
	const cJSON *choices = json_member(schema, "enum");
	const cJSON *minimum = json_member(schema, "minimum");
	const cJSON *maximum = json_member(schema, "maximum");

	if (choices && !is_among(value, choices))
		return error_set(error, -EINVAL, "\"%s\" must be one of: %s", where,
				 names_in(choices).text);
	if (minimum && value->valuedouble < minimum->valuedouble)
		return error_set(error, -EINVAL, "\"%s\" must be at least %.0f", where,
				 minimum->valuedouble);
	if (maximum && value->valuedouble > maximum->valuedouble)
		return error_set(error, -EINVAL, "\"%s\" must be at most %.0f", where,
				 maximum->valuedouble);
	return 0;
}

static int check_array(const cJSON *schema, cJSON *array, const char *where, struct error *error)
{
	const cJSON *fewest = json_member(schema, "minItems");
	const cJSON *most = json_member(schema, "maxItems");
	const int count = cJSON_GetArraySize(array);
	int index = 0;
	cJSON *item;

	if (fewest && count < fewest->valueint)
		return error_set(error, -EINVAL, "\"%s\" must hold at least %d", where,
				 fewest->valueint);
	if (most && count > most->valueint)
		return error_set(error, -EINVAL, "\"%s\" may hold at most %d, and holds %d", where,
				 most->valueint, count);

	cJSON_ArrayForEach(item, array) {
		struct phrase place;

		snprintf(place.text, sizeof(place.text), "%s[%d]", where, index++);
		const int r = check_value(json_member(schema, "items"), item, place.text, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int check_given(const cJSON *properties, cJSON *object, const char *where,
		       struct error *error)
{
	cJSON *value;

	cJSON_ArrayForEach(value, object) {
		const cJSON *property = json_member(properties, value->string);
		const struct phrase place = member_of(where, value->string);

		if (!property)
			return error_set(error, -EINVAL,
					 "unknown argument \"%s\"; known arguments: %s", place.text,
					 names_in(properties).text);
		if (json_member(object, value->string) != value)
			return error_set(error, -EINVAL, "\"%s\" is given twice", place.text);

		const int r =
			cJSON_IsNull(value) ? 0 : check_value(property, value, place.text, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int fill_defaults(const cJSON *properties, cJSON *object)
{
	const cJSON *property;

	cJSON_ArrayForEach(property, properties) {
		const char *name = property->string;
		cJSON *fallback = cJSON_GetObjectItemCaseSensitive(property, "default");

		if (cJSON_IsNull(json_member(object, name)))
			cJSON_DeleteItemFromObjectCaseSensitive(object, name);
		if (fallback && !json_member(object, name) &&
		    !cJSON_AddItemReferenceToObject(object, name, fallback))
			return -ENOMEM;
	}
	return 0;
}

static int check_object(const cJSON *schema, cJSON *object, const char *where, struct error *error)
{
	const cJSON *properties = json_member(schema, "properties");
	const cJSON *required = json_member(schema, "required");
	const cJSON *name;

	int r = check_given(properties, object, where, error);
	if (r < 0)
		return r;

	r = fill_defaults(properties, object);
	if (r < 0)
		return error_wrap(error, r, "cannot check the arguments");

	cJSON_ArrayForEach(name, required)
		if (!json_member(object, name->valuestring))
			return error_set(error, -EINVAL, "\"%s\" is required",
					 member_of(where, name->valuestring).text);
	return 0;
}

static int check_value(const cJSON *schema, cJSON *value, const char *where, struct error *error)
{
	const struct type *type = type_of(schema);

	if (cJSON_IsRaw(value))
		return 0;
	if (!type->matches(value))
		return error_set(error, -EINVAL, "\"%s\" must be %s", *where ? where : "arguments",
				 type->phrase);
	if (cJSON_IsObject(value))
		return check_object(schema, value, where, error);
	if (cJSON_IsArray(value))
		return check_array(schema, value, where, error);
	return check_scalar(schema, value, where, error);
}

int arguments_check(const cJSON *schema, cJSON *arguments, struct error *error)
{
	return check_value(schema, arguments, "", error);
}

static bool is_enforced(const char *keyword)
{
	static const char *const enforced[] = {
		"type",	 "description", "default",  "enum",	  "minimum",  "maximum",
		"items", "minItems",	"maxItems", "properties", "required",
	};

	for (size_t i = 0; i < COUNT_OF(enforced); i++)
		if (text_equal(enforced[i], keyword))
			return true;
	return false;
}

int arguments_check_schema(const cJSON *schema, struct error *error)
{
	const cJSON *properties = json_member(schema, "properties");
	const cJSON *member;

	if (!type_of(schema) && !takes_anything(schema))
		return error_set(error, -EINVAL, "a schema lacks a type that is enforced");
	cJSON_ArrayForEach(member, schema)
		if (!is_enforced(member->string))
			return error_set(error, -EINVAL, "nothing enforces \"%s\"", member->string);

	cJSON_ArrayForEach(member, properties) {
		const int r = arguments_check_schema(member, error);
		if (r < 0)
			return r;
	}
	if (type_of(schema) && type_of(schema)->matches == cJSON_IsArray)
		return arguments_check_schema(json_member(schema, "items"), error);
	return 0;
}
/* NOLINTEND(misc-no-recursion) */
