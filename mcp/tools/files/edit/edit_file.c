/* The tool edit_file. */
#include "mcp/tools/call.h"
#include "mcp/tools/files/edit/document.h"
#include "mcp/tools/files/edit/edits.h"
#include "mcp/tools/replace.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/path.h"
#include "shared/text/hunks.h"
#include "shared/text/text.h"

/* An edit's result: a unified diff in a Markdown fence, laid out as jsdiff does. */

struct diff {
	struct buffer text;
	size_t bytes_left_out;
};

/* Unchanged lines that libgit2 gets to see at each end: the context, and room to slide a hunk. */
#define MARGIN_LINES 100
#define RULER "==================================================================="

/* What the two versions share at each end, in whole lines and less the margin. */
static struct margins find_skipped(struct slice before, struct slice after)
{
	const struct margins same = slice_margins(before, after);
	const struct slice tail = slice_between(slice_end(before) - same.tail, slice_end(before));
	const char *newline = before.start + same.head;

	for (int i = 0; newline && i <= MARGIN_LINES; i++)
		newline = memrchr(before.start, '\n', (size_t)(newline - before.start));
	return (struct margins){ newline ? (size_t)(newline + 1 - before.start) : 0,
				 slice_skip_lines(tail, MARGIN_LINES + 1).length };
}

static struct version version_within(struct slice text, struct margins skipped)
{
	return (struct version){ .bytes = (char *)text.start + skipped.head,
				 .size = text.length - skipped.head - skipped.tail };
}

/* Prints a range such as "-7" or "+7,2" with its count, and returns what follows. */
static const char *print_range(const char *range, size_t lines_skipped, FILE *out)
{
	char *end;
	const size_t first = strtoul(range + 1, &end, 10);
	const size_t count = *end == ',' ? strtoul(end + 1, &end, 10) : 1;

	fprintf(out, "%c%zu,%zu ", *range, first + lines_skipped, count);
	return end + 1;
}

static int print_hunks(const struct edit_document *document, struct slice hunks,
		       size_t lines_skipped, struct buffer *ret_text)
{
	FILE *out = buffer_open(ret_text);
	if (!out)
		return -ENOMEM;

	while (hunks.length) {
		const struct slice line = slice_take_line(&hunks);
		const char *ranges = text_after(line.start, "@@ ");

		if (ranges) {
			fputs("@@ ", out);
			print_range(print_range(ranges, lines_skipped, out), lines_skipped, out);
			fputs("@@", out);
		} else {
			document_export(document, line, out);
		}
		fputc('\n', out);
	}
	return buffer_close(out);
}

static size_t longest_backtick_run(struct slice text)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < text.length; i++) {
		run = text.start[i] == '`' ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	return longest;
}

static void print_fence(size_t length, const char *after, FILE *out)
{
	for (size_t i = 0; i < length; i++)
		fputc('`', out);
	fputs(after, out);
}

static int enclose(const char *name, struct slice body, struct diff *ret_diff)
{
	if (body.length > CALL_MAX_TEXT_BYTES) {
		const char *newline = memrchr(body.start, '\n', CALL_MAX_TEXT_BYTES);

		ret_diff->bytes_left_out = (size_t)(slice_end(body) - (newline + 1));
		body = slice_between(body.start, newline + 1);
	}

	const size_t run = MAX(longest_backtick_run(body),
			       longest_backtick_run((struct slice){ name, strlen(name) }));
	const size_t fence = MAX(run + 1, strlen("```"));
	FILE *out = buffer_open(&ret_diff->text);
	if (!out)
		return -ENOMEM;

	print_fence(fence, "diff\n", out);
	fprintf(out, "Index: %s\n" RULER "\n--- %s\toriginal\n+++ %s\tmodified\n", name, name,
		name);
	slice_print(body, out);
	print_fence(fence, "\n\n", out);
	return buffer_close(out);
}

/* From the flat content BEFORE to that of AFTER, or fails the call. NAME is in the escaped form. */
static int diff_make(struct call *call, const char *name, struct slice before,
		     const struct edit_document *after, struct diff *ret_diff)
{
	const struct margins skipped = find_skipped(before, buffer_slice(&after->flat));
	const struct version old = version_within(before, skipped);
	const struct version new = version_within(buffer_slice(&after->flat), skipped);
	auto_buffer struct buffer body = { 0 };
	struct hunks hunks = { 0 };
	struct error error;

	int r = hunks_make(&old, &new, HUNKS_AS_JSDIFF, &hunks, &error);
	if (r < 0)
		return call_fail(call, "INTERNAL_ERROR",
				 "use write_file instead, and tell the user", "%s", error.message);

	r = print_hunks(after, (struct slice){ hunks.text, hunks.size },
			slice_count_newlines((struct slice){ before.start, skipped.head }), &body);
	free(hunks.text);
	if (r < 0)
		return r;
	return enclose(name, buffer_slice(&body), ret_diff);
}

struct edit_outcome {
	struct edit_document document;
	struct diff diff;
	struct old_content old; /* for checkOnWrite */
	bool is_changed;
};

static void outcome_release(struct edit_outcome *outcome)
{
	document_release(&outcome->document);
	buffer_release(&outcome->diff.text);
	old_content_release(&outcome->old);
	*outcome = (struct edit_outcome){ 0 };
}

/* All that can fail comes before the file is replaced, so that a failure means no change. */
static int edit_in_memory(struct call *call, const char *path, int fd, struct edit_outcome *outcome)
{
	struct edit_document *document = &outcome->document;
	char name[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char absolute[PATH_MAX];

	int r = path_join(absolute, call->config->workspace_root, path);
	if (r != 0)
		return r;
	r = edits_load(call, path, fd, call_string(call, EXPECTED_ARGUMENT), document);
	if (r != 0)
		return r;

	on_write_remember(call, fd, &outcome->old);

	auto_buffer struct buffer before = { strdup(document->flat.bytes), document->flat.length };
	r = before.bytes ? edits_apply(call, json_member(call->arguments, "edits"), document)
			 : -ENOMEM;
	if (r < 0)
		return r;

	outcome->is_changed = !slice_equal(buffer_slice(&before), buffer_slice(&document->flat));
	return diff_make(call, text_escape(absolute, name, sizeof(name)), buffer_slice(&before),
			 document, &outcome->diff);
}

static int revise(struct call *call, const struct held_file *file, void *context)
{
	struct edit_outcome *outcome = context;
	const struct buffer *raw = &outcome->document.raw;

	outcome_release(outcome);
	const int r = held_file_exists(file) ? edit_in_memory(call, file->path, file->fd, outcome)
					     : -ENOENT;
	if (r < 0 || !outcome->is_changed)
		return r;
	return replace_held_file(call, file, raw->bytes, raw->length);
}

static int dry_run(struct call *call, const char *path, struct edit_outcome *outcome)
{
	char resolved[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;
	const int r = workspace_resolve(call, path, resolved);
	if (r < 0)
		return r;
	return edit_in_memory(call, resolved, fd, outcome);
}

static int report(struct call *call, const struct edit_outcome *outcome)
{
	static const char *const notes[] = {
		[ENCODING_WINDOWS_1252] = "[The file is not UTF-8. It was taken as Windows-1252.]",
		[ENCODING_BROKEN_UTF8] =
			"[Some of the file is not UTF-8. New text was added as UTF-8.]",
	};
	const struct edit_document *document = &outcome->document;

	int r = call_add_text(call, outcome->diff.text.bytes);
	if (r == 0 && outcome->diff.bytes_left_out)
		r = call_add_format(call,
				    "[%zu more bytes of diff. read_text_file shows the file.]",
				    outcome->diff.bytes_left_out);
	if (r == 0 && notes[document->encoding])
		r = call_add_text(call, notes[document->encoding]);
	if (r < 0 || call_flag(call, "dryRun"))
		return r;
	return expected_report(call, document->raw.bytes, document->raw.length,
			       call_string(call, EXPECTED_ARGUMENT));
}

static int edit_file(struct call *call)
{
	scoped(outcome_release) struct edit_outcome outcome = { 0 };
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r == 0)
		r = call_flag(call, "dryRun")
			    ? dry_run(call, path, &outcome)
			    : hold_file(call, path, HOLD_TO_REVISE, revise, &outcome);
	if (r < 0)
		return r;

	const struct buffer *raw = &outcome.document.raw;

	r = report(call, &outcome);
	if (r < 0)
		return r;
	return on_write_report(call, path, &outcome.old, raw->bytes, raw->length);
}

const struct tool tool_edit_file = {
	.name = "edit_file",
	.description =
		"Replace text in a file, all edits or none, and show the diff. Each oldText must "
		"match once. With expectedChecksum (SHA-256, 8+ digits) a changed file is refused, "
		"and the next checksum is returned.",
	.effect = TOOL_ALTERS,
	.path_argument = "path",
	.run = edit_file,
};
