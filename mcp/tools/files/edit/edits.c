/* Finds where each edit belongs and applies it, or explains why it cannot. */
#include "mcp/tools/files/edit/edits.h"

#include <ctype.h>
#include <stdint.h>

#include "mcp/tools/files/edit/indent.h"
#include "mcp/tools/replace.h"
#include "shared/base/macros.h"
#include "shared/fs/file.h"
#include "shared/text/slice.h"
#include "shared/text/text.h"

/* Finds an edit's old text in flat content. Each search takes time in proportion to the content. */

#define MATCHES_LISTED 10

struct matches {
	size_t count;			  /* stops at one more than are listed */
	size_t lines[MATCHES_LISTED + 1]; /* where each starts; the first line is 0 */
	struct slice first;
};

#define MIN_LIKENESS 0.25

/* Matches may overlap. */
static void match_exactly(struct slice content, struct slice old, struct matches *ret_matches)
{
	const char *end = slice_end(content);
	const char *counted = content.start;
	const char *found;
	size_t line = 0;

	*ret_matches = (struct matches){ 0 };
	for (const char *from = content.start; ret_matches->count <= MATCHES_LISTED;
	     from = found + 1) {
		found = memmem(from, (size_t)(end - from), old.start, old.length);
		if (!found)
			return;
		if (!ret_matches->count)
			ret_matches->first = (struct slice){ found, old.length };
		line += slice_count_newlines(slice_between(counted, found));
		counted = found;
		ret_matches->lines[ret_matches->count++] = line;
	}
}

/* Each line trimmed, and between two LFs: so that whole lines match where the bytes do. */
static int trim_lines(struct slice text, struct buffer *ret_trimmed)
{
	char *to = ret_trimmed->bytes = malloc(text.length + sizeof("\n\n"));
	if (!to)
		return -ENOMEM;

	for (*to++ = '\n'; text.length; *to++ = '\n') {
		const struct slice body = slice_trim(slice_take_line(&text));

		to = mempcpy(to, body.start, body.length);
	}
	*to = '\0';
	ret_trimmed->length = (size_t)(to - ret_trimmed->bytes);
	return 0;
}

static size_t count_lines(struct slice text)
{
	return slice_count_newlines(text) + !slice_ends_line(text);
}

/* Compares whole lines, without the white space at their ends. A match stops before its last LF. */
static int match_loosely(struct slice content, struct slice old, struct matches *ret_matches)
{
	auto_buffer struct buffer haystack = { 0 };
	auto_buffer struct buffer needle = { 0 };

	int r = trim_lines(content, &haystack);
	if (r != 0)
		return r;
	r = trim_lines(old, &needle);
	if (r != 0)
		return r;

	match_exactly(buffer_slice(&haystack), buffer_slice(&needle), ret_matches);
	if (ret_matches->count) {
		const struct slice from = slice_skip_lines(content, ret_matches->lines[0]);
		struct slice last = slice_skip_lines(from, count_lines(old) - 1);

		ret_matches->first = slice_between(from.start, slice_end(slice_take_line(&last)));
	}
	return 0;
}

/* Runs of three characters, white space and case aside, by a hash of 16 bits. */
struct trigrams {
	bool has[UINT16_MAX + 1];
};

struct trigram_count {
	int64_t all;
	int64_t known;
};

static struct trigram_count count_trigrams(struct trigrams *trigrams, struct slice line,
					   bool learns)
{
	struct trigram_count count = { 0 };
	uint32_t recent = 0;

	for (size_t i = 0; i < line.length; i++) {
		const unsigned char byte = (unsigned char)line.start[i];

		if (isspace(byte))
			continue;
		recent = (recent << 8 | (uint32_t)tolower(byte)) & 0xffffff;

		bool *has = &trigrams->has[(recent * 2654435761U) >> 16];
		*has |= learns;
		count.all++;
		count.known += *has;
	}
	return count;
}

/* Whether anything resembles OLD; if so, RET_LINE is where the closest run of lines starts. */
static bool match_nearest(struct slice content, struct slice old, size_t *ret_line)
{
	const size_t height = count_lines(old);
	struct trigrams trigrams = { 0 };
	struct slice behind = content;
	struct trigram_count window = { 0 };
	double best = MIN_LIKENESS;
	int64_t wanted = 0;

	while (old.length)
		wanted += count_trigrams(&trigrams, slice_take_line(&old), true).all;

	for (size_t line = 0; content.length; line++) {
		const struct trigram_count entering =
			count_trigrams(&trigrams, slice_take_line(&content), false);
		const struct trigram_count leaving =
			line < height ? (struct trigram_count){ 0 }
				      : count_trigrams(&trigrams, slice_take_line(&behind), false);

		window.all += entering.all - leaving.all;
		window.known += entering.known - leaving.known;

		/* Dice's coefficient. */
		const double likeness = 2.0 * (double)MIN(window.known, wanted) /
					(double)MAX(window.all + wanted, 1);
		if (likeness > best) {
			best = likeness;
			*ret_line = line < height ? 0 : line + 1 - height;
		}
	}
	return best > MIN_LIKENESS;
}

/* Why an edit cannot be placed. Each function fails the call, and quotes the lines in question. */

struct mismatch {
	struct call *call;
	const struct edit_document *document;
	const char *edit; /* as in "edit 2 of 3" */
	struct slice old;
};

#define CONTEXT_LINES 2
#define MAX_QUOTED_LINES 30
#define MAX_QUOTED_BYTES 500

static void quote(const struct edit_document *document, size_t number, struct slice line,
		  cJSON *lines)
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

static int mismatch_ambiguous(const struct mismatch *mismatch, const struct matches *matches)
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

static int mismatch_missing(const struct mismatch *mismatch)
{
	char hint[64] = "Nothing in the file resembles it";
	size_t line = 0;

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

/* For a loose match at LINE whose indentation does not tell that of the new text. */
static int mismatch_indentation(const struct mismatch *mismatch, size_t line)
{
	quote_around(mismatch, line);
	return call_fail(mismatch->call, "AMBIGUOUS_MATCH",
			 "indent oldText and newText as the file is indented",
			 "The oldText of %s matches at line %zu, but its indentation does not show "
			 "which block the new lines belong to. No edits were applied.",
			 mismatch->edit, line + 1);
}

struct edit {
	char name[48]; /* as in "edit 2 of 3" */
	struct buffer old;
	struct buffer new;
	const char *ending; /* of its own lines */
};

static void edit_release(struct edit *edit)
{
	buffer_release(&edit->old);
	buffer_release(&edit->new);
}

static int edit_read(struct call *call, const struct edit_document *document, const cJSON *given,
		     struct edit *edit)
{
	const char *old = json_string(given, "oldText");
	const char *new = json_string(given, "newText");

	if (!*old)
		return call_fail(
			call, "VALIDATION_ERROR",
			"to insert, put a neighbouring line in both oldText and newText; or "
			"use append_file or write_file",
			"The oldText of %s is empty, which matches at every line.", edit->name);
	if (json_has_nul(old) || json_has_nul(new))
		return call_fail(call, "VALIDATION_ERROR", "use write_file for binary content",
				 "The text of %s holds a NUL character.", edit->name);

	edit->ending = strstr(new, "\r\n") ? "\r\n" : "\n";
	int r = document_import(document, old, &edit->old);
	if (r == 0)
		r = document_import(document, new, &edit->new);
	if (r != -EILSEQ)
		return r;
	return call_fail(call, "INVALID_ENCODING",
			 "keep to that encoding's characters, or convert the file to UTF-8",
			 "The file is not UTF-8, so it is taken as Windows-1252, which lacks a "
			 "character of %s.",
			 edit->name);
}

/* A byte order mark is no part of the first line, unless the edit says so. */
static struct slice searched_part(const struct edit_document *document, const struct edit *edit)
{
	const struct slice all = buffer_slice(&document->flat);
	const char *after_mark = text_after(all.start, TEXT_BOM);

	if (!after_mark || text_after(edit->old.bytes, TEXT_BOM))
		return all;
	return slice_between(after_mark, slice_end(all));
}

static int replace_lines(struct edit_document *document, const struct edit *edit,
			 struct slice matched)
{
	struct reindent_input job = { buffer_slice(&document->flat), matched,
				      buffer_slice(&edit->old), buffer_slice(&edit->new) };
	auto_buffer struct buffer new = { 0 };

	/* The LF after the match stays, unless the old text ends with one and the new does not. */
	if (slice_ends_line(job.old)) {
		job.old.length--;
		if (slice_ends_line(job.new))
			job.new.length--;
		else if (*slice_end(matched) == '\n')
			matched.length++;
	}
	const int r = indent_like_file(&job, &new);
	if (r < 0)
		return r;
	return document_replace(document, matched, buffer_slice(&new), edit->ending);
}

static int edit_apply(struct call *call, struct edit_document *document, const struct edit *edit)
{
	const struct slice content = searched_part(document, edit);
	const struct slice old = buffer_slice(&edit->old);
	const struct mismatch mismatch = { call, document, edit->name, old };
	struct matches matches;

	match_exactly(content, old, &matches);
	if (matches.count == 1)
		return document_replace(document, matches.first, buffer_slice(&edit->new),
					edit->ending);

	int r = matches.count || !slice_trim(old).length ? 0
							 : match_loosely(content, old, &matches);
	if (r < 0)
		return r;
	if (matches.count != 1)
		return matches.count ? mismatch_ambiguous(&mismatch, &matches)
				     : mismatch_missing(&mismatch);

	r = replace_lines(document, edit, matches.first);
	return r == -EDOM ? mismatch_indentation(&mismatch, matches.lines[0]) : r;
}

int edits_apply(struct call *call, const cJSON *edits, struct edit_document *document)
{
	const int count = cJSON_GetArraySize(edits);
	const cJSON *given;
	int done = 0;

	if (count > EDITS_MAX_COUNT)
		return call_fail(call, "VALIDATION_ERROR", "send them in several calls",
				 "\"edits\" may hold at most %d, and holds %d", EDITS_MAX_COUNT,
				 count);

	cJSON_ArrayForEach(given, edits) {
		scoped(edit_release) struct edit edit = { 0 };

		snprintf(edit.name, sizeof(edit.name), "edit %d of %d", ++done, count);
		int r = call->cancelled ? -ECANCELED : edit_read(call, document, given, &edit);
		if (r == 0)
			r = edit_apply(call, document, &edit);
		if (r < 0)
			return r;
	}
	return 0;
}

static int refuse_size(struct call *call, const char *path)
{
	return call_fail(call, "FILE_SIZE_EXCEEDED", "use append_file, or a stream editor like sed",
			 "%.300s: only files of up to %zu MiB can be edited", path,
			 EDITS_MAX_FILE_BYTES / MIB);
}

int edits_load(struct call *call, const char *path, int fd, const char *expected_checksum,
	       struct edit_document *ret_document)
{
	char *bytes = NULL;
	struct stat status;

	if (fstat(fd, &status) == 0 && status.st_size > (off_t)EDITS_MAX_FILE_BYTES)
		return refuse_size(call, path);

	const ssize_t got = file_read_all(fd, EDITS_MAX_FILE_BYTES, &bytes);
	if (got < 0)
		return got == -EFBIG ? refuse_size(call, path)
				     : call_fail_errno(call, (int)got, path);

	const size_t length = (size_t)got;
	int r = document_init(ret_document, (struct buffer){ bytes, length });
	if (r == 0)
		r = expected_check_bytes(call, path, bytes, length, expected_checksum);
	if (r < 0 || strlen(bytes) == length)
		return r;
	return call_fail(call, "BINARY_FILE",
			 "convert the file to UTF-8 if it is UTF-16 or UTF-32 text",
			 "%.300s: binary or UTF-16, with a NUL at byte %zu", path, strlen(bytes));
}

struct file_edits {
	const cJSON *edits;
	const char *expected_checksum;
};

static int revise(struct call *call, const struct held_file *file, void *context)
{
	const struct file_edits *job = context;
	auto_document struct edit_document document = { 0 };

	if (!held_file_exists(file))
		return -ENOENT;

	int r = edits_load(call, file->path, file->fd, job->expected_checksum, &document);
	if (r < 0)
		return r;
	r = edits_apply(call, job->edits, &document);
	if (r < 0)
		return r;
	return replace_held_file(call, file, document.raw.bytes, document.raw.length);
}

int edits_apply_to_file(struct call *call, const char *path, const cJSON *edits,
			const char *expected_checksum)
{
	return hold_file(call, path, HOLD_TO_REVISE, revise,
			 &(struct file_edits){ edits, expected_checksum });
}
