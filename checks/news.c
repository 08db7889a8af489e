#include "checks/checks.h"

#include <ctype.h>

#include "shared/fs/path_map.h"

#define MAX_LINE_BYTES 256 /* that are compared; minified code would cost too much */

struct identity {
	char text[1024];
};

struct tally {
	struct path_key key; /* an identity */
	size_t count;
};

static struct identity identify(const struct source_file *file, const struct finding *finding)
{
	struct span line = source_line(file, finding->start.line);
	struct identity identity;

	for (int i = 0; i < MAX_LINE_BYTES && isblank((unsigned char)file->text[line.start]); i++)
		line.start++;
	line.end = MIN(line.end, line.start + MAX_LINE_BYTES);
	snprintf(identity.text, sizeof(identity.text), "%s\n%s\n%.*s", finding->rule,
		 finding->message, (int)(line.end - line.start), file->text + line.start);
	return identity;
}

/* What cannot be checked had no findings, so all in its successor are new. */
static int tally_former(struct checks *checks, const struct check_request *request,
			struct path_map *tallies)
{
	auto_check_result struct check_result result = { 0 };
	auto_source struct source_file file = { 0 };
	struct error ignored;

	if (checks_run(checks, request, &result, &ignored) < 0 ||
	    source_open(request->path, request->bytes, request->length, &file, &ignored) < 0)
		return 0;

	for (size_t i = 0; i < result.findings.count; i++) {
		struct tally *tally = path_map_put(
			tallies, identify(&file, &result.findings.items[i]).text, sizeof(*tally));
		if (!tally)
			return -ENOMEM;
		tally->count++;
	}
	return 0;
}

static int drop_tallied(const struct source_file *file, struct path_map *tallies,
			struct findings *findings)
{
	auto_findings struct findings all = *findings;
	int r = 0;

	*findings = (struct findings){ 0 };
	for (size_t i = 0; r == 0 && i < all.count; i++) {
		struct tally *tally = path_map_get(tallies, identify(file, &all.items[i]).text);

		if (tally && tally->count > 0)
			tally->count--;
		else
			r = findings_add(findings, &all.items[i]);
	}
	return r;
}

int checks_run_for_new_findings(struct checks *checks, const struct check_request *request,
				const struct bytes *former, struct check_result *ret_result,
				struct error *error)
{
	const struct check_request before = { request->path, former->data, former->length, NULL };
	auto_path_map struct path_map tallies = { 0 };
	auto_source struct source_file file = { 0 };

	int r = checks_run(checks, request, ret_result, error);
	if (r < 0 || ret_result->findings.count == 0 || former->length == 0)
		return r;

	r = source_open(request->path, request->bytes, request->length, &file, error)
		    ?: tally_former(checks, &before, &tallies)
		    ?: drop_tallied(&file, &tallies, &ret_result->findings);
	return r < 0 ? error_wrap(error, r, "cannot compare the findings") : 0;
}
