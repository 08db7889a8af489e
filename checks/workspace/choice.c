/* Matches the names given to --checkers against the table of checkers. */
#include "checks/workspace/choice.h"

#include "shared/config/spelling.h"
#include "shared/text/text.h"

#define SEPARATORS ", \t"

struct choice_of_checker {
	bool checker;
	bool program;
};

static int choose(const char *name, const struct config *config,
		  struct choice_of_checker chosen[static CHECKER_COUNT], struct error *error)
{
	struct spelling spelling = { .typed = name };

	spelling_offer(&spelling, "all");
	for (size_t i = 0; i < CHECKER_COUNT; i++) {
		const struct checker *checker = &checkers[i];
		const bool is_program = checker->program && strcasecmp(name, checker->program) == 0;

		spelling_offer(&spelling, checker->name);
		if (checker->program)
			spelling_offer(&spelling, checker->program);
		if (!is_program && strcasecmp(name, checker->name) != 0)
			continue;

		chosen[i].checker = true;
		chosen[i].program |= is_program || !checker->in_process;
		if (check_name_is_disabled(config, checker->name) ||
		    (chosen[i].program && !checker_has_program(checker, config)))
			return error_set(error, -EINVAL, "--checkers names %s, but %s", name,
					 i == CHECKER_CUSTOM_RULES && !config->rule_files.count
						 ? "the setting ruleFiles is empty"
						 : "the setting disabledRules turns it off");
		return 0;
	}
	return error_set(error, -EINVAL,
			 "unknown checker \"%.80s\"; the nearest is \"%s\" (see wardfs help check)",
			 name, spelling.nearest);
}

/* Returns 1 if all are chosen. */
static int choose_each(const char *names, const struct config *config,
		       struct choice_of_checker chosen[static CHECKER_COUNT], struct error *error)
{
	auto_free char *copy = strdup(names);
	bool has_all = false;
	char *rest = NULL;
	int r = 0;

	if (!copy)
		return error_wrap(error, -ENOMEM, "--checkers");
	if (!names[strspn(names, SEPARATORS)])
		return error_set(error, -EINVAL, "--checkers names none; see wardfs help check");

	for (char *name = strtok_r(copy, SEPARATORS, &rest); r == 0 && name;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		if (strcasecmp(name, "all") == 0)
			has_all = true;
		else
			r = choose(name, config, chosen, error);
	}
	return r < 0 ? r : has_all;
}

int checkers_choose(const char *names, struct config *config, struct error *error)
{
	struct choice_of_checker chosen[CHECKER_COUNT] = { 0 };

	int r = names ? choose_each(names, config, chosen, error) : 0;
	for (size_t i = 0; r == 0 && i < CHECKER_COUNT; i++) {
		const bool is_chosen = names ? chosen[i].checker : checkers[i].in_process != NULL;
		const char *left_out = is_chosen ? checkers[i].program : checkers[i].name;

		if (left_out && !chosen[i].program &&
		    config_list_add(&config->disabled_rules, left_out, "--checkers") < 0)
			r = error_wrap(error, -ENOMEM, "--checkers");
	}
	return MIN(r, 0);
}

bool checkers_run_programs(const struct config *config)
{
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		if (checker_has_program(&checkers[i], config))
			return true;
	return false;
}
