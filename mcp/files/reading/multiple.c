#include <inttypes.h>

#include "mcp/files/reading/excerpt.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

/* With less room than this, the next file is not begun. */
#define MIN_ROOM_BYTES KIB

struct bundle {
	FILE *stream;
	int count;	  /* of the paths that it has */
	off_t resumes_at; /* in the last of them, if that was cut; else 0 */
};

static size_t room_in(const struct bundle *bundle)
{
	return CALL_MAX_TEXT_BYTES - MIN((size_t)ftello(bundle->stream), CALL_MAX_TEXT_BYTES);
}

static int read_one(struct call *call, const char *given, struct excerpt *excerpt)
{
	char path[PATH_MAX];
	struct stat status;

	int r = workspace_path_of(call, given, path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	r = excerpt_read(excerpt, fd, status.st_size);
	return r < 0 ? call_fail_errno(call, r, path) : excerpt_check(excerpt, call, path, fd);
}

/* TEXT may have been cut inside a character, or hold a NUL. */
static void print_escaped(FILE *stream, const char *text)
{
	char bytes[PATH_MAX];
	char escaped[PATH_MAX];

	text_copy(bytes, sizeof(bytes), text);
	fputs(text_escape(text_unescape(bytes), escaped, sizeof(escaped)), stream);
}

/* One file's failure is a part of the result, and not the call's. */
static void print_failure(FILE *stream, struct denial *failure)
{
	fprintf(stream, ": Error - %s: ", failure->code);
	print_escaped(stream, failure->reason);
	fputs("; ", stream);
	print_escaped(stream, failure->remedy);
	*failure = (struct denial){ 0 };
}

static void add_file(struct call *call, struct bundle *bundle, const char *given)
{
	auto_excerpt struct excerpt excerpt = {
		.room = room_in(bundle),
		.lines_wanted = EXCERPT_ALL_LINES,
	};

	if (bundle->count++ > 0)
		fputs("\n---\n", bundle->stream);
	print_escaped(bundle->stream, given);

	if (read_one(call, given, &excerpt) < 0) {
		print_failure(bundle->stream, &call->failure);
		return;
	}
	fprintf(bundle->stream, ":\n%s\n", excerpt.text);
	bundle->resumes_at = excerpt.is_cut ? excerpt_end(&excerpt) : 0;
}

static int say_how_to_go_on(struct call *call, const struct bundle *bundle, int left_out)
{
	char rest[128] = "";
	char others[128] = "";

	if (bundle->resumes_at > 0)
		snprintf(rest, sizeof(rest),
			 " For the rest of the last file above, call read_text_file with "
			 "byteOffset=%" PRId64 ".",
			 bundle->resumes_at);
	if (left_out > 0)
		snprintf(others, sizeof(others), " Call again for the last %d of the paths.",
			 left_out);
	return *rest || *others ? call_add_format(call, "[Cut at 1 MiB.%s%s]", rest, others) : 0;
}

static int read_multiple_files(struct call *call)
{
	const cJSON *paths = json_member(call->arguments, "paths");
	const int total = cJSON_GetArraySize(paths);
	auto_free char *text = NULL;
	const cJSON *given;
	size_t length;

	auto_fclose FILE *stream = open_memstream(&text, &length);
	struct bundle bundle = { .stream = stream };
	if (!stream)
		return -ENOMEM;

	cJSON_ArrayForEach(given, paths) {
		if (bundle.resumes_at > 0 || room_in(&bundle) < MIN_ROOM_BYTES)
			break;
		if (call_progress(call, bundle.count, total) < 0)
			return -ECANCELED;
		add_file(call, &bundle, given->valuestring);
	}
	if (fflush(stream) != 0 || ferror(stream))
		return -ENOMEM;
	return call_add_text(call, text) ?: say_how_to_go_on(call, &bundle, total - bundle.count);
}

const struct tool tool_read_multiple_files = {
	.name = "read_multiple_files",
	.description = "Read several text files, up to 1 MiB in all. One that fails does not stop "
		       "the others.",
	.effect = TOOL_READS,
	.run = read_multiple_files,
};
