#include "mcp/files/writing/hold.h"

#include <fcntl.h>
#include <sys/file.h>

#include "control/client.h"
#include "mcp/files/writing/paths.h"
#include "mcp/files/writing/turn.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"

#define PATIENCE_SECONDS 30
#define MIN_PAUSE_NS NS_PER_MS
#define MAX_PAUSE_NS (100 * NS_PER_MS)

struct hold {
	struct call *call;
	enum hold_purpose purpose;
	int64_t started_ns;
	struct held_file file;
};

/* A blocking flock could be neither cancelled nor timed, so every wait is a series of these. */
static int pause_a_while(const struct hold *hold)
{
	const int64_t waited_ns = clock_monotonic_ns() - hold->started_ns;
	const struct timespec pause =
		timespec_from_ns(MIN(MAX(waited_ns / 16, MIN_PAUSE_NS), MAX_PAUSE_NS));

	if (hold->call->cancelled)
		return -ECANCELED;
	if (waited_ns > PATIENCE_SECONDS * NS_PER_SECOND)
		return call_fail(hold->call, "FILE_BUSY", "try again when that program is done",
				 "%.300s: another program has been locking or changing it for %d "
				 "seconds",
				 hold->file.path, PATIENCE_SECONDS);
	nanosleep(&pause, NULL);
	return 0;
}

/* A rename asks only for the folder's permission, so the file's own is checked here. */
static int check_writable(int fd)
{
	struct stat status;

	const int r = checked(fstat(fd, &status)) ?: workspace_require_regular(&status);
	if (r < 0)
		return r;
	if (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
		return -EACCES;
	return checked(access(file_path_of(fd).text, W_OK));
}

static int open_as(const struct hold *hold, int flags)
{
	return file_open_beneath(hold->call->root_fd, hold->file.path,
				 flags | O_NONBLOCK | O_NOCTTY);
}

static int open_file(const struct hold *hold)
{
	auto_close const int probe =
		file_open_beneath(hold->call->root_fd, hold->file.path, O_PATH);

	const int r = probe < 0 ? probe : check_writable(probe);
	if (r < 0)
		return r;
	if (hold->purpose == HOLD_TO_APPEND)
		return open_as(hold, O_WRONLY | O_APPEND);

	/* Reading is preferred: a running program cannot be opened for writing. */
	const int fd = open_as(hold, O_RDONLY);
	return fd == -EACCES && hold->purpose == HOLD_TO_OVERWRITE ? open_as(hold, O_WRONLY) : fd;
}

/* Any other failure means a filesystem without locks, where the guard's comparison has to do. */
static int lock(const struct hold *hold)
{
	int r = 0;

	while (r == 0 && flock(hold->file.fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		r = pause_a_while(hold);
	return r;
}

/*
 * The status comes before the lock, whose taking drops stale pages: so what is then read is no
 * older than the status. It is asked of the guard, past the kernel's cache.
 */
static int observe_and_lock(struct hold *hold)
{
	struct held_file *file = &hold->file;
	struct statx refreshed;

	if (statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS,
		  &refreshed) < 0 ||
	    fstat(file->fd, &file->status) < 0)
		return last_error();
	return workspace_require_regular(&file->status) ?: lock(hold);
}

static int attempt(struct hold *hold, held_work *work, void *context)
{
	struct held_file *file = &hold->file;

	auto_close const int fd = file->fd = open_file(hold);
	if (fd < 0 && fd != -ENOENT)
		return fd;

	int r = fd < 0 ? 0 : observe_and_lock(hold);
	if (r < 0)
		return r;

	const struct draft_basis basis =
		draft_basis_of(fd < 0 ? NULL : &file->status, hold->purpose == HOLD_TO_REVISE);
	r = control_draft(hold->call->control, file->path, &basis, &file->draft)
		    ?: work(hold->call, file, context);

	/* Closing would let go only when the kernel gets round to telling the guard. */
	if (fd >= 0)
		flock(fd, LOCK_UN);
	return r;
}

static int persist(struct hold *hold, held_work *work, void *context)
{
	scoped(turn_end) struct turn turn = { .path = hold->file.path };

	int r = turn_await(&turn, &hold->call->cancelled);
	hold->started_ns = clock_monotonic_ns();
	while (r == 0) {
		r = attempt(hold, work, context);
		if (r != -ESTALE)
			break;
		r = pause_a_while(hold);
	}
	return r;
}

int hold_file(struct call *call, const char *path, enum hold_purpose purpose, held_work *work,
	      void *context)
{
	struct hold hold = { .call = call, .purpose = purpose };
	struct denial denial;

	int r = workspace_resolve(call, path, hold.file.path);
	if (r == -ENOENT)
		return paths_fail_no_parent(call, hold.file.path);
	if (r < 0)
		return call_fail_errno(call, r, path);

	/* Asked first, so that a refused write leaves the disk alone, and names the right file. */
	r = control_check(call->control, hold.file.path, true, &denial);
	if (r > 0)
		return call_deny(call, &denial, hold.file.path);
	if (r == 0)
		r = persist(&hold, work, context);
	return r < 0 && !*call->failure.code ? call_fail_errno(call, r, path) : r;
}
