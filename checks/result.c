#include "checks/result.h"

#include <assert.h>

#include "shared/text/text.h"

int check_result_add_not_run(struct check_result *result, const char *checker, const char *program,
			     const char *reason)
{
	struct error escaped;
	char *copy = strdup(text_escape(reason, escaped.message, sizeof(escaped.message)));

	assert(result->not_run_count < COUNT_OF(result->not_run));
	if (!copy)
		return -ENOMEM;
	result->not_run[result->not_run_count++] = (struct not_run){ checker, program, copy };
	return 0;
}

int check_result_extend(struct check_result *result, const struct check_result *more)
{
	result->has_syntax_error |= more->has_syntax_error;
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		result->has_run[i] |= more->has_run[i];

	for (size_t i = 0; i < more->not_run_count; i++) {
		struct not_run copy = more->not_run[i];

		assert(result->not_run_count < COUNT_OF(result->not_run));
		copy.reason = strdup(copy.reason);
		if (!copy.reason)
			return -ENOMEM;
		result->not_run[result->not_run_count++] = copy;
	}
	return findings_extend(&result->findings, &more->findings);
}

void check_result_clear(struct check_result *result)
{
	findings_clear(&result->findings);
	for (size_t i = 0; i < result->not_run_count; i++)
		free(result->not_run[i].reason);
	*result = (struct check_result){ 0 };
}
