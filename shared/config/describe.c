#include "shared/config/describe.h"

#include "shared/config/load.h"
#include "shared/config/value.h"
#include "shared/text/text.h"

/* The settings go into $defs.settings.properties. */
static const char schema_frame[] =
	"{\"$schema\": \"https://json-schema.org/draft/2020-12/schema\","
	" \"title\": \"wardfs settings\","
	" \"anyOf\": ["
	"  {\"$ref\": \"#/$defs/settings\"},"
	"  {\"type\": \"object\", \"additionalProperties\": false,"
	"   \"required\": [\"" DOCUMENT_WRAPPER_KEY "\"],"
	"   \"properties\": {"
	"    \"" DOCUMENT_SCHEMA_KEY "\": {\"type\": \"string\"},"
	"    \"" DOCUMENT_WRAPPER_KEY "\": {\"$ref\": \"#/$defs/settings\"}}}],"
	" \"$defs\": {\"settings\": {"
	"  \"type\": \"object\", \"additionalProperties\": false,"
	"  \"properties\": {\"" DOCUMENT_SCHEMA_KEY "\": {\"type\": \"string\"}}}}}";

/* Takes VALUE over, even when it fails. */
static bool add(cJSON *object, const char *key, cJSON *value)
{
	if (cJSON_AddItemToObject(object, key, value))
		return true;
	cJSON_Delete(value);
	return false;
}

static bool add_string_schema(cJSON *schema, int max_length)
{
	return cJSON_AddStringToObject(schema, "type", "string") &&
	       cJSON_AddNumberToObject(schema, "minLength", 1) &&
	       cJSON_AddNumberToObject(schema, "maxLength", max_length);
}

static bool add_integer_schema(cJSON *schema, const struct setting *setting)
{
	static const char *const nullable[] = { "integer", "null" };

	return add(schema, "type",
		   setting->nullable ? cJSON_CreateStringArray(nullable, COUNT_OF(nullable))
				     : cJSON_CreateString("integer")) &&
	       add(schema, "minimum", value_from_number(setting, setting->min)) &&
	       add(schema, "maximum", value_from_number(setting, setting->max));
}

static bool add_item_schema(cJSON *schema, const struct setting *setting)
{
	if (setting->has_objects)
		return cJSON_AddStringToObject(schema, "type", "object");
	return add_string_schema(schema, SETTING_MAX_TEXT_BYTES);
}

static bool add_type_schema(cJSON *schema, const struct setting *setting)
{
	int choices = 0;

	switch (setting->type) {
	case VALUE_BOOLEAN:
		return cJSON_AddStringToObject(schema, "type", "boolean");
	case VALUE_CHOICE:
		while (setting->choices[choices])
			choices++;
		return add(schema, "enum", cJSON_CreateStringArray(setting->choices, choices));
	case VALUE_INTEGER:
		return add_integer_schema(schema, setting);
	case VALUE_NAME:
		return add_string_schema(schema, SETTING_MAX_NAME_BYTES);
	case VALUE_PATH:
		return add_string_schema(schema, SETTING_MAX_TEXT_BYTES);
	case VALUE_LIST:
		return cJSON_AddStringToObject(schema, "type", "array") &&
		       cJSON_AddNumberToObject(schema, "maxItems", SETTING_MAX_ITEMS) &&
		       add_item_schema(cJSON_AddObjectToObject(schema, "items"), setting);
	}
	return false;
}

cJSON *describe_schema(void)
{
	auto_json cJSON *root = cJSON_Parse(schema_frame);
	cJSON *properties = cJSON_GetObjectItem(json_member(json_member(root, "$defs"), "settings"),
						"properties");

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		cJSON *schema = cJSON_AddObjectToObject(properties, setting->key);

		if (!cJSON_AddStringToObject(schema, "description", setting->help) ||
		    !add_type_schema(schema, setting))
			return NULL;
		/* An editor that filled in a default path would tie it to the file's folder. */
		if (setting->type != VALUE_PATH && !add(schema, "default", value_default(setting)))
			return NULL;
	}
	return take_ptr(&root);
}

static bool add_items(cJSON *entry, const struct config_list *list, bool has_objects)
{
	cJSON *texts = cJSON_AddArrayToObject(entry, "value");
	cJSON *sources = cJSON_AddArrayToObject(entry, "itemSources");
	char escaped[TEXT_ESCAPED_SIZE(SETTING_MAX_TEXT_BYTES)];

	if (!texts || !sources)
		return false;
	for (size_t i = 0; i < list->count; i++) {
		text_escape(list->items[i].text, escaped, sizeof(escaped));
		if (!cJSON_AddItemToArray(texts, has_objects ? cJSON_Parse(list->items[i].text)
							     : cJSON_CreateString(escaped)))
			return false;
		text_escape(list->items[i].source, escaped, sizeof(escaped));
		if (!cJSON_AddItemToArray(sources, cJSON_CreateString(escaped)))
			return false;
	}
	return true;
}

static bool add_value(cJSON *entry, const struct config *config, const struct setting *setting)
{
	if (!json_add_escaped(entry, "source", config->sources[setting->id]))
		return false;
	if (setting->type == VALUE_LIST)
		return add_items(entry, field_list(config, setting), setting->has_objects);
	if (setting->type == VALUE_NAME || setting->type == VALUE_PATH)
		return json_add_escaped(entry, "value", field_text(config, setting));
	return add(entry, "value", value_from_number(setting, field_number(config, setting)));
}

static bool add_row(cJSON *entry, const struct setting *setting)
{
	return json_add_escaped(entry, "help", setting->help) &&
	       json_add_escaped(entry, "accepts", setting_accepts(setting).text) &&
	       add(entry, "default", value_default(setting)) &&
	       json_add_escaped(entry, "variable", setting_variable(setting).text) &&
	       json_add_escaped(entry, "flag", setting->flag) &&
	       json_add_escaped(entry, "workspaceMay", setting_tightening(setting).text);
}

cJSON *describe_settings(const struct config *config)
{
	auto_json cJSON *root = cJSON_CreateObject();

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		cJSON *entry = cJSON_AddObjectToObject(root, setting->key);

		if (!add_row(entry, setting) || (config && !add_value(entry, config, setting)))
			return NULL;
	}
	return take_ptr(&root);
}
