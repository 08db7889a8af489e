#include "checks/unknown.h"

#include <strings.h>

#include "checks/custom/custom.h"
#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define PYRIGHT_RULE_PREFIX "report"

static const enum setting_id lists[] = {
	SETTING_DISABLED_RULES,
	SETTING_ERROR_RULES,
	SETTING_WARNING_RULES,
	SETTING_INFO_RULES,
};

static void check_name(const struct checks *checks, const struct setting *setting,
		       const struct config_item *item)
{
	struct spelling spelling = { .typed = item->text };

	if (text_after(item->text, PYRIGHT_RULE_PREFIX) ||
	    custom_rules_find(checks->custom_rules, item->text))
		return;

	for (size_t i = 0; i < CHECK_RULE_COUNT; i++)
		spelling_offer(&spelling, check_rules[i].name);
	for (size_t i = 0; i < CHECKER_COUNT; i++) {
		spelling_offer(&spelling, checkers[i].name);
		if (checkers[i].program && setting->id == SETTING_DISABLED_RULES)
			spelling_offer(&spelling, checkers[i].program);
	}
	if (strcasecmp(spelling.nearest, item->text) != 0)
		log_line("%s: %s: there is no rule \"%s\"; the nearest is \"%s\"", item->source,
			 setting->key, item->text, spelling.nearest);
}

void warn_of_unknown_names(const struct checks *checks)
{
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const struct setting *setting = &settings[lists[i]];
		const struct config_list *list = field_list(checks->config, setting);

		for (size_t n = 0; n < list->count; n++)
			check_name(checks, setting, &list->items[n]);
	}
}
