#include <inttypes.h>

#include "mcp/files/reading/encoding.h"
#include "mcp/files/reading/excerpt.h"
#include "mcp/files/reading/lines.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

static bool has(const struct call *call, const char *argument)
{
	return json_member(call->arguments, argument) != NULL;
}

static int check_range(struct call *call)
{
	static const char *const conflicts[][2] = {
		{ "head", "tail" },	  { "head", "offset" },	      { "head", "limit" },
		{ "head", "byteOffset" }, { "tail", "offset" },	      { "tail", "limit" },
		{ "tail", "byteOffset" }, { "offset", "byteOffset" },
	};

	for (size_t i = 0; i < COUNT_OF(conflicts); i++)
		if (has(call, conflicts[i][0]) && has(call, conflicts[i][1]))
			return call_fail(call, "VALIDATION_ERROR", "leave one of them out",
					 "\"%s\" and \"%s\" cannot be combined", conflicts[i][0],
					 conflicts[i][1]);
	return 0;
}

static off_t find_start(struct call *call, int fd, off_t size, int64_t *ret_lines_before)
{
	if (has(call, "tail"))
		return lines_find_last(call, fd, size, call_integer(call, "tail", 0));
	if (has(call, "byteOffset"))
		return MIN(call_integer(call, "byteOffset", 0), size);
	return lines_skip(call, fd, size, call_integer(call, "offset", 1) - 1, ret_lines_before);
}

static void drop_final_newline(char *text, size_t length)
{
	if (length == 0 || text[length - 1] != '\n')
		return;
	text[length - (length > 1 && text[length - 2] == '\r' ? 2 : 1)] = '\0';
}

static int say_how_to_go_on(struct call *call, const struct excerpt *excerpt, off_t size)
{
	char limit[48] = "";

	if (has(call, "head") || has(call, "limit"))
		snprintf(limit, sizeof(limit), " and limit=%" PRId64, excerpt->lines_wanted);
	return call_add_format(call,
			       "[Cut at 1 MiB; the text has %" PRId64
			       " bytes. Call again with byteOffset=%" PRId64 "%s%s.]",
			       size, excerpt_end(excerpt), limit,
			       has(call, "encoding") ? ", in the same encoding" : "");
}

static int report_range(struct call *call, const char *path, int fd, off_t size)
{
	int64_t lines_before = 0;
	auto_excerpt struct excerpt excerpt = {
		.start = find_start(call, fd, size, &lines_before),
		.room = CALL_MAX_TEXT_BYTES,
		.lines_wanted =
			call_integer(call, "head", call_integer(call, "limit", EXCERPT_ALL_LINES)),
	};

	int r = excerpt.start < 0 ? (int)excerpt.start : excerpt_read(&excerpt, fd, size);
	if (r < 0)
		return call_fail_errno(call, r, path);

	r = excerpt_check(&excerpt, call, path, fd);
	if (r < 0)
		return r;

	if (!excerpt.is_cut && (has(call, "head") || has(call, "tail")))
		drop_final_newline(excerpt.text, excerpt.length);
	r = call_add_text(call, excerpt.text);
	if (r < 0)
		return r;

	if (excerpt.is_cut)
		return say_how_to_go_on(call, &excerpt, size);
	if (has(call, "offset") && excerpt.start == size)
		return call_add_format(call, "[The file ends after line %" PRId64 ".]",
				       lines_before);
	return 0;
}

static int read_text_file(struct call *call)
{
	const char *encoding = call_string(call, "encoding") ?: "";
	char path[PATH_MAX];
	struct stat status;

	const int r = check_range(call) ?: workspace_path(call, "path", path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;
	if (encoding_is_utf8(encoding))
		return report_range(call, path, fd, status.st_size);

	off_t size = status.st_size;
	auto_close const int converted = encoding_convert(call, path, fd, encoding, &size);
	return converted < 0 ? converted : report_range(call, path, converted, size);
}

const struct tool tool_read_text_file = {
	.name = "read_text_file",
	.description = "Read a text file, or some of its lines. Past 1 MiB, a second block says "
		       "how to get the rest.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = read_text_file,
};

const struct tool tool_read_file = {
	.name = "read_file",
	.description = "An older name of read_text_file.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = read_text_file,
};
