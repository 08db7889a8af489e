/* The rules that findings name. The built-in ones are the rows of rules.def. */
#pragma once

#include <stdbool.h>

#include "shared/config/config.h"

enum severity {
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_INFO,
	SEVERITY_COUNT,
};

extern const char *const severity_names[SEVERITY_COUNT];

#define TYPE_ENFORCER "type-enforcer"
#define DOC_VALIDATOR "doc-validator"
#define TEST_COVERAGE "test-coverage"
#define SECURITY_SCANNER "security-scanner"
#define CUSTOM_RULES "custom-rules" /* counts as disabled while there are none */

/* A rule that has no row, such as one of Pyright's, need only last for the call that reports it. */
struct check_rule {
	const char *name;
	const char *checker; /* NULL for syntax-error, which is no checker's */
	enum severity severity;
	bool is_fixable;
	bool must_be_named; /* a bare noqa does not silence it */
	const char *codes;  /* ruff's nearest, which silence it too: "UP006 UP035"; may be NULL */
	const char *description;
};

enum check_rule_id {
#define RULE(id, ...) id,
#include "checks/core/rules.def"
#undef RULE
	CHECK_RULE_COUNT,
};

extern const struct check_rule check_rules[CHECK_RULE_COUNT];

/* The built-in rule with this name, or NULL. */
const struct check_rule *check_rule_find(const char *name);

/* Whether disabledRules has NAME: a rule's, a checker's, or a program's such as "pyright". */
bool check_name_is_disabled(const struct config *config, const char *name);

bool check_rule_is_enabled(const struct config *config, const struct check_rule *rule);
enum severity check_rule_severity(const struct config *config, const struct check_rule *rule);
