/* The list of files under check, the threads that check them, and the totals. */
#include "checks/workspace/files.h"

#include <stdatomic.h>

#include "shared/base/array.h"
#include "shared/base/thread.h"
#include "shared/fs/file.h"

int checked_files_add(struct checked_files *files, const char *path, struct checked_file file)
{
	if (!ARRAY_MAKE_ROOM(files->items, files->count))
		return -ENOMEM;
	file.path = strdup(path);
	if (!file.path)
		return -ENOMEM;
	files->items[files->count++] = file;
	return 0;
}

void checked_files_release(struct checked_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		free(files->items[i].path);
		free(files->items[i].fix_failure);
		check_result_clear(&files->items[i].result);
	}
	free(files->items);
}

static const char *why_left_out(const struct checked_file *file)
{
	if (file->state == FILE_UNREADABLE)
		return file->failure == -EFBIG ? "it is larger than 8 MiB"
					       : strerrordesc_np(-file->failure);
	if (file->state == FILE_BLOCKED && file->is_named)
		return "policy keeps it from being read; wardfs explain says why";
	return file->fix_failure;
}

int checked_files_each_omission(const struct checked_files *files,
				int (*visit)(const struct check_omission *omission, void *context),
				void *context)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < files->count; i++) {
		const struct checked_file *file = &files->items[i];
		const char *reason = why_left_out(file);

		if (reason)
			r = visit(&(struct check_omission){ .file = file, .reason = reason },
				  context);
		for (size_t n = 0; r == 0 && n < file->result.not_run_count; n++) {
			const struct not_run *part = &file->result.not_run[n];

			r = visit(&(struct check_omission){ file, part->checker, part->program,
							    part->reason },
				  context);
		}
	}
	return r;
}

struct check_totals checked_files_total(const struct checked_files *files)
{
	struct check_totals totals = { 0 };

	for (size_t i = 0; i < files->count; i++) {
		const struct checked_file *file = &files->items[i];
		const struct findings *findings = &file->result.findings;

		totals.checked += file->state == FILE_CHECKED;
		totals.blocked += file->state == FILE_BLOCKED;
		totals.ignored += file->state == FILE_IGNORED;
		totals.omissions += file->result.not_run_count + (why_left_out(file) != NULL);
		totals.fixed += file->fixed_count;
		for (size_t n = 0; n < findings->count; n++) {
			totals.of_severity[findings->items[n].severity]++;
			totals.fixable += findings->items[n].replacement != NULL;
		}
	}
	return totals;
}

struct check_pass {
	const struct check_work *work;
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

static int check_file(const struct check_pass *pass, struct checked_file *file)
{
	auto_free char *bytes = NULL;
	struct error error;
	struct stat status;

	auto_close const int fd = check_access_open_file(pass->work->access, file->path, &status);

	if (fd < 0)
		return fd;
	if (status.st_size > (off_t)SOURCE_MAX_BYTES)
		return refuse_large(fd, file->path);

	const ssize_t length = file_read_all(fd, SOURCE_MAX_BYTES, &bytes);
	if (length < 0)
		return (int)length;

	const struct check_request request = {
		.path = file->path, .bytes = bytes, .length = (size_t)length, .host = pass->host
	};
	return checks_run(pass->work->checks, &request, &file->result, &error);
}

static void *check_next_files(void *context)
{
	struct check_pass *pass = context;
	const struct checked_files *files = pass->work->files;

	for (size_t i; (i = pass->next++) < files->count;) {
		struct checked_file *file = &files->items[i];

		if (file->state == FILE_WAITING || (pass->host && file->state == FILE_CHECKED)) {
			check_result_clear(&file->result);
			file->failure = check_file(pass, file);
			file->state = file->failure < 0 ? FILE_UNREADABLE : FILE_CHECKED;
			if (file->failure == -EILSEQ)
				file->state = FILE_BINARY;
		}
		progress_set(pass->work->progress, ++pass->done, files->count);
	}
	return NULL;
}

void check_files(const struct check_work *work, struct check_host *host)
{
	struct check_pass pass = { .work = work, .host = host };

	thread_share(work->files->count, check_next_files, &pass);
}
