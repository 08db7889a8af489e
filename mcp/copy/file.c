#include "mcp/copy/file.h"

#include <fcntl.h>

#include "control/client.h"
#include "mcp/copy/data.h"
#include "mcp/workspace.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* What is being made in the destination's folder. It is removed unless it was finished. */
struct draft {
	int folder_fd;
	struct draft_name name;
	bool exists;
};

static void draft_clear(const struct draft *draft)
{
	if (draft->exists)
		unlinkat(draft->folder_fd, draft->name.text, 0);
	close_scoped(&draft->folder_fd);
}
#define auto_draft scoped(draft_clear)

static int draft_open_folder(const struct call *call, const struct file_copy *copy,
			     struct draft *draft)
{
	draft->folder_fd = file_open_parent(call->root_fd, copy->destination);
	return MIN(draft->folder_fd, 0);
}

static int draft_finish(struct draft *draft, const struct file_copy *copy)
{
	const int r = meter_advance(copy->meter, 0)
			      ?: checked(renameat2(draft->folder_fd, draft->name.text,
						   draft->folder_fd, path_name(copy->destination),
						   copy->replaces ? 0 : RENAME_NOREPLACE));

	draft->exists = r < 0;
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

/* The guard names the draft, and refuses before the work. RET_OLD has no mode if none is there. */
static int draft_announce(const struct call *call, const struct file_copy *copy,
			  struct draft *draft, struct stat *ret_old)
{
	if (!copy->replaces || fstatat(draft->folder_fd, path_name(copy->destination), ret_old,
				       AT_SYMLINK_NOFOLLOW) < 0)
		ret_old->st_mode = 0;

	const struct draft_basis basis = draft_basis_of(ret_old->st_mode ? ret_old : NULL, false);
	const int r = control_draft(call->control, copy->destination, &basis, &draft->name);
	return r == -ESTALE && !ret_old->st_mode ? -EEXIST : r;
}

static int draft_create_file(const struct call *call, const struct file_copy *copy, mode_t mode,
			     struct draft *draft)
{
	struct stat old;

	const int r = draft_announce(call, copy, draft, &old);
	if (r < 0)
		return r;

	const bool inherits = S_ISREG(old.st_mode) && !copy->keeps_metadata;
	mode = (inherits ? old.st_mode : mode) & ACCESSPERMS;
	auto_close int fd = checked(openat(draft->folder_fd, draft->name.text,
					   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
	if (fd < 0)
		return fd;
	draft->exists = true;
	return (inherits || copy->keeps_metadata ? set_mode(fd, mode) : 0) ?: take_fd(&fd);
}

static int write_file(const struct call *call, struct file_copy *copy, int source_fd,
		      const struct stat *source)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source->st_mtim };
	auto_draft struct draft draft = { .folder_fd = -EBADF };

	auto_close int fd = draft_open_folder(call, copy, &draft)
				    ?: draft_create_file(call, copy, source->st_mode, &draft);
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
	struct stat source;

	/* It may have become a FIFO since the caller looked. */
	auto_close const int fd =
		file_open_beneath(call->root_fd, copy->source, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	const int r = checked(fstat(fd, &source)) ?: workspace_require_regular(&source);
	if (r < 0)
		return r;

	copy->culprit = copy->destination;
	return write_file(call, copy, fd, &source);
}

static int copy_link(const struct call *call, struct file_copy *copy)
{
	auto_draft struct draft draft = { .folder_fd = -EBADF };
	char text[PATH_MAX];
	struct stat source;
	struct stat old;

	int r = file_stat_beneath(call->root_fd, copy->source, &source)
			?: workspace_link_text(call, copy->source, text);
	if (r < 0)
		return r;

	/* A new link is whole at once, and needs no draft. */
	const char *name = copy->replaces ? draft.name.text : path_name(copy->destination);
	copy->culprit = copy->destination;
	r = draft_open_folder(call, copy, &draft);
	if (r == 0 && copy->replaces)
		r = draft_announce(call, copy, &draft, &old);
	r = r ?: checked(symlinkat(text, draft.folder_fd, name));
	if (r < 0)
		return r;
	draft.exists = copy->replaces;

	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, source.st_mtim };
	if (copy->keeps_metadata &&
	    utimensat(draft.folder_fd, name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	return draft.exists ? draft_finish(&draft, copy) : 0;
}

int file_copy_run(const struct call *call, struct file_copy *copy)
{
	copy->size = 0;
	copy->culprit = copy->source;
	return S_ISLNK(copy->type) ? copy_link(call, copy) : copy_regular(call, copy);
}
