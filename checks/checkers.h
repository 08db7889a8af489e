/* The table of checkers. */
#pragma once

#include "checks/core/check.h"

enum checker_id {
	CHECKER_TYPE_ENFORCER,
	CHECKER_DOC_VALIDATOR,
	CHECKER_TEST_COVERAGE,
	CHECKER_SECURITY_SCANNER,
	CHECKER_CUSTOM_RULES,
	CHECKER_COUNT,
};

/* A failure, with its reason in the error, is reported as "not run". What it found still counts. */
typedef int check_function(struct check *check, struct error *error);

/* A checker has either part, or both. */
struct checker {
	const char *name;
	const char *description;
	unsigned languages; /* LANGUAGE_BITs */

	/* In-process. It may depend only on the file and the settings, as its answer is cached. */
	check_function *in_process;

	/* Runs a program, on a thread of its own, when the request has a host. */
	check_function *with_program;
	const char *program; /* its name, which disabledRules takes too */
};

extern const struct checker checkers[CHECKER_COUNT];

/* Whether CHECKER takes files of this language, and is not disabled. */
static inline bool checker_applies(const struct checker *checker, const struct config *config,
				   enum language language)
{
	return (checker->languages & LANGUAGE_BIT(language)) &&
	       !check_name_is_disabled(config, checker->name);
}

/* Whether CHECKER runs a program, and neither of the two is disabled. */
static inline bool checker_has_program(const struct checker *checker, const struct config *config)
{
	return checker->with_program && !check_name_is_disabled(config, checker->name) &&
	       !check_name_is_disabled(config, checker->program);
}
