/* The checker test-coverage: runs pytest through measure.py, and turns its report into findings. */
#include <inttypes.h>
#include <math.h>

#include "checks/programs/program.h"
#include "shared/base/embedded.h"
#include "shared/text/text.h"

extern const struct embedded_file coverage_driver[];

static const char *const marks[] = { "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml",
				     "tox.ini",	   "setup.cfg",	  "setup.py",	 NULL };

static struct violation at_line(const struct check *check, enum check_rule_id rule, uint32_t line)
{
	return (struct violation){ .rule = &check_rules[rule],
				   .span = source_line(check->file, line) };
}

static void report_failure(struct check *check, const cJSON *failure)
{
	const struct violation violation =
		at_line(check, RULE_NO_FAILING_TESTS, program_number(json_member(failure, "line")));

	check_report(check, &violation, "%s fails: %s", json_string(failure, "test") ?: "A test",
		     json_string(failure, "cause") ?: "");
}

static void report_no_tests(struct check *check)
{
	struct violation violation = at_line(check, RULE_REQUIRE_MINIMUM_COVERAGE, 1);

	violation.suggestion = "Add a test_*.py, or correct pytest's testpaths.";
	check_report(check, &violation, "pytest found no test to run.");
}

static void report_range(struct check *check, const cJSON *range)
{
	const uint32_t first = program_number(cJSON_GetArrayItem(range, 0));
	const uint32_t last = program_number(cJSON_GetArrayItem(range, 1));
	struct violation violation = at_line(check, RULE_NO_UNTESTED_FUNCTIONS, first);

	if (last <= first) {
		check_report(check, &violation, "No test runs line %" PRIu32 ".", first);
		return;
	}
	violation.span.end = source_line(check->file, last).end;
	check_report(check, &violation, "No test runs lines %" PRIu32 "-%" PRIu32 ".", first, last);
}

static void report_coverage(struct check *check, double percent, const cJSON *uncovered)
{
	const struct violation violation = at_line(check, RULE_REQUIRE_MINIMUM_COVERAGE, 1);
	const int64_t threshold = check->config->coverage_threshold;
	const cJSON *range;

	/* Rounded down, or 79.96 would read as enough. */
	if (percent < (double)threshold)
		check_report(check, &violation,
			     "Tests cover %g%% of the file, less than %" PRId64 "%%.",
			     floor(percent * 10) / 10, threshold);
	cJSON_ArrayForEach(range, uncovered)
		report_range(check, range);
}

/* A run with failures stops short in places, so its coverage would mislead. */
static int report_answer(struct check *check, const struct program *pytest, const cJSON *answer,
			 struct error *error)
{
	const char *missing = json_string(answer, "missing");
	const cJSON *failures = json_member(answer, "failures");
	const cJSON *percent = json_member(answer, "percent");
	const cJSON *test;

	if (missing)
		return error_set(error, -ENOENT, "Python has no module %.60s; %s", missing,
				 pytest->how_to_install);
	if (cJSON_IsTrue(json_member(answer, "exempt")))
		return 0;

	if (cJSON_GetArraySize(failures) > 0) {
		cJSON_ArrayForEach(test, failures)
			report_failure(check, test);
	} else if (!cJSON_IsNumber(percent)) {
		return program_fail_report(pytest, error);
	} else if (program_number(json_member(answer, "passed")) == 0) {
		report_no_tests(check);
	} else {
		report_coverage(check, percent->valuedouble, json_member(answer, "uncovered"));
	}
	return 0;
}

int coverage_check(struct check *check, struct error *error)
{
	const struct program pytest = {
		.name = "pytest",
		.arguments = { "python3", "-c", coverage_driver->bytes },
		.is_venvs = true,
		.marks = marks,
		.timeout_setting = SETTING_PYTEST_TIMEOUT_SECONDS,
		.how_to_install = "install pytest and coverage in the project's .venv",
	};
	auto_json cJSON *answer = NULL;

	if (language_is_stub(check->file->path))
		return 0;

	const int r = program_run(&pytest, check, &answer, error);
	if (r < 0)
		return r;
	return report_answer(check, &pytest, answer, error);
}
