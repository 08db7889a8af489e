/* Locks a file against other writers, and replaces its content through a draft. */
#include "mcp/tools/replace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "checks/checks.h"
#include "control/client.h"
#include "mcp/tools/checksum.h"
#include "mcp/tools/workspace.h"
#include "shared/base/clock.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define CANCEL_CHECK_NS (50 * NS_PER_MS)

static pthread_mutex_t waiters_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t waiters_changed = PTHREAD_COND_INITIALIZER;

/* At most one for each worker. Guarded by lock. */
static TAILQ_HEAD(, path_lock) waiters = TAILQ_HEAD_INITIALIZER(waiters);

static bool is_first_waiter(const struct path_lock *path_lock)
{
	const struct path_lock *first = TAILQ_FIRST(&waiters);

	while (!text_equal(first->path, path_lock->path))
		first = TAILQ_NEXT(first, link);
	return first == path_lock;
}

int path_lock_acquire(struct path_lock *path_lock, const atomic_bool *cancelled)
{
	HOLD(&waiters_lock);

	TAILQ_INSERT_TAIL(&waiters, path_lock, link);
	while (!is_first_waiter(path_lock) && !*cancelled) {
		const struct timespec until =
			timespec_from_ns(clock_monotonic_ns() + CANCEL_CHECK_NS);

		pthread_cond_clockwait(&waiters_changed, &waiters_lock, CLOCK_MONOTONIC, &until);
	}
	return *cancelled ? -ECANCELED : 0;
}

void path_lock_release(struct path_lock *path_lock)
{
	HOLD(&waiters_lock);

	TAILQ_REMOVE(&waiters, path_lock, link);
	pthread_cond_broadcast(&waiters_changed);
}

#define HOLD_TIMEOUT_SECONDS 30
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
	if (waited_ns > HOLD_TIMEOUT_SECONDS * NS_PER_SECOND)
		return call_fail(hold->call, "FILE_BUSY", "try again when that program is done",
				 "%.300s: another program has been locking or changing it for %d "
				 "seconds",
				 hold->file.path, HOLD_TIMEOUT_SECONDS);
	nanosleep(&pause, NULL);
	return 0;
}

/* A rename asks only for the folder's permission, so the file's own is checked here. */
static int check_writable(int fd)
{
	struct stat status;

	const int r = workspace_stat_regular(fd, &status);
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
static int lock_file(const struct hold *hold)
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
	const int r = workspace_require_regular(&file->status);
	if (r < 0)
		return r;
	return lock_file(hold);
}

static int hold_once(struct hold *hold, held_work *work, void *context)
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
	r = control_draft(hold->call->control, file->path, &basis, &file->draft);
	if (r == 0)
		r = work(hold->call, file, context);

	/* Closing would let go only when the kernel gets round to telling the guard. */
	if (fd >= 0)
		flock(fd, LOCK_UN);
	return r;
}

static int hold_and_retry(struct hold *hold, held_work *work, void *context)
{
	struct path_lock path_lock = { .path = hold->file.path };

	int r = path_lock_acquire(&path_lock, &hold->call->cancelled);
	hold->started_ns = clock_monotonic_ns();
	while (r == 0) {
		r = hold_once(hold, work, context);
		if (r != -ESTALE)
			break;
		r = pause_a_while(hold);
	}
	path_lock_release(&path_lock);
	return r;
}

int hold_file(struct call *call, const char *path, enum hold_purpose purpose, held_work *work,
	      void *context)
{
	struct hold hold = { .call = call, .purpose = purpose };
	struct denial denial;

	int r = workspace_resolve(call, path, hold.file.path);
	if (r == -ENOENT)
		return workspace_fail_no_parent(call, hold.file.path);
	if (r < 0)
		return call_fail_errno(call, r, path);

	/* Asked first, so that a refused write leaves the disk alone, and names the right file. */
	r = control_check(call->control, hold.file.path, true, &denial);
	if (r > 0)
		return call_deny(call, &denial, hold.file.path);
	if (r == 0)
		r = hold_and_retry(&hold, work, context);
	return r < 0 && !*call->failure.code ? call_fail_errno(call, r, path) : r;
}

#define MIN_DIGITS 8
#define MAX_DIGITS (2 * SHA256_DIGEST_LENGTH)

static int check_checksum_form(struct call *call, const char *expected)
{
	const size_t digits = strspn(expected, TEXT_HEX);

	if (!expected[digits] && digits >= MIN_DIGITS && digits <= (size_t)MAX_DIGITS)
		return 0;
	return call_fail(call, "VALIDATION_ERROR", "take it from fs_compute_checksum",
			 "\"" EXPECTED_ARGUMENT "\" must be a SHA-256 in hexadecimal, or at least "
			 "its first %d digits",
			 MIN_DIGITS);
}

static int compare_checksums(struct call *call, const char *path, const char *actual,
			     const char *expected)
{
	if (strncasecmp(actual, expected, strlen(expected)) == 0)
		return 0;
	return call_fail(call, "CHECKSUM_MISMATCH",
			 "the file has changed: read it again, and redo your change on that",
			 "%.300s: its SHA-256 is now %s", path, actual);
}

int expected_check_bytes(struct call *call, const char *path, const char *bytes, size_t length,
			 const char *expected)
{
	char actual[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	sha256_hex(bytes, length, actual);
	const int r = check_checksum_form(call, expected);
	if (r < 0)
		return r;
	return compare_checksums(call, path, actual, expected);
}

static int expected_check_file(struct call *call, const char *path, const char *expected)
{
	char actual[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	int r = check_checksum_form(call, expected);
	if (r < 0)
		return r;
	r = checksum_file(call, path, "sha256", NULL, actual);
	if (r < 0)
		return r;
	return compare_checksums(call, path, actual, expected);
}

int expected_report(struct call *call, const char *bytes, size_t length, const char *expected)
{
	char checksum[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	sha256_hex(bytes, length, checksum);
	return call_add_format(call, "[" EXPECTED_ARGUMENT " is now %s]", checksum);
}

#define MAX_SHOWN 10

void old_content_release(struct old_content *old)
{
	free(old->bytes);
	*old = (struct old_content){ 0 };
}

void on_write_remember(const struct call *call, int fd, struct old_content *old)
{
	struct stat status;

	old_content_release(old);
	if (!call->config->check_on_write || fstat(fd, &status) < 0 ||
	    status.st_size > (off_t)SOURCE_MAX_BYTES)
		return;

	old->bytes = calloc((size_t)status.st_size + 1, 1);
	if (!old->bytes)
		return;

	const ssize_t length = file_read_at(fd, old->bytes, (size_t)status.st_size, 0);

	old->length = (size_t)MAX(length, 0);
}

static void print_findings(FILE *out, const struct check_result *result)
{
	const struct findings *findings = &result->findings;
	const size_t shown = MIN(findings->count, MAX_SHOWN);

	fprintf(out, "[New findings: %zu", findings->count);
	if (shown < findings->count)
		fprintf(out, ", of which these come first");
	fputc(']', out);

	for (const struct finding *each = findings->items; each < findings->items + shown; each++)
		fprintf(out, "\nline %" PRIu32 ": %s %s: %s", each->start.line,
			severity_names[each->severity], each->rule, each->message);
}

static int add_findings(struct call *call, const struct check_result *result)
{
	auto_free char *text = NULL;
	size_t size;

	FILE *out = open_memstream(&text, &size);
	if (!out)
		return -ENOMEM;

	print_findings(out, result);
	return fclose(out) == 0 ? call_add_text(call, text) : -ENOMEM;
}

int on_write_report(struct call *call, const char *path, const struct old_content *old,
		    const char *bytes, size_t length)
{
	const struct check_request request = { path, bytes, length, NULL };
	const struct bytes before = { old->bytes, old->length };
	auto_check_result struct check_result result = { 0 };
	struct error error;

	if (!call->config->check_on_write)
		return 0;

	int r = checks_run_for_new_findings(call->checks, &request, &before, &result, &error);
	if (r < 0)
		return r == -EILSEQ ? 0 : call_add_format(call, "[Not checked: %s]", error.message);

	if (result.findings.count > 0)
		r = add_findings(call, &result);
	for (size_t i = 0; r == 0 && i < result.not_run_count; i++)
		r = call_add_format(call, "[Not checked by %s: %s]", result.not_run[i].checker,
				    result.not_run[i].reason);
	return r;
}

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
static int draft_inherit(const struct held_file *old, int fd)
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
		r = draft_inherit(file, fd);
	if (r < 0)
		return r;
	return checked(close(take_fd(&fd)));
}

int replace_rename_draft(int folder_fd, const struct draft_name *draft, const char *name,
			 bool replaces)
{
	/* A missing file has no lock, so the kernel has to say who was first. NFS cannot. */
	if (!replaces) {
		const int r = checked(
			renameat2(folder_fd, draft->text, folder_fd, name, RENAME_NOREPLACE));
		if (r != -EINVAL)
			return r;
	}
	return checked(renameat(folder_fd, draft->text, folder_fd, name));
}

static int draft_commit(const struct held_file *file, int folder_fd)
{
	const bool replaces = held_file_exists(file);
	const int r =
		replace_rename_draft(folder_fd, &file->draft, path_name(file->path), replaces);

	return r == -EEXIST && !replaces ? -ESTALE : r;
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
	struct old_content *old;
};

static int check_and_replace(struct call *call, const struct held_file *file, void *context)
{
	const struct replacement *replacement = context;

	if (replacement->old)
		on_write_remember(call, file->fd, replacement->old);
	const int r = expected_check_file(call, file->path, replacement->expected);
	if (r < 0)
		return r;
	return replace_held_file(call, file, replacement->bytes, replacement->length);
}

int replace_file(struct call *call, const char *path, const char *bytes, size_t length,
		 const char *expected_checksum, struct old_content *old)
{
	return hold_file(call, path, expected_checksum ? HOLD_TO_REVISE : HOLD_TO_OVERWRITE,
			 check_and_replace,
			 &(struct replacement){ bytes, length, expected_checksum, old });
}
