#include "control/settings.h"

#include "control/client.h"
#include "shared/config/field.h"
#include "shared/config/value.h"

static const enum setting_id handed_over[] = {
	SETTING_READ_ONLY,
	SETTING_MAX_BATCH_SIZE,
	SETTING_REQUIRE_CONFIRMATION,
	SETTING_CHECK_ON_WRITE,
	SETTING_DISABLED_RULES,
	SETTING_ERROR_RULES,
	SETTING_WARNING_RULES,
	SETTING_INFO_RULES,
	SETTING_RULE_FILES,
	SETTING_COVERAGE_THRESHOLD,
	SETTING_PYRIGHT_TIMEOUT_SECONDS,
	SETTING_PYTEST_TIMEOUT_SECONDS,
	SETTING_MAX_CHECKER_MEMORY_BYTES,
};

static cJSON *describe_list(const struct config_list *list)
{
	auto_json cJSON *items = cJSON_CreateArray();

	for (size_t i = 0; items && i < list->count; i++) {
		if (!cJSON_AddItemToArray(items, cJSON_CreateString(list->items[i].text)))
			return NULL;
	}
	return take_ptr(&items);
}

int control_describe_settings(const struct config *config, cJSON *reply)
{
	for (size_t i = 0; i < COUNT_OF(handed_over); i++) {
		const struct setting *setting = &settings[handed_over[i]];
		cJSON *value = setting->type == VALUE_LIST
				       ? describe_list(field_list(config, setting))
				       : value_from_number(setting, field_number(config, setting));

		if (!cJSON_AddItemToObjectCS(reply, setting->key, value))
			return -ENOMEM;
	}
	return 0;
}

int control_adopt_settings(int connection, struct config *config, struct error *error)
{
	static const struct source source = { .name = "the settings of wardfs run" };
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	int r = control_ask(connection, "settings", NULL, request, &reply);
	if (r < 0)
		return error_wrap(error, r, "cannot learn the run's settings");

	for (size_t i = 0; r == 0 && i < COUNT_OF(handed_over); i++) {
		const struct setting *setting = &settings[handed_over[i]];

		if (setting->id != SETTING_READ_ONLY || !config->read_only)
			r = field_set(config, setting, json_member(reply, setting->key), &source,
				      error);
	}
	return r;
}
