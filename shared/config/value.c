#include "shared/config/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "shared/config/places.h"
#include "shared/text/text.h"

#define SPACES " \t\r\n"

static const char *const null_words[] = { "null", "none", NULL };

static char *trim(char *text)
{
	for (size_t length = strlen(text); length > 0 && strchr(SPACES, text[length - 1]);)
		text[--length] = '\0';
	return text + strspn(text, SPACES);
}

/* The place of TEXT among WORDS, whatever its case and the spaces around it, or -1. */
static int find_word(const char *const *words, const char *text)
{
	text += strspn(text, SPACES);
	for (int i = 0; words[i]; i++) {
		const size_t length = strlen(words[i]);

		if (strncasecmp(text, words[i], length) == 0 &&
		    !text[length + strspn(text + length, SPACES)])
			return i;
	}
	return -1;
}

static cJSON *split_at_commas(char *text)
{
	auto_json cJSON *list = cJSON_CreateArray();

	for (char *item; list && (item = strsep(&text, ","));) {
		item = trim(item);
		if (*item && !cJSON_AddItemToArray(list, cJSON_CreateString(item)))
			return NULL;
	}
	return take_ptr(&list);
}

static cJSON *convert(const struct setting *setting, char *text)
{
	bool truth;

	/* A path may really begin or end with a space. */
	if (setting->type != VALUE_PATH)
		text = trim(text);

	if (setting->type == VALUE_LIST)
		return split_at_commas(text);
	if (setting->type == VALUE_BOOLEAN && text_to_boolean(text, &truth))
		return cJSON_CreateBool(truth);
	if (setting->nullable && find_word(null_words, text) >= 0)
		return cJSON_CreateNull();
	if (setting->type == VALUE_INTEGER && *text && !text[strspn(text, TEXT_DIGITS)])
		return cJSON_CreateNumber(strtod(text, NULL));
	return cJSON_CreateString(text);
}

int value_from_text(const struct setting *setting, const char *text, const char *subject,
		    cJSON **ret_value, struct error *error)
{
	if (setting->type == VALUE_LIST && text[strspn(text, SPACES)] == '[') {
		const int r = json_parse(text, strlen(text), ret_value, error);
		if (r < 0)
			return error_set(error, r,
					 "%s begins with [, so write it as [\"a\", \"b\"]: %s",
					 subject, error->message);
		return 0;
	}

	auto_free char *copy = strdup(text);

	*ret_value = copy ? convert(setting, copy) : NULL;
	return *ret_value ? 0 : error_wrap(error, -ENOMEM, "cannot read %s", subject);
}

static int refuse(const cJSON *value, const char *subject, const char *wanted, struct error *error)
{
	if (cJSON_IsNumber(value))
		return error_set(error, -EINVAL, "%s must be %s, not %.16g", subject, wanted,
				 value->valuedouble);

	auto_free char *shown = cJSON_PrintUnformatted(value);

	return error_set(error, -EINVAL, "%s must be %s, not %s%.80s", subject, wanted,
			 cJSON_IsString(value) ? "the text " : "", shown ?: "that");
}

static bool suits(const struct setting *setting, const cJSON *value)
{
	const double number = cJSON_GetNumberValue(value); /* NaN for any other type */

	switch (setting->type) {
	case VALUE_BOOLEAN:
		return cJSON_IsBool(value);
	case VALUE_CHOICE:
		return cJSON_IsString(value) &&
		       find_word(setting->choices, value->valuestring) >= 0;
	case VALUE_INTEGER:
		return (setting->nullable && cJSON_IsNull(value)) ||
		       (number >= (double)setting->min && number <= (double)setting->max &&
			number == floor(number));
	case VALUE_NAME:
	case VALUE_PATH:
		return cJSON_IsString(value);
	case VALUE_LIST:
		return cJSON_IsArray(value);
	}
	return false;
}

static int check_text(const char *text, size_t max_bytes, const char *subject, struct error *error)
{
	if (!*text)
		return error_set(error, -EINVAL, "%s is empty; fill it in or remove it", subject);
	if (json_has_nul(text))
		return error_set(error, -EINVAL, "%s holds \\u0000, which no name can; remove it",
				 subject);
	if (strlen(text) > max_bytes)
		return error_set(error, -EINVAL, "%s is longer than %zu bytes; shorten it", subject,
				 max_bytes);
	return 0;
}

static bool is_padded(const char *text)
{
	return isspace((unsigned char)*text) || isspace((unsigned char)text[strlen(text) - 1]);
}

static int check_name(const char *name, const char *subject, struct error *error)
{
	char escaped[TEXT_ESCAPED_SIZE(SETTING_MAX_NAME_BYTES)];

	const int r = check_text(name, SETTING_MAX_NAME_BYTES, subject, error);
	if (r < 0)
		return r;
	if (is_padded(name) || !text_equal(text_escape(name, escaped, sizeof(escaped)), name))
		return error_set(error, -EINVAL,
				 "%s must be printable text without spaces around it, not \"%s\"",
				 subject, name);
	return 0;
}

static int check_item(const cJSON *item, const char *subject, struct error *error)
{
	if (!cJSON_IsString(item))
		return refuse(item, subject, "a string", error);

	const int r = check_text(item->valuestring, SETTING_MAX_TEXT_BYTES, subject, error);
	if (r < 0)
		return r;
	/* Taken as written, " .env" would block nothing, and nobody would notice. */
	if (is_padded(item->valuestring))
		return error_set(error, -EINVAL,
				 "%s, \"%.80s\", begins or ends with a space; remove it, or write "
				 "[ ] to match one",
				 subject, item->valuestring);
	return 0;
}

static int check_object(const cJSON *item, const char *subject, struct error *error)
{
	if (!cJSON_IsObject(item))
		return refuse(item, subject, "an object", error);

	auto_free char *text = cJSON_PrintUnformatted(item);
	if (!text)
		return error_wrap(error, -ENOMEM, "cannot read %s", subject);
	return check_text(text, SETTING_MAX_TEXT_BYTES, subject, error);
}

static int check_items(const struct setting *setting, const cJSON *list, const char *subject,
		       struct error *error)
{
	const cJSON *item;
	size_t number = 0;

	cJSON_ArrayForEach(item, list) {
		char place[sizeof(error->message)];

		snprintf(place, sizeof(place), "%s item %zu", subject, ++number);
		const int r =
			(setting->has_objects ? check_object : check_item)(item, place, error);
		if (r < 0)
			return r;
	}
	return 0;
}

int value_check(const struct setting *setting, const cJSON *value, const char *subject,
		struct error *error)
{
	if (!suits(setting, value))
		return refuse(value, subject, setting_accepts(setting).text, error);

	switch (setting->type) {
	case VALUE_NAME:
		return check_name(value->valuestring, subject, error);
	case VALUE_PATH:
		return check_text(value->valuestring, SETTING_MAX_TEXT_BYTES, subject, error);
	case VALUE_LIST:
		return check_items(setting, value, subject, error);
	default:
		return 0;
	}
}

int64_t value_number(const struct setting *setting, const cJSON *value)
{
	if (setting->type == VALUE_BOOLEAN)
		return cJSON_IsTrue(value);
	if (setting->type == VALUE_CHOICE)
		return find_word(setting->choices, value->valuestring);
	return cJSON_IsNull(value) ? CONFIG_UNLIMITED : (int64_t)value->valuedouble;
}

cJSON *value_from_number(const struct setting *setting, int64_t number)
{
	char digits[24];

	if (setting->type == VALUE_BOOLEAN)
		return cJSON_CreateBool(number != 0);
	if (setting->type == VALUE_CHOICE)
		return cJSON_CreateString(setting->choices[number]);
	if (number == CONFIG_UNLIMITED)
		return cJSON_CreateNull();
	snprintf(digits, sizeof(digits), "%" PRId64, number);
	return cJSON_CreateRaw(digits);
}

cJSON *value_default(const struct setting *setting)
{
	struct error error;
	cJSON *value = NULL;

	if (!setting->default_text)
		return cJSON_CreateNull();
	return value_from_text(setting, setting->default_text, setting->key, &value, &error) < 0
		       ? NULL
		       : value;
}

static const void *field_of(const struct config *config, const struct setting *setting)
{
	return (const char *)config + setting->offset;
}

static void *writable_field_of(struct config *config, const struct setting *setting)
{
	return (char *)config + setting->offset;
}

int64_t field_number(const struct config *config, const struct setting *setting)
{
	const void *field = field_of(config, setting);

	if (setting->type == VALUE_BOOLEAN)
		return *(const bool *)field;
	if (setting->type == VALUE_CHOICE)
		return *(const unsigned *)field;
	return *(const int64_t *)field;
}

const char *field_text(const struct config *config, const struct setting *setting)
{
	return *(char *const *)field_of(config, setting);
}

const struct config_list *field_list(const struct config *config, const struct setting *setting)
{
	return field_of(config, setting);
}

void field_clear(struct config *config, const struct setting *setting)
{
	void *field = writable_field_of(config, setting);

	if (setting->type == VALUE_LIST)
		config_list_clear(field);
	else if (setting->type == VALUE_NAME || setting->type == VALUE_PATH)
		free(take_ptr((char **)field));
}

static int out_of_memory(const struct setting *setting, struct error *error)
{
	return error_wrap(error, -ENOMEM, "cannot keep %s", setting->key);
}

static int note_source(struct config *config, const struct setting *setting,
		       const struct value_source *source, struct error *error)
{
	config->sources[setting->id] = config_keep_source(config, source->name);
	return config->sources[setting->id] ? 0 : out_of_memory(setting, error);
}

int field_extend(struct config *config, const struct setting *setting, const cJSON *items,
		 const struct value_source *source, struct error *error)
{
	struct config_list *list = writable_field_of(config, setting);
	const size_t count = (size_t)cJSON_GetArraySize(items);
	const cJSON *item;

	if (count == 0 && list->count > 0)
		return 0;
	if (list->count + count > SETTING_MAX_ITEMS)
		return error_set(
			error, -E2BIG,
			"%s: %s would have more than %d items; cover them with fewer patterns",
			source->name, setting->key, SETTING_MAX_ITEMS);

	const int r = note_source(config, setting, source, error);
	if (r < 0)
		return r;

	cJSON_ArrayForEach(item, items) {
		auto_free char *object = setting->has_objects ? cJSON_PrintUnformatted(item) : NULL;
		const char *text = setting->has_objects ? object : item->valuestring;

		if (!text || config_list_add(list, text, config->sources[setting->id]) < 0)
			return out_of_memory(setting, error);
	}
	return 0;
}

static int set_text(char **field, const struct setting *setting, const char *text,
		    const struct value_source *source, struct error *error)
{
	char path[PATH_MAX];

	if (setting->type == VALUE_PATH) {
		const int r = places_resolve(text, source->folder, path, error);
		if (r < 0)
			return error_set(error, r, "%s: %s: %s", source->name, setting->key,
					 error->message);
		text = path;
	}
	*field = strdup(text);
	return *field ? 0 : out_of_memory(setting, error);
}

int field_set(struct config *config, const struct setting *setting, const cJSON *value,
	      const struct value_source *source, struct error *error)
{
	void *field = writable_field_of(config, setting);

	const int r = note_source(config, setting, source, error);
	if (r < 0)
		return r;

	field_clear(config, setting);
	switch (setting->type) {
	case VALUE_BOOLEAN:
		*(bool *)field = value_number(setting, value);
		break;
	case VALUE_CHOICE:
		*(unsigned *)field = (unsigned)value_number(setting, value);
		break;
	case VALUE_INTEGER:
		*(int64_t *)field = value_number(setting, value);
		break;
	case VALUE_NAME:
	case VALUE_PATH:
		return set_text(field, setting, value->valuestring, source, error);
	case VALUE_LIST:
		return field_extend(config, setting, value, source, error);
	}
	return 0;
}
