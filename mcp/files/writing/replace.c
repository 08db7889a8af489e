#include "mcp/files/writing/replace.h"

#include <fcntl.h>

#include "mcp/files/writing/expected.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/xattrs.h"
#include "shared/text/text.h"

#define CHUNK_BYTES MIB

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
static int draft_succeed(const struct held_file *old, int fd)
{
	int r = xattrs_hand_over(file_path_of(old->fd).text, fd);
	if (r < 0)
		return r;

	r = copy_owner(&old->status, fd);
	if (r < 0)
		return r;
	if (fchmod(fd, old->status.st_mode & ACCESSPERMS) < 0)
		return last_error();

	/* Otherwise a power cut could keep the rename, and lose both contents. */
	return checked(fsync(fd));
}

static int draft_write(struct call *call, const struct held_file *file, int folder_fd,
		       const char *bytes, size_t length)
{
	auto_close int fd =
		checked(openat(folder_fd, file->draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			       held_file_exists(file) ? 0600 : 0666));

	int r = fd < 0 ? fd : draft_fill(call, fd, bytes, length);
	if (r == 0 && held_file_exists(file))
		r = draft_succeed(file, fd);
	return r ?: checked(close(take_fd(&fd)));
}

static int draft_commit(const struct held_file *file, int folder_fd)
{
	const char *name = path_name(file->path);

	/* A missing file has no lock, so the kernel has to say who was first. NFS cannot. */
	if (!held_file_exists(file)) {
		const int r = checked(
			renameat2(folder_fd, file->draft.text, folder_fd, name, RENAME_NOREPLACE));

		if (r != -EINVAL)
			return r == -EEXIST ? -ESTALE : r;
	}
	return checked(renameat(folder_fd, file->draft.text, folder_fd, name));
}

int replace_held_file(struct call *call, const struct held_file *file, const char *bytes,
		      size_t length)
{
	auto_close const int folder_fd = file_open_parent(call->root_fd, file->path);
	if (folder_fd < 0)
		return folder_fd;

	int r = draft_write(call, file, folder_fd, bytes, length);
	if (r == 0)
		r = call->cancelled ? -ECANCELED : draft_commit(file, folder_fd);

	/* Should a rate limit refuse this too, the guard does it when the call ends. */
	if (r < 0)
		unlinkat(folder_fd, file->draft.text, 0);
	return r;
}

struct replacement {
	const char *bytes;
	size_t length;
	const char *expected;
	struct former *former;
};

static int check_and_replace(struct call *call, const struct held_file *file, void *context)
{
	const struct replacement *replacement = context;

	if (replacement->former)
		on_write_remember(call, file->fd, replacement->former);
	return expected_check_file(call, file->path, replacement->expected)
		       ?: replace_held_file(call, file, replacement->bytes, replacement->length);
}

int replace_file(struct call *call, const char *path, const char *bytes, size_t length,
		 const char *expected_checksum, struct former *former)
{
	return hold_file(call, path, expected_checksum ? HOLD_TO_REVISE : HOLD_TO_OVERWRITE,
			 check_and_replace,
			 &(struct replacement){ bytes, length, expected_checksum, former });
}
