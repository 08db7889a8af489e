#include "mcp/copy/file.h"

#include <fcntl.h>

#include "mcp/copy/data.h"
#include "mcp/workspace.h"
#include "shared/base/draft.h"
#include "shared/base/file.h"
#include "shared/base/path.h"

/* What is being made in the destination's folder. It is removed unless it was finished. */
struct draft {
	int folder_fd;
	const char *name;
	bool is_unfinished;
};

static void draft_clear(const struct draft *draft)
{
	if (draft->is_unfinished)
		unlinkat(draft->folder_fd, draft->name, 0);
	close_scoped(&draft->folder_fd);
}
#define auto_draft scoped(draft_clear)

static int draft_open_folder(const struct call *call, const struct file_copy *copy,
			     struct draft *draft)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), copy->destination);
	path_pop(folder);
	draft->folder_fd = file_open_beneath(call->root_fd, folder, O_PATH | O_DIRECTORY);
	return MIN(draft->folder_fd, 0);
}

static int draft_finish(struct draft *draft, const struct file_copy *copy)
{
	const char *name = path_name(copy->destination);
	const int fd = draft->folder_fd;
	int r = meter_advance(copy->meter, 0);

	if (r == 0 && !text_equal(draft->name, name))
		r = checked(renameat2(fd, draft->name, fd, name,
				      copy->replaces ? 0 : RENAME_NOREPLACE));
	draft->is_unfinished = r < 0;
	return r;
}

static int set_mode(int fd, mode_t mode)
{
	struct stat status;

	/* Mostly it is right already, and looking is answered from the kernel's cache. */
	if (fstat(fd, &status) < 0)
		return last_error();
	return (status.st_mode & ALLPERMS) == mode ? 0 : checked(fchmod(fd, mode));
}

static int draft_create_file(struct draft *draft, const struct file_copy *copy, mode_t mode)
{
	bool is_exact = copy->keeps_metadata;
	struct stat old;

	if (!is_exact && copy->replaces &&
	    fstatat(draft->folder_fd, path_name(copy->destination), &old, AT_SYMLINK_NOFOLLOW) ==
		    0 &&
	    S_ISREG(old.st_mode)) {
		mode = old.st_mode & ACCESSPERMS;
		is_exact = true;
	}

	auto_close int fd = checked(openat(draft->folder_fd, draft->name,
					   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
	if (fd < 0)
		return fd;
	draft->is_unfinished = true;
	return (is_exact ? set_mode(fd, mode) : 0) ?: take_fd(&fd);
}

static int write_file_as(const struct call *call, struct file_copy *copy, int source_fd,
			 const struct stat *source, const char *name)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source->st_mtim };
	auto_draft struct draft draft = { .folder_fd = -EBADF, .name = name };

	auto_close int fd =
		draft_open_folder(call, copy, &draft)
			?: draft_create_file(&draft, copy, source->st_mode & ACCESSPERMS);
	if (fd < 0)
		return fd;

	copy->size = data_copy(source_fd, source, fd, copy->meter);
	if (copy->size < 0)
		return (int)copy->size;
	if ((copy->keeps_metadata && futimens(fd, times) < 0) || close(take_fd(&fd)) < 0)
		return last_error();
	return draft_finish(&draft, copy);
}

static int copy_regular(const struct call *call, struct file_copy *copy)
{
	const struct draft_name name = draft_name_new();
	struct stat source;

	/* It may have become a FIFO since the caller looked. */
	auto_close const int fd =
		file_open_beneath(call->root_fd, copy->source, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	int r = checked(fstat(fd, &source)) ?: workspace_require_regular(&source);
	if (r < 0)
		return r;

	copy->culprit = copy->destination;
	r = write_file_as(call, copy, fd, &source, name.text);
	if (r != -EFBIG || copy->replaces)
		return r;

	/* largeFilePaths may admit the file by its own name, which a draft does not have. */
	call_explain(call, r);
	return write_file_as(call, copy, fd, &source, path_name(copy->destination));
}

static int read_link(const struct call *call, const char *path, struct stat *ret_status,
		     char ret_text[static PATH_MAX])
{
	char text[PATH_MAX];

	auto_close const int fd = file_open_beneath(call->root_fd, path, O_PATH | O_NOFOLLOW);
	if (fd < 0)
		return fd;

	const int r = checked(fstat(fd, ret_status)) ?: file_read_link(fd, "", text);
	if (r < 0)
		return r;
	if (*text == '/' || (off_t)strlen(text) == ret_status->st_size)
		return path_join(ret_text, text, "");

	/*
	 * The view spells an absolute link into the workspace as a relative one, as the size
	 * betrays. At another depth that would lead elsewhere.
	 */
	const char *target = text;
	while (path_below(target, ".."))
		target = path_below(target, "..");
	return path_join(ret_text, call->config->workspace_root,
			 text_equal(target, ".") ? "" : target);
}

int file_copy_link_text(const struct call *call, const char *path, char ret_text[static PATH_MAX])
{
	struct stat status;

	return read_link(call, path, &status, ret_text);
}

static int copy_link(const struct call *call, struct file_copy *copy)
{
	const struct draft_name name = draft_name_new();
	char text[PATH_MAX];
	struct stat source;

	/* A new link is whole at once. */
	auto_draft struct draft draft = {
		.folder_fd = -EBADF,
		.name = copy->replaces ? name.text : path_name(copy->destination),
	};

	int r = read_link(call, copy->source, &source, text);
	if (r < 0)
		return r;

	copy->culprit = copy->destination;
	r = draft_open_folder(call, copy, &draft)
		    ?: checked(symlinkat(text, draft.folder_fd, draft.name));
	if (r < 0)
		return r;
	draft.is_unfinished = true;

	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source.st_mtim };
	if (copy->keeps_metadata &&
	    utimensat(draft.folder_fd, draft.name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	return draft_finish(&draft, copy);
}

int file_copy_run(const struct call *call, struct file_copy *copy)
{
	copy->size = 0;
	copy->culprit = copy->source;
	return S_ISLNK(copy->type) ? copy_link(call, copy) : copy_regular(call, copy);
}
