#include <inttypes.h>
#include <unistr.h>

#include "mcp/files/lines.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

#define ALL_LINES INT64_MAX
#define MAX_CHARACTER_BYTES 4

/* A part of a file, as it is chosen, read and cut to size. */
struct excerpt {
	off_t start;
	int64_t lines_wanted; /* counts down as they are found */
	int64_t lines_before; /* known only when the start is given as a line */
	char *text;
	size_t length;
	bool is_cut;
};

static void excerpt_clear(struct excerpt *excerpt)
{
	free(excerpt->text);
}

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

static bool is_inside_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t character_start(const char *text, size_t at)
{
	for (int back = 1; back < MAX_CHARACTER_BYTES && is_inside_character(text[at]); back++)
		at--;
	return at;
}

/* Keeps the lines that are wanted and fit. A line that cannot fit is cut between characters. */
static void excerpt_fit(struct excerpt *excerpt)
{
	const char *text = excerpt->text;
	const size_t room = MIN(excerpt->length, CALL_MAX_TEXT_BYTES);
	size_t kept = 0;

	for (const char *end; excerpt->lines_wanted > 0; excerpt->lines_wanted--) {
		end = memchr(text + kept, '\n', room - kept);
		if (!end)
			break;
		kept = (size_t)(end - text) + 1;
	}
	if (excerpt->lines_wanted > 0 && excerpt->length == room)
		return;

	excerpt->is_cut = excerpt->lines_wanted > 0;
	excerpt->length = excerpt->is_cut && kept == 0 ? character_start(text, room) : kept;
}

static int excerpt_read(struct call *call, int fd, off_t size, struct excerpt *excerpt)
{
	excerpt->start = find_start(call, fd, size, &excerpt->lines_before);
	if (excerpt->start < 0)
		return (int)excerpt->start;

	/* One byte more than fits shows whether there is more, and where a character ends. */
	const size_t wanted = MIN((size_t)(size - excerpt->start), CALL_MAX_TEXT_BYTES + 1);
	excerpt->text = calloc(wanted + 1, 1);
	if (!excerpt->text)
		return -ENOMEM;

	while (excerpt->length < wanted) {
		const ssize_t got =
			pread(fd, excerpt->text + excerpt->length, wanted - excerpt->length,
			      excerpt->start + (off_t)excerpt->length);
		if (got < 0)
			return last_error();
		if (got == 0)
			break;
		excerpt->length += (size_t)got;
	}
	excerpt_fit(excerpt);
	excerpt->text[excerpt->length] = '\0';
	return 0;
}

static int check_is_text(struct call *call, const char *path, const struct excerpt *excerpt)
{
	const char *text = excerpt->text;
	const size_t before_nul = strlen(text);
	const char *invalid = (const char *)u8_check((const uint8_t *)text, excerpt->length);

	if (has(call, "byteOffset") && is_inside_character(*text))
		return call_fail(call, "VALIDATION_ERROR",
				 "use the byteOffset that the last result gave",
				 "\"byteOffset\" is not at the start of a UTF-8 character");
	if (before_nul < excerpt->length)
		return call_fail(
			call, "BINARY_FILE",
			"this tool reads only UTF-8; convert the file if it is UTF-16 text",
			"%.200s: binary, with a NUL at byte %" PRId64, path,
			excerpt->start + (off_t)before_nul);
	if (invalid)
		return call_fail(
			call, "INVALID_ENCODING",
			"if the file is text, convert it to UTF-8, or read other lines of it",
			"%.200s: not UTF-8 at byte %" PRId64, path,
			excerpt->start + (invalid - text));
	return 0;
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
			       "[Cut at 1 MiB; the file has %" PRId64
			       " bytes. Call again with byteOffset=%" PRId64 "%s.]",
			       size, excerpt->start + (off_t)excerpt->length, limit);
}

static int excerpt_report(struct call *call, struct excerpt *excerpt, off_t size)
{
	if (!excerpt->is_cut && (has(call, "head") || has(call, "tail")))
		drop_final_newline(excerpt->text, excerpt->length);

	const int r = call_add_text(call, excerpt->text);
	if (r < 0)
		return r;
	if (excerpt->is_cut)
		return say_how_to_go_on(call, excerpt, size);
	if (has(call, "offset") && excerpt->start == size)
		return call_add_format(call, "[The file ends after line %" PRId64 ".]",
				       excerpt->lines_before);
	return 0;
}

static int read_text_file(struct call *call)
{
	scoped(excerpt_clear) struct excerpt excerpt = {
		.lines_wanted = call_integer(call, "head", call_integer(call, "limit", ALL_LINES)),
	};
	char path[PATH_MAX];
	struct stat status;

	int r = check_range(call);
	if (r < 0)
		return r;

	r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	r = excerpt_read(call, fd, status.st_size, &excerpt);
	if (r < 0)
		return call_fail_errno(call, r, path);

	r = check_is_text(call, path, &excerpt);
	return r < 0 ? r : excerpt_report(call, &excerpt, status.st_size);
}

const struct tool tool_read_text_file = {
	.name = "read_text_file",
	.description = "Read a UTF-8 text file, or some of its lines. Past 1 MiB, a second block "
		       "says how to get the rest.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = read_text_file,
};
