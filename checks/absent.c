/*
 * Takes the place of checks.c and checkers.c where the build could not fetch tree-sitter and its
 * grammars. Every attempt to check something fails, and says why. See cmake/Checks.cmake.
 */
#include "checks/checks.h"

const char *const checks_absence =
	"this wardfs was built without the code checks, since their "
	"grammars could not be fetched; build it again with npm and a network";

const struct checker checkers[CHECKER_COUNT];

static int fail(struct error *error)
{
	return error_set(error, -ENOTSUP, "%s", checks_absence);
}

/* It succeeds, so that an MCP server still serves its other tools. */
int checks_open(const struct config *config, struct checks **ret_checks, struct error *error)
{
	*ret_checks = calloc(1, sizeof(**ret_checks));
	if (!*ret_checks)
		return error_wrap(error, -ENOMEM, "cannot prepare the checks");

	(*ret_checks)->config = config;
	return 0;
}

void checks_close(struct checks *checks)
{
	free(checks);
}

int checks_verify_rules(UNUSED struct checks *checks, struct error *error)
{
	return fail(error);
}

const struct check_rule *checks_find_rule(UNUSED const struct checks *checks, const char *name)
{
	return check_rule_find(name);
}

int checks_run(UNUSED struct checks *checks, UNUSED const struct check_request *request,
	       struct check_result *ret_result, struct error *error)
{
	*ret_result = (struct check_result){ 0 };
	return fail(error);
}

int checks_fix(UNUSED struct checks *checks, UNUSED const struct check_request *request,
	       struct bytes *ret_fixed, struct error *error)
{
	*ret_fixed = (struct bytes){ 0 };
	return fail(error);
}

int checks_run_for_new_findings(struct checks *checks, const struct check_request *request,
				UNUSED const struct bytes *former, struct check_result *ret_result,
				struct error *error)
{
	return checks_run(checks, request, ret_result, error);
}
