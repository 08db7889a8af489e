#include "mcp/files/editing/diff.h"

#include "shared/text/hunks.h"
#include "shared/text/text.h"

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

static int print_hunks(const struct document *document, struct slice hunks, size_t lines_skipped,
		       struct buffer *ret_text)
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

int diff_make(struct call *call, const char *name, struct slice before,
	      const struct document *after, struct diff *ret_diff)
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
	return r ?: enclose(name, buffer_slice(&body), ret_diff);
}
