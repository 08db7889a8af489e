#include "mcp/files/editing/mismatch.h"

#define CONTEXT_LINES 2
#define MAX_QUOTED_LINES 30
#define MAX_QUOTED_BYTES 500

static void quote(const struct document *document, size_t number, struct slice line, cJSON *lines)
{
	auto_buffer struct buffer text = { 0 };
	FILE *out = buffer_open(&text);
	if (!out)
		return;

	fprintf(out, "%zu: ", number + 1);
	document_export(document, (struct slice){ line.start, MIN(line.length, MAX_QUOTED_BYTES) },
			out);
	if (line.length > MAX_QUOTED_BYTES)
		fprintf(out, " [cut; the line has %zu bytes]", line.length);
	if (buffer_close(out) == 0)
		cJSON_AddItemToArray(lines, cJSON_CreateString(text.bytes));
}

static void quote_around(const struct mismatch *mismatch, size_t line)
{
	const size_t first = line - MIN(line, CONTEXT_LINES);
	const size_t height = slice_count_newlines(mismatch->old) + !slice_ends_line(mismatch->old);
	const size_t end = MIN(line + height + CONTEXT_LINES, first + MAX_QUOTED_LINES);
	struct slice rest = slice_skip_lines(buffer_slice(&mismatch->document->flat), first);
	cJSON *lines = cJSON_AddArrayToObject(call_details(mismatch->call), "lines");

	for (size_t number = first; lines && number < end && rest.length; number++)
		quote(mismatch->document, number, slice_take_line(&rest), lines);
}

int mismatch_ambiguous(const struct mismatch *mismatch, const struct matches *matches)
{
	const size_t listed = MIN(matches->count, MATCHES_LISTED);
	struct slice rest = buffer_slice(&mismatch->document->flat);
	cJSON *lines = cJSON_AddArrayToObject(call_details(mismatch->call), "lines");
	char numbers[MATCHES_LISTED * sizeof(", 18446744073709551615")] = "";
	size_t passed = 0;

	for (size_t i = 0; lines && i < listed; i++) {
		const size_t line = matches->lines[i];

		sprintf(strchr(numbers, '\0'), "%s%zu", i ? ", " : "", line + 1);
		if (line < passed)
			continue;
		rest = slice_skip_lines(rest, line - passed);
		quote(mismatch->document, line, slice_take_line(&rest), lines);
		passed = line + 1;
	}
	return call_fail(
		mismatch->call, "AMBIGUOUS_MATCH",
		"add neighbouring text to oldText and newText, until it matches only once",
		"The oldText of %s matches %s%zu times, at lines %s. No edits were applied.",
		mismatch->edit, matches->count > listed ? "more than " : "", listed, numbers);
}

int mismatch_missing(const struct mismatch *mismatch)
{
	char hint[64] = "Nothing in the file resembles it";
	size_t line;

	if (match_nearest(buffer_slice(&mismatch->document->flat), mismatch->old, &line)) {
		snprintf(hint, sizeof(hint), "The closest text starts at line %zu", line + 1);
		quote_around(mismatch, line);
	}
	return call_fail(
		mismatch->call, "NO_MATCH",
		"copy oldText from the file as the earlier edits leave it; only line endings, "
		"and white space around whole lines, may differ",
		"Could not find exact match for %s. %s. No edits were applied.", mismatch->edit,
		hint);
}

int mismatch_indentation(const struct mismatch *mismatch, size_t line)
{
	quote_around(mismatch, line);
	return call_fail(mismatch->call, "AMBIGUOUS_MATCH",
			 "indent oldText and newText as the file is indented",
			 "The oldText of %s matches at line %zu, but its indentation does not show "
			 "which block the new lines belong to. No edits were applied.",
			 mismatch->edit, line + 1);
}
