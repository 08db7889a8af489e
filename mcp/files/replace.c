#include "mcp/files/replace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/xattr.h>

#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/control/client.h"

#define CHUNK_BYTES MIB
#define REMOVE_ATTEMPTS 40
#define REMOVE_PAUSE_NS (50 * NS_PER_MS)

struct replacement {
	char path[PATH_MAX]; /* with no link in it */
	int folder_fd;
	int old_fd; /* O_PATH; negative when the file is new */
	struct stat old;
	char draft_name[40]; /* empty unless a file has this name */
	int draft_fd;
};

/* A rate limit that refused the write refuses its clean-up too, until it has refilled. */
static void draft_remove(const struct replacement *replacement)
{
	const struct timespec pause = timespec_from_ns(REMOVE_PAUSE_NS);

	for (int attempt = 0; attempt < REMOVE_ATTEMPTS; attempt++) {
		if (unlinkat(replacement->folder_fd, replacement->draft_name, 0) == 0 ||
		    errno != EAGAIN)
			return;
		nanosleep(&pause, NULL);
	}
}

static void replacement_clear(struct replacement *replacement)
{
	close_scoped(&replacement->draft_fd);
	if (*replacement->draft_name)
		draft_remove(replacement);
	close_scoped(&replacement->old_fd);
	close_scoped(&replacement->folder_fd);
}

/* A rename asks only for the folder's permission, so the file's own is checked here. */
static int open_old(const struct call *call, struct replacement *replacement)
{
	replacement->old_fd = file_open_beneath(call->root_fd, replacement->path, O_PATH);
	if (replacement->old_fd < 0)
		return replacement->old_fd == -ENOENT ? 0 : replacement->old_fd;
	if (fstat(replacement->old_fd, &replacement->old) < 0)
		return last_error();

	const int r = workspace_require_regular(&replacement->old);
	if (r < 0)
		return r;
	if (!(replacement->old.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
		return -EACCES;
	return checked(access(file_path_of(replacement->old_fd).text, W_OK));
}

static int draft_create(const struct call *call, struct replacement *replacement)
{
	char folder[PATH_MAX];
	char name[sizeof(replacement->draft_name)];
	uint64_t random;

	text_copy(folder, sizeof(folder), replacement->path);
	path_pop(folder);
	replacement->folder_fd = file_open_beneath(call->root_fd, folder, O_PATH | O_DIRECTORY);
	if (replacement->folder_fd < 0)
		return replacement->folder_fd;

	/* A name that no rule is likely to match: not the file's own, no dot-file, no *.tmp. */
	if (getrandom(&random, sizeof(random), 0) < 0)
		return last_error();
	snprintf(name, sizeof(name), "wardfs-%016" PRIx64 ".draft", random);

	replacement->draft_fd = checked(openat(replacement->folder_fd, name,
					       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					       replacement->old_fd < 0 ? 0666 : 0600));
	if (replacement->draft_fd < 0)
		return replacement->draft_fd;
	text_copy(replacement->draft_name, sizeof(replacement->draft_name), name);
	return 0;
}

static int draft_fill(struct call *call, int fd, const char *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		const size_t count = MIN(length - done, CHUNK_BYTES);

		int r = file_write_all(fd, bytes + done, count);
		if (r < 0)
			return r;

		done += count;
		r = call_progress(call, (int64_t)done, (int64_t)length);
		if (r < 0)
			return r;
	}
	return 0;
}

static int copy_xattrs(int from_fd, int to_fd)
{
	const struct fd_path from = file_path_of(from_fd);
	char names[XATTR_LIST_MAX];
	char value[XATTR_SIZE_MAX];

	const ssize_t length = listxattr(from.text, names, sizeof(names));
	if (length < 0)
		return errno == EOPNOTSUPP ? 0 : last_error();

	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		/* The system sets these itself, and they may vouch for the old content. */
		if (text_after(name, "security."))
			continue;

		const ssize_t size = getxattr(from.text, name, value, sizeof(value));
		if (size < 0 || fsetxattr(to_fd, name, value, (size_t)size, 0) < 0)
			return last_error();
	}
	return 0;
}

static int copy_owner(const struct stat *old, int fd)
{
	struct stat draft;

	if (fstat(fd, &draft) < 0)
		return last_error();
	if (draft.st_uid == old->st_uid && draft.st_gid == old->st_gid)
		return 0;

	/* Only root can give a file away; others may still be able to keep its group. */
	if (fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0)
		return 0;
	return errno == EPERM || errno == EINVAL ? 0 : last_error();
}

/* Readies the draft to take an old file's place. As after any write, set-id bits are gone. */
static int draft_succeed(const struct replacement *replacement)
{
	int r = copy_xattrs(replacement->old_fd, replacement->draft_fd);
	if (r < 0)
		return r;

	r = copy_owner(&replacement->old, replacement->draft_fd);
	if (r < 0)
		return r;
	if (fchmod(replacement->draft_fd, replacement->old.st_mode & ACCESSPERMS) < 0)
		return last_error();

	/* Otherwise a power cut could keep the rename, and lose both contents. */
	return checked(fsync(replacement->draft_fd));
}

static int draft_commit(struct replacement *replacement)
{
	if (close(take_fd(&replacement->draft_fd)) < 0 ||
	    renameat(replacement->folder_fd, replacement->draft_name, replacement->folder_fd,
		     path_name(replacement->path)) < 0)
		return last_error();

	*replacement->draft_name = '\0';
	return 0;
}

static int replace(struct call *call, struct replacement *replacement, const char *bytes,
		   size_t length)
{
	int r = open_old(call, replacement);
	if (r < 0)
		return r;

	r = draft_create(call, replacement);
	if (r < 0)
		return r;

	r = draft_fill(call, replacement->draft_fd, bytes, length);
	if (r < 0)
		return r;

	r = replacement->old_fd < 0 ? 0 : draft_succeed(replacement);
	if (r < 0)
		return r;
	return call->cancelled ? -ECANCELED : draft_commit(replacement);
}

int replace_file(struct call *call, const char *path, const char *bytes, size_t length)
{
	scoped(replacement_clear) struct replacement replacement = {
		.folder_fd = -EBADF,
		.old_fd = -EBADF,
		.draft_fd = -EBADF,
	};
	struct denial denial;

	int r = workspace_resolve(call, path, replacement.path);
	if (r == -ENOENT)
		return call_fail(call, "DIRECTORY_NOT_FOUND",
				 "create the directory first, or correct the path",
				 "Parent directory does not exist: %s", replacement.path);
	if (r < 0)
		return call_fail_errno(call, r, path);

	/* Asked first, so that a refused write leaves the disk alone, and names the right file. */
	r = control_check(call->control, replacement.path, true, &denial);
	if (r > 0)
		return call_deny(call, &denial, replacement.path);
	if (r == 0)
		r = replace(call, &replacement, bytes, length);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}
