/*
 * Unpacking. libarchive only reads; every file is made here. The folder starts empty and never gets
 * a link, so a relative path without ".." cannot leave it. Sizes are counted as the bytes come,
 * whatever the headers claim.
 */
#include "launcher/package/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "launcher/failure.h"
#include "shared/base/error.h"
#include "shared/base/library.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_PATH_BYTES 1024
#define MAX_FILTERS 2 /* gzip, and the file itself */
#define BLOCK_BYTES (64 * KIB)

/*
 * The signature that `mcpb sign` appends is HEADER, a little-endian length of four bytes, that many
 * bytes, and FOOTER.
 */
#define HEADER "MCPB_SIG_V1"
#define FOOTER "MCPB_SIG_END"
#define FRAME_BYTES (strlen(HEADER) + sizeof(uint32_t) + strlen(FOOTER))
#define MAX_BLOCK_BYTES MIB

static size_t block_length(const char *tail, size_t length)
{
	if (length < FRAME_BYTES ||
	    memcmp(tail + length - strlen(FOOTER), FOOTER, strlen(FOOTER)) != 0)
		return 0;

	for (size_t block = FRAME_BYTES; block <= length; block++) {
		const char *start = tail + length - block;
		uint32_t stated;

		memcpy(&stated, start + strlen(HEADER), sizeof(stated));
		if (le32toh(stated) == block - FRAME_BYTES &&
		    !memcmp(start, HEADER, strlen(HEADER)))
			return block;
	}
	return 0;
}

/*
 * The length of a bundle without the signature that `mcpb sign` appends, which can hide a zip's
 * directory from its reader. The signature is not checked.
 */
static off_t signature_strip(int fd)
{
	auto_free char *tail = malloc(MAX_BLOCK_BYTES);
	struct stat status;

	if (!tail || fstat(fd, &status) < 0)
		return last_error();

	const off_t start = MAX(0, status.st_size - (off_t)MAX_BLOCK_BYTES);
	const ssize_t length = file_read_at(fd, tail, MAX_BLOCK_BYTES, start);

	return length < 0 ? length : status.st_size - (off_t)block_length(tail, (size_t)length);
}

/* clang-format off */
#define FUNCTIONS(each) \
	each(archive_read_new) each(archive_read_free) each(archive_error_string) \
	each(archive_read_support_filter_gzip) each(archive_read_support_format_tar) \
	each(archive_read_support_format_zip_seekable) each(archive_read_set_seek_callback) \
	each(archive_read_open) each(archive_read_next_header) each(archive_read_data) \
	each(archive_entry_pathname) each(archive_entry_filetype) each(archive_entry_hardlink) \
	each(archive_entry_mtime) each(archive_filter_count)
/* clang-format on */

DEFINE_LIBRARY(lib, "libarchive.so.13", FUNCTIONS, NULL);

struct archive_reader {
	const struct unpack_request *job;
	struct archive *archive;
	off_t length;
	off_t position;
	int64_t bytes;
	int64_t files;
	struct error *error;
	char input[BLOCK_BYTES];
	char output[BLOCK_BYTES];
};

static la_ssize_t supply(UNUSED struct archive *archive, void *context, const void **ret_bytes)
{
	struct archive_reader *reader = context;
	const off_t left = MAX(0, reader->length - reader->position);
	const ssize_t length = file_read_at(reader->job->archive_fd, reader->input,
					    MIN(BLOCK_BYTES, (size_t)left), reader->position);
	if (length < 0)
		return ARCHIVE_FATAL;

	reader->position += length;
	*ret_bytes = reader->input;
	return length;
}

static la_int64_t seek(UNUSED struct archive *archive, void *context, la_int64_t offset, int whence)
{
	struct archive_reader *reader = context;
	const off_t bases[] = { [SEEK_CUR] = reader->position, [SEEK_END] = reader->length };

	if (offset < -bases[whence] || offset > reader->length - bases[whence])
		return ARCHIVE_FATAL;
	return reader->position = bases[whence] + offset;
}

static int refuse_damage(const struct archive_reader *reader)
{
	return error_set(reader->error, FAILURE_REFUSED,
			 "it is damaged, or no zip or tar.gz (%.200s)",
			 lib.archive_error_string(reader->archive) ?: "it ends early");
}

static int refuse_entry(const struct archive_reader *reader, const char *name, const char *problem)
{
	return error_set(reader->error, FAILURE_REFUSED, "its entry %.200s %s", name, problem);
}

static int fail_to_make(const struct archive_reader *reader, int code, const char *path)
{
	if (code == -EEXIST || code == -ENOTDIR)
		return refuse_entry(reader, path, "clashes with an earlier one");
	return error_wrap(reader->error, code, "cannot write %.200s in the cache", path);
}

static int tidy_name(const struct archive_reader *reader, const char *name,
		     char ret_path[static PATH_MAX])
{
	char copy[MAX_PATH_BYTES];

	if (strlen(name) >= sizeof(copy))
		return refuse_entry(reader, name, "has a path of over 1023 bytes");
	if (*name == '/')
		return refuse_entry(reader, name, "leads out of the package");

	text_copy(copy, sizeof(copy), name);
	*ret_path = '\0';
	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, ".."))
			return refuse_entry(reader, name, "leads out of the package");
		if (strlen(part) > NAME_MAX)
			return refuse_entry(reader, name, "has a name of over 255 bytes");
		if (*part && !text_equal(part, "."))
			path_push(ret_path, part);
	}
	return 0;
}

static int count_files(struct archive_reader *reader, int count)
{
	reader->files += count;
	if (reader->files <= reader->job->max_files)
		return 0;
	return error_set(reader->error, FAILURE_REFUSED,
			 "it has over %" PRId64 " files; to allow more, raise max_files",
			 reader->job->max_files);
}

/* LISTED is 1 for a folder that has been counted as an entry. */
static int make_folders(struct archive_reader *reader, const char *path, int listed)
{
	const int made = *path ? folder_make_all(reader->job->folder_fd, path, 0755) : 0;

	return made < 0 ? fail_to_make(reader, made, path)
			: count_files(reader, MAX(0, made - listed));
}

static int copy_content(struct archive_reader *reader, int fd, const char *path)
{
	la_ssize_t length;

	while ((length = lib.archive_read_data(reader->archive, reader->output, BLOCK_BYTES)) > 0) {
		reader->bytes += length;
		if (reader->bytes > reader->job->max_bytes)
			return error_set(reader->error, FAILURE_REFUSED,
					 "it unpacks to over %" PRId64
					 " MiB; to allow more, raise max_unpacked_size",
					 reader->job->max_bytes / (int64_t)MIB);

		const int r = file_write_all(fd, reader->output, (size_t)length);
		if (r < 0)
			return fail_to_make(reader, r, path);
	}
	return length < 0 ? refuse_damage(reader) : 0;
}

static int create(const struct archive_reader *reader, const char *path)
{
	return checked(openat(reader->job->folder_fd, path_or_dot(path),
			      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, UNPACKED_FILE_MODE));
}

static int make_file(struct archive_reader *reader, const char *path, time_t modified)
{
	auto_close int fd = create(reader, path);
	char parent[PATH_MAX];
	int r;

	if (fd == -ENOENT) {
		text_copy(parent, sizeof(parent), path);
		path_pop(parent);
		if ((r = make_folders(reader, parent, 0)) < 0)
			return r;
		fd = create(reader, path);
	}
	if (fd < 0)
		return fail_to_make(reader, fd, path);

	/* Python's compiled files hold only while their sources keep their times. */
	r = copy_content(reader, fd, path);
	futimens(fd,
		 (const struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { .tv_sec = modified } });
	return r;
}

static int unpack_entry(struct archive_reader *reader, struct archive_entry *entry)
{
	const char *name = lib.archive_entry_pathname(entry);
	const mode_t type = lib.archive_entry_filetype(entry);
	char path[PATH_MAX];

	if (!name)
		return error_set(reader->error, FAILURE_REFUSED, "it has a name that is not UTF-8");
	if (type == AE_IFLNK || lib.archive_entry_hardlink(entry))
		return refuse_entry(reader, name, "is a link; pack the file itself");
	if (type != AE_IFREG && type != AE_IFDIR)
		return refuse_entry(reader, name, "is a device, pipe or socket");

	int r = tidy_name(reader, name, path);
	if (r < 0)
		return r;
	r = count_files(reader, 1);
	if (r < 0)
		return r;
	return type == AE_IFDIR ? make_folders(reader, path, 1)
				: make_file(reader, path, lib.archive_entry_mtime(entry));
}

static int unpack_all(struct archive_reader *reader)
{
	struct archive_entry *entry;

	/* Anything but ARCHIVE_OK would mean that libarchive runs a gzip program. */
	if (lib.archive_read_support_filter_gzip(reader->archive) != ARCHIVE_OK)
		return error_set(reader->error, -ENOPKG, "this libarchive was built without zlib");
	lib.archive_read_support_format_tar(reader->archive);
	lib.archive_read_support_format_zip_seekable(reader->archive);
	lib.archive_read_set_seek_callback(reader->archive, seek);
	if (lib.archive_read_open(reader->archive, reader, NULL, supply, NULL) != ARCHIVE_OK)
		return refuse_damage(reader);
	/* Layers of gzip would multiply what it reads between two of our checks. */
	if (lib.archive_filter_count(reader->archive) > MAX_FILTERS)
		return error_set(reader->error, FAILURE_REFUSED, "it is compressed twice");

	for (int status;
	     (status = lib.archive_read_next_header(reader->archive, &entry)) != ARCHIVE_EOF;) {
		const int r = status == ARCHIVE_OK || status == ARCHIVE_WARN
				      ? unpack_entry(reader, entry)
				      : refuse_damage(reader);
		if (r < 0)
			return r;
		observer_tell(reader->job->observer, "unpacking", (uint64_t)reader->position,
			      (uint64_t)reader->length);
	}
	return 0;
}

/* libarchive turns names into the locale's encoding, and wardfs sets no locale. */
static int unpack_in_utf8(struct archive_reader *reader)
{
	const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	const locale_t former = uselocale(utf8);
	const int r = unpack_all(reader);

	uselocale(former);
	if (utf8)
		freelocale(utf8);
	return r;
}

int archive_unpack(const struct unpack_request *unpacking, struct error *error)
{
	struct archive_reader reader = { .job = unpacking, .error = error };

	int r = library_load(&lib_library, error);
	if (r < 0)
		return r;

	reader.length = signature_strip(unpacking->archive_fd);
	if (reader.length < 0)
		return error_wrap(error, (int)reader.length, "cannot read it");

	reader.archive = lib.archive_read_new();
	if (!reader.archive)
		return error_wrap(error, -ENOMEM, "cannot read it");

	r = unpack_in_utf8(&reader);
	lib.archive_read_free(reader.archive);
	observer_tell(unpacking->observer, NULL, 0, 0);
	return r;
}

int archive_load_library(struct error *error)
{
	return library_load(&lib_library, error);
}
