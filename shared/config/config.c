#include "shared/config/config.h"

#include "shared/base/array.h"
#include "shared/config/value.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define AGENT_CHARACTERS TEXT_ALPHANUMERIC "._-"
#define MAX_AGENT_BYTES 64

int config_list_add(struct config_list *list, const char *text, const char *source)
{
	if (!ARRAY_MAKE_ROOM(list->items, list->count))
		return -ENOMEM;

	char *copy = strdup(text);
	if (!copy)
		return -ENOMEM;
	list->items[list->count++] = (struct config_item){ .text = copy, .source = source };
	return 0;
}

void config_list_clear(struct config_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].text);
	free(list->items);
	*list = (struct config_list){ 0 };
}

const char *config_keep_source(struct config *config, const char *name)
{
	struct config_list *names = &config->source_names;

	for (size_t i = 0; i < names->count; i++) {
		if (text_equal(names->items[i].text, name))
			return names->items[i].text;
	}
	return config_list_add(names, name, NULL) < 0 ? NULL : names->items[names->count - 1].text;
}

void config_free(struct config *config)
{
	if (!config)
		return;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++)
		field_clear(config, setting);
	config_list_clear(&config->own_paths);
	config_list_clear(&config->source_names);
	free(config);
}

int config_name_agent(struct config *config, const char *program)
{
	if (!text_equal(config->sources[SETTING_AGENT], CONFIG_SOURCE_DEFAULT) ||
	    !*path_name(program))
		return 0;

	char *agent = strndup(path_name(program), MAX_AGENT_BYTES);
	if (!agent)
		return -ENOMEM;

	for (char *at = agent; *(at += strspn(at, AGENT_CHARACTERS));)
		*at = '_';
	free(config->agent);
	config->agent = agent;
	return 0;
}
