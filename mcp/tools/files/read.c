/* The tools read_text_file, read_file, read_multiple_files and read_media_file. */
#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "mcp/protocol/uri.h"
#include "mcp/tools/call.h"
#include "mcp/tools/excerpt.h"
#include "mcp/tools/media.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"

/* Finds lines in a file of any size, without holding it. A last line needs no newline. */

#define CHUNK_BYTES (64 * KIB)

/*
 * Where the line after the first COUNT starts, or SIZE if there is none. RET_SKIPPED is how many
 * lines precede that place.
 */
static off_t lines_skip(struct call *call, int fd, off_t size, int64_t count, int64_t *ret_skipped)
{
	char chunk[CHUNK_BYTES];
	off_t line_start = 0;
	off_t position = 0;

	for (*ret_skipped = 0; *ret_skipped < count;) {
		const ssize_t got =
			pread(fd, chunk, MIN(sizeof(chunk), (size_t)(size - position)), position);
		if (got < 0)
			return last_error();
		if (got == 0) {
			*ret_skipped += line_start < position;
			return size;
		}

		for (const char *at = chunk; *ret_skipped < count; ++*ret_skipped) {
			at = memchr(at, '\n', (size_t)(chunk + got - at));
			if (!at)
				break;
			line_start = position + (++at - chunk);
		}
		position += got;

		const int r = call_progress(call, position, size);
		if (r < 0)
			return r;
	}
	return line_start;
}

/* Where the last COUNT lines start. */
static off_t lines_find_last(struct call *call, int fd, off_t size, int64_t count)
{
	char chunk[CHUNK_BYTES];

	if (count == 0)
		return size;

	/* The last byte is left out: as a newline it would end a line, but start none. */
	for (off_t position = size - 1; position > 0;) {
		const size_t wanted = MIN(sizeof(chunk), (size_t)position);

		position -= (off_t)wanted;
		const ssize_t got = pread(fd, chunk, wanted, position);
		if (got < 0)
			return last_error();

		for (const char *at = chunk + got;
		     (at = memrchr(chunk, '\n', (size_t)(at - chunk)));)
			if (--count == 0)
				return position + (at - chunk) + 1;

		const int r = call_progress(call, size - position, size);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Text files that are not UTF-8. */

/* Each call converts the whole file, since lines cannot be found before that. */
#define ENCODING_MAX_BYTES (32 * MIB)

static bool encoding_is_utf8(const char *name)
{
	return !*name || strcasecmp(name, "utf-8") == 0 || strcasecmp(name, "utf8") == 0;
}

static bool is_open(iconv_t converter)
{
	return (intptr_t)converter != -1;
}

static void converter_close(const iconv_t *converter)
{
	if (is_open(*converter))
		iconv_close(*converter);
}

/* People also write "latin-1" and "utf_16_le", which iconv knows only without the punctuation. */
static iconv_t converter_open(const char *name)
{
	char bare[64] = "?";
	size_t length = 0;

	iconv_t converter = iconv_open("UTF-8", name);
	if (is_open(converter))
		return converter;

	for (; *name && length < sizeof(bare) - 1; name++)
		if (isalnum((unsigned char)*name))
			bare[length++] = *name;
	return iconv_open("UTF-8", bare);
}

/* Returns the length of what it wrote. *LEFT tells how far it came. */
static off_t convert_to_fd(iconv_t converter, char *bytes, size_t *left, int to_fd)
{
	char chunk[CHUNK_BYTES];

	for (off_t written = 0;;) {
		/* A last round without input brings out what the converter holds back. */
		const bool is_last = *left == 0;
		size_t room = sizeof(chunk);
		char *end = chunk;

		if (iconv(converter, is_last ? NULL : &bytes, left, &end, &room) == (size_t)-1 &&
		    errno != E2BIG)
			return -EILSEQ;

		const int r = file_write_all(to_fd, chunk, (size_t)(end - chunk));
		if (r < 0)
			return r;
		written += end - chunk;
		if (is_last)
			return written;
	}
}

/*
 * Returns a descriptor of the file's text in UTF-8, and changes *SIZE to match; or fails the call.
 * NAME is one that iconv knows.
 */
static int encoding_convert(struct call *call, const char *path, int fd, const char *name,
			    off_t *size)
{
	scoped(converter_close) iconv_t converter = converter_open(name);
	auto_free char *bytes = NULL;

	if (!is_open(converter))
		return call_fail(call, "VALIDATION_ERROR",
				 "name one such as latin1, windows-1252, UTF-16 or Shift_JIS",
				 "unknown encoding \"%.80s\"", name);

	const ssize_t length = (size_t)*size > ENCODING_MAX_BYTES
				       ? -EFBIG
				       : file_read_all(fd, ENCODING_MAX_BYTES, &bytes);
	if (length == -EFBIG)
		return call_fail(call, "FILE_SIZE_EXCEEDED", "make a UTF-8 copy of it with iconv",
				 "%.200s: over %zu MiB, which is too much to convert", path,
				 ENCODING_MAX_BYTES / MIB);
	if (length < 0)
		return call_fail_errno(call, (int)length, path);

	auto_close int converted = checked(memfd_create("text", MFD_CLOEXEC));
	size_t left = (size_t)length;

	*size = converted < 0 ? converted : convert_to_fd(converter, bytes, &left, converted);
	if (*size == -EILSEQ)
		return call_fail(
			call, "INVALID_ENCODING", "try another encoding; latin1 takes every byte",
			"%.200s: not %.80s at byte %zu", path, name, (size_t)length - left);
	return *size < 0 ? call_fail_errno(call, (int)*size, path) : take_fd(&converted);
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

static void drop_final_newline(char *text, size_t length)
{
	if (length == 0 || text[length - 1] != '\n')
		return;
	text[length - (length > 1 && text[length - 2] == '\r' ? 2 : 1)] = '\0';
}

static int add_continuation(struct call *call, const struct excerpt *excerpt, off_t size)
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
		return add_continuation(call, &excerpt, size);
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

	int r = check_range(call);
	if (r < 0)
		return r;
	r = workspace_path(call, "path", path);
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

/* With less room than this, the next file is not begun. */
#define MIN_ROOM_BYTES KIB

struct file_bundle {
	FILE *stream;
	int count;	  /* of the paths that it has */
	off_t resumes_at; /* in the last of them, if that was cut; else 0 */
};

static size_t room_in(const struct file_bundle *bundle)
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

static void add_file(struct call *call, struct file_bundle *bundle, const char *given)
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

static int add_bundle_continuation(struct call *call, const struct file_bundle *bundle,
				   int left_out)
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
	struct file_bundle bundle = { .stream = stream };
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
	const int r = call_add_text(call, text);
	if (r < 0)
		return r;
	return add_bundle_continuation(call, &bundle, total - bundle.count);
}

const struct tool tool_read_multiple_files = {
	.name = "read_multiple_files",
	.description = "Read several text files, up to 1 MiB in all. One that fails does not stop "
		       "the others.",
	.effect = TOOL_READS,
	.run = read_multiple_files,
};

static bool add_playable(struct call *call, const char *kind, const struct media *media)
{
	cJSON *block = call_add_block(call, kind);

	return media_add_base64(block, "data", media) &&
	       cJSON_AddStringToObject(block, "mimeType", media->type);
}

static bool add_embedded(struct call *call, const char *path, const struct media *media)
{
	cJSON *resource = cJSON_AddObjectToObject(call_add_block(call, "resource"), "resource");

	return cJSON_AddStringToObject(resource, "uri",
				       uri_from_path(call->config->workspace_root, path).text) &&
	       cJSON_AddStringToObject(resource, "mimeType", media->type ?: MEDIA_TYPE_UNKNOWN) &&
	       media_add_base64(resource, "blob", media);
}

static bool add_media(struct call *call, const char *path, const struct media *media)
{
	if (text_after(media->type ?: "", "image/"))
		return add_playable(call, "image", media);
	if (text_after(media->type ?: "", "audio/"))
		return add_playable(call, "audio", media);
	return add_embedded(call, path, media);
}

static int send_whole(struct call *call, const char *path)
{
	auto_media struct media media = { 0 };

	const int r = media_read(call, path, &media);
	if (r < 0)
		return r;
	return add_media(call, path, &media) ? 0 : -ENOMEM;
}

static int send_part(struct call *call, const char *path, off_t offset)
{
	auto_media struct media media = { 0 };

	const off_t size = media_read_part(call, path, offset, &media);
	if (size < 0)
		return (int)size;
	if (!add_embedded(call, path, &media))
		return -ENOMEM;

	const off_t end = offset + (off_t)media.length;
	if (end >= size)
		return 0;
	return call_add_format(
		call, "[The file has %" PRId64 " bytes. Call again with byteOffset=%" PRId64 ".]",
		size, end);
}

static int read_media_file(struct call *call)
{
	const off_t offset = call_integer(call, "byteOffset", -1);
	char path[PATH_MAX];

	const int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	return offset < 0 ? send_whole(call, path) : send_part(call, path, offset);
}

const struct tool tool_read_media_file = {
	.name = "read_media_file",
	.description =
		"Read an image, a sound or any file in base64; past 5 MiB, in parts by byteOffset.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = read_media_file,
};
