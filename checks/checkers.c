/* The table of checkers. A new one needs a row here and an id in checkers.h. */
#include "checks/checkers.h"

#include "checks/custom_rules.h"
#include "checks/programs/program.h"
#include "checks/python/python.h"
#include "checks/security/scanner.h"

const struct checker checkers[CHECKER_COUNT] = {
	[CHECKER_TYPE_ENFORCER] = {
		.name = TYPE_ENFORCER,
		.description = "Legacy typing names, missing annotations, Any, and Pyright's diagnostics",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.in_process = python_check_types,
		.with_program = pyright_check,
		.program = "pyright",
	},
	[CHECKER_DOC_VALIDATOR] = {
		.name = DOC_VALIDATOR,
		.description = "Google-style docstrings whose Args, Returns and Raises match the code",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.in_process = python_check_docs,
	},
	[CHECKER_TEST_COVERAGE] = {
		.name = TEST_COVERAGE,
		.description = "The share of a file that pytest runs, and the lines that it misses",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.with_program = coverage_check,
		.program = "pytest",
	},
	[CHECKER_SECURITY_SCANNER] = {
		.name = SECURITY_SCANNER,
		.description = "SQL, command and code injection; secrets in any text file",
		.languages = LANGUAGES_ALL,
		.in_process = security_check,
	},
	[CHECKER_CUSTOM_RULES] = {
		.name = CUSTOM_RULES,
		.description = "The user's own rules",
		.languages = LANGUAGES_ALL & ~LANGUAGE_BIT(LANGUAGE_TEXT),
		.in_process = custom_rules_check,
	},
};
