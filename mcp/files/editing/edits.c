#include "mcp/files/editing/edits.h"

#include "mcp/files/editing/indent.h"
#include "mcp/files/editing/mismatch.h"
#include "mcp/files/writing/expected.h"
#include "mcp/files/writing/replace.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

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

static int edit_read(struct call *call, const struct document *document, const cJSON *given,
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
	const int r = document_import(document, old, &edit->old)
			      ?: document_import(document, new, &edit->new);
	if (r != -EILSEQ)
		return r;
	return call_fail(call, "INVALID_ENCODING",
			 "keep to that encoding's characters, or convert the file to UTF-8",
			 "The file is not UTF-8, so it is taken as Windows-1252, which lacks a "
			 "character of %s.",
			 edit->name);
}

/* A byte order mark is no part of the first line, unless the edit says so. */
static struct slice searched_part(const struct document *document, const struct edit *edit)
{
	const struct slice all = buffer_slice(&document->flat);
	const char *after_mark = text_after(all.start, TEXT_BOM);

	if (!after_mark || text_after(edit->old.bytes, TEXT_BOM))
		return all;
	return slice_between(after_mark, slice_end(all));
}

static int replace_lines(struct document *document, const struct edit *edit, struct slice matched)
{
	struct reindenting job = { buffer_slice(&document->flat), matched, buffer_slice(&edit->old),
				   buffer_slice(&edit->new) };
	auto_buffer struct buffer new = { 0 };

	/* The LF after the match stays, unless the old text ends with one and the new does not. */
	if (slice_ends_line(job.old)) {
		job.old.length--;
		if (slice_ends_line(job.new))
			job.new.length--;
		else if (*slice_end(matched) == '\n')
			matched.length++;
	}
	return indent_like_file(&job, &new)
		       ?: document_replace(document, matched, buffer_slice(&new), edit->ending);
}

static int edit_apply(struct call *call, struct document *document, const struct edit *edit)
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

int edits_apply(struct call *call, const cJSON *edits, struct document *document)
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
	       struct document *ret_document)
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
	const int r = document_init(ret_document, (struct buffer){ bytes, length })
			      ?: expected_check_bytes(call, path, bytes, length, expected_checksum);
	if (r < 0 || strlen(bytes) == length)
		return r;
	return call_fail(call, "BINARY_FILE",
			 "convert the file to UTF-8 if it is UTF-16 or UTF-32 text",
			 "%.300s: binary or UTF-16, with a NUL at byte %zu", path, strlen(bytes));
}

struct job {
	const cJSON *edits;
	const char *expected_checksum;
};

static int revise(struct call *call, const struct held_file *file, void *context)
{
	const struct job *job = context;
	auto_document struct document document = { 0 };

	if (!held_file_exists(file))
		return -ENOENT;

	const int r = edits_load(call, file->path, file->fd, job->expected_checksum, &document)
			      ?: edits_apply(call, job->edits, &document);
	return r ?: replace_held_file(call, file, document.raw.bytes, document.raw.length);
}

int edits_apply_to_file(struct call *call, const char *path, const cJSON *edits,
			const char *expected_checksum)
{
	return hold_file(call, path, HOLD_TO_REVISE, revise,
			 &(struct job){ edits, expected_checksum });
}
