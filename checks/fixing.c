/* Fixes go in rounds, since one may lie within another, or become possible only after it. */
#include "checks/checks.h"
#include "checks/core/fix.h"

#define MAX_ROUNDS 16

static int apply(const struct check_request *request, const struct findings *findings,
		 struct bytes *ret_fixed, struct error *error)
{
	auto_source struct source_file file = { 0 };

	const int r = source_open(request->path, request->bytes, request->length, &file, error);

	return r < 0 ? r : fix_apply(&file, findings, ret_fixed, error);
}

int checks_fix(struct checks *checks, const struct check_request *request, struct bytes *ret_fixed,
	       struct error *error)
{
	struct check_request latest = { request->path, request->bytes, request->length, NULL };
	auto_bytes struct bytes fixed = { 0 };
	size_t at_first = 0;

	*ret_fixed = (struct bytes){ 0 };
	for (int round = 0;; round++) {
		auto_check_result struct check_result result = { 0 };
		struct bytes next;

		int r = checks_run(checks, &latest, &result, error);
		if (r < 0)
			return r;
		if (result.has_syntax_error && round == 0)
			return 0;
		if (result.has_syntax_error)
			return error_set(error, -EBADMSG,
					 "its fixes would break it, so none was made");

		const size_t fixable = findings_count(&result.findings).fixable;

		if (round == 0)
			at_first = result.findings.count;
		if (fixable == 0 || round == MAX_ROUNDS) {
			*ret_fixed = (struct bytes){ take_ptr(&fixed.data), fixed.length };
			return round == 0 ? 0 : MAX(1, (int)at_first - (int)result.findings.count);
		}

		r = apply(&latest, &result.findings, &next, error);
		if (r < 0)
			return r;
		bytes_clear(&fixed);
		fixed = next;
		latest.bytes = fixed.data;
		latest.length = fixed.length;
	}
}
