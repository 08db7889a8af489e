#include "checks/checkers.h"

#include "checks/custom/custom.h"
#include "checks/programs/programs.h"
#include "checks/python/python.h"
#include "checks/security/scanner.h"

const struct checker checkers[CHECKER_COUNT] = {
	[CHECKER_TYPE_ENFORCER] = {
		.name = TYPE_ENFORCER,
		.description = "Legacy typing names, missing annotations, Any, and Pyright's diagnostics",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.inspect = python_check_types,
		.consult = pyright_consult,
		.program = "pyright",
	},
	[CHECKER_DOC_VALIDATOR] = {
		.name = DOC_VALIDATOR,
		.description = "Google-style docstrings whose Args, Returns and Raises match the code",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.inspect = python_check_docs,
	},
	[CHECKER_TEST_COVERAGE] = {
		.name = TEST_COVERAGE,
		.description = "The share of a file that pytest runs, and the lines that it misses",
		.languages = LANGUAGE_BIT(LANGUAGE_PYTHON),
		.consult = coverage_consult,
		.program = "pytest",
	},
	[CHECKER_SECURITY_SCANNER] = {
		.name = SECURITY_SCANNER,
		.description = "SQL, command and code injection; secrets in any text file",
		.languages = LANGUAGES_ALL,
		.inspect = security_inspect,
	},
	[CHECKER_CUSTOM_RULES] = {
		.name = CUSTOM_RULES,
		.description = "The user's own rules",
		.languages = LANGUAGES_ALL & ~LANGUAGE_BIT(LANGUAGE_TEXT),
		.inspect = custom_inspect,
	},
};

bool checker_applies(const struct checker *checker, const struct config *config,
		     enum language language)
{
	return (checker->languages & LANGUAGE_BIT(language)) &&
	       !check_name_is_disabled(config, checker->name);
}

bool checker_has_program(const struct checker *checker, const struct config *config)
{
	return checker->consult && !check_name_is_disabled(config, checker->name) &&
	       !check_name_is_disabled(config, checker->program);
}
