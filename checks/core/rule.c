/* The table of built-in rules, and what the settings make of a rule: off, or another severity. */
#include "checks/core/rule.h"

#include <strings.h>

#include "shared/text/text.h"

const char *const severity_names[SEVERITY_COUNT] = { "error", "warning", "info" };

const struct check_rule check_rules[CHECK_RULE_COUNT] = {
#define RULE(id, ...) [id] = { __VA_ARGS__ },
#include "checks/core/rules.def"
#undef RULE
};

const struct check_rule *check_rule_find(const char *name)
{
	for (size_t i = 0; i < CHECK_RULE_COUNT; i++) {
		if (text_equal(check_rules[i].name, name))
			return &check_rules[i];
	}
	return NULL;
}

static bool is_listed(const struct config_list *list, const char *name)
{
	for (size_t i = 0; name && i < list->count; i++) {
		if (strcasecmp(list->items[i].text, name) == 0)
			return true;
	}
	return false;
}

bool check_name_is_disabled(const struct config *config, const char *name)
{
	if (name && config->rule_files.count == 0 && text_equal(name, CUSTOM_RULES))
		return true;
	return is_listed(&config->disabled_rules, name);
}

bool check_rule_is_enabled(const struct config *config, const struct check_rule *rule)
{
	return !check_name_is_disabled(config, rule->name) &&
	       !check_name_is_disabled(config, rule->checker);
}

/* The gravest list wins, so that a workspace loosens nothing by what it may add or leave out. */
enum severity check_rule_severity(const struct config *config, const struct check_rule *rule)
{
	const struct config_list *const lists[SEVERITY_COUNT] = {
		&config->error_rules,
		&config->warning_rules,
		&config->info_rules,
	};

	for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
		if (is_listed(lists[severity], rule->name) ||
		    is_listed(lists[severity], rule->checker))
			return severity;
	}
	return rule->severity;
}
