#include "cli/check/work.h"

#include <stdatomic.h>

#include "shared/base/thread.h"
#include "shared/fs/file.h"

struct shift {
	const struct work *work;
	struct check_host *host;
	atomic_size_t next;
	atomic_size_t done;
};

/* What is too large to check is no loss if it is an image, say. */
static int refuse_large(int fd, const char *path)
{
	auto_source struct source_file head = { 0 };
	char bytes[4 * KIB];
	struct error ignored;

	const ssize_t length = file_read_at(fd, bytes, sizeof(bytes), 0);
	if (length < 0)
		return (int)length;
	return source_open(path, bytes, (size_t)length, &head, &ignored) == -EILSEQ &&
			       head.language == LANGUAGE_TEXT
		       ? -EILSEQ
		       : -EFBIG;
}

static int check_file(const struct shift *shift, struct checked_file *file)
{
	auto_free char *bytes = NULL;
	struct error error;
	struct stat status;

	auto_close const int fd = access_open_file(shift->work->access, file->path, &status);

	if (fd < 0)
		return fd;
	if (status.st_size > (off_t)SOURCE_MAX_BYTES)
		return refuse_large(fd, file->path);

	const ssize_t length = file_read_all(fd, SOURCE_MAX_BYTES, &bytes);
	if (length < 0)
		return (int)length;

	const struct check_request request = {
		.path = file->path, .bytes = bytes, .length = (size_t)length, .host = shift->host
	};
	return checks_run(shift->work->checks, &request, &file->result, &error);
}

static void *take_files(void *context)
{
	struct shift *shift = context;
	const struct checked_files *files = shift->work->files;

	for (size_t i; (i = shift->next++) < files->count;) {
		struct checked_file *file = &files->items[i];

		if (file->state == FILE_WAITING || (shift->host && file->state == FILE_CHECKED)) {
			check_result_clear(&file->result);
			file->failure = check_file(shift, file);
			file->state = file->failure < 0 ? FILE_UNREADABLE : FILE_CHECKED;
			if (file->failure == -EILSEQ)
				file->state = FILE_BINARY;
		}
		progress_set(shift->work->progress, ++shift->done, files->count);
	}
	return NULL;
}

void work_check(const struct work *work, struct check_host *host)
{
	struct shift shift = { .work = work, .host = host };

	thread_share(work->files->count, take_files, &shift);
}
