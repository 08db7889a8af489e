#include "mcp/checks/on_write.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "checks/checks.h"
#include "shared/fs/file.h"

#define MAX_SHOWN 10

void former_release(struct former *former)
{
	free(former->bytes);
	*former = (struct former){ 0 };
}

void on_write_remember(const struct call *call, int fd, struct former *former)
{
	struct stat status;

	former_release(former);
	if (!call->config->check_on_write || fstat(fd, &status) < 0 ||
	    status.st_size > (off_t)SOURCE_MAX_BYTES)
		return;

	former->bytes = calloc((size_t)status.st_size + 1, 1);
	if (!former->bytes)
		return;

	const ssize_t length = file_read_at(fd, former->bytes, (size_t)status.st_size, 0);

	former->length = (size_t)MAX(length, 0);
}

static void print_news(FILE *out, const struct check_result *result)
{
	const struct findings *findings = &result->findings;
	const size_t shown = MIN(findings->count, MAX_SHOWN);

	fprintf(out, "[New findings: %zu", findings->count);
	if (shown < findings->count)
		fprintf(out, ", of which these come first");
	fputc(']', out);

	for (const struct finding *each = findings->items; each < findings->items + shown; each++)
		fprintf(out, "\nline %" PRIu32 ": %s %s: %s", each->start.line,
			severity_names[each->severity], each->rule, each->message);
}

static int add_news(struct call *call, const struct check_result *result)
{
	auto_free char *text = NULL;
	size_t size;

	FILE *out = open_memstream(&text, &size);
	if (!out)
		return -ENOMEM;

	print_news(out, result);
	return fclose(out) == 0 ? call_add_text(call, text) : -ENOMEM;
}

int on_write_report(struct call *call, const char *path, const struct former *former,
		    const char *bytes, size_t length)
{
	const struct check_request request = { path, bytes, length, NULL };
	const struct bytes before = { former->bytes, former->length };
	auto_check_result struct check_result result = { 0 };
	struct error error;

	if (!call->config->check_on_write)
		return 0;

	int r = checks_run_for_new_findings(call->checks, &request, &before, &result, &error);
	if (r < 0)
		return r == -EILSEQ ? 0 : call_add_format(call, "[Not checked: %s]", error.message);

	if (result.findings.count > 0)
		r = add_news(call, &result);
	for (size_t i = 0; r == 0 && i < result.not_run_count; i++)
		r = call_add_format(call, "[Not checked by %s: %s]", result.not_run[i].checker,
				    result.not_run[i].reason);
	return r;
}
