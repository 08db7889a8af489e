#include "shared/config/field.h"

#include "shared/config/places.h"
#include "shared/config/value.h"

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
		       const struct source *source, struct error *error)
{
	config->sources[setting->id] = config_keep_source(config, source->name);
	return config->sources[setting->id] ? 0 : out_of_memory(setting, error);
}

int field_extend(struct config *config, const struct setting *setting, const cJSON *items,
		 const struct source *source, struct error *error)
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
		    const struct source *source, struct error *error)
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
	      const struct source *source, struct error *error)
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
