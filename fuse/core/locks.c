/* POSIX record locks, forwarded to the file on disk. */
#include "fuse/core/locks.h"

#include <sys/file.h>

#include "shared/fs/file.h"
#include "shared/text/text.h"

#define CLAIMED_BYTES ((off_t)1 << 40)

struct lock_owner {
	LIST_ENTRY(lock_owner) in_file;
	uint64_t id;
	pid_t pid;
	int fd;
	const struct handle *handle;
};

struct file_locks {
	LIST_HEAD(, lock_owner) owners;
	int claim_fd; /* negative but for a -shm file */
};

static struct file_locks *obtain_locks(struct node *node)
{
	if (!node->locks && (node->locks = malloc(sizeof(*node->locks))))
		*node->locks = (struct file_locks){ .claim_fd = -EBADF };
	return node->locks;
}

/*
 * The owner may go on to lock through a handle of the other kind, so both are asked for. Not for a
 * program, though, which cannot be run while it is open for writing.
 */
static int open_for_locking(int fd)
{
	struct stat status;
	const bool is_program = fstat(fd, &status) == 0 && (status.st_mode & 0111) &&
				(fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
	const int both = is_program ? -ETXTBSY : file_reopen(fd, O_RDWR | O_NONBLOCK);

	return both >= 0 ? both : file_reopen(fd, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NONBLOCK);
}

static struct lock_owner *find_owner(const struct node *node, uint64_t id)
{
	struct lock_owner *owner = node->locks ? LIST_FIRST(&node->locks->owners) : NULL;

	while (owner && owner->id != id)
		owner = LIST_NEXT(owner, in_file);
	return owner;
}

static struct lock_owner *add_owner(struct request *rq, uint64_t id)
{
	struct guard *guard = rq->guard;
	struct file_locks *locks = obtain_locks(rq->node);
	auto_free struct lock_owner *owner = malloc(sizeof(*owner));

	if (!locks || !owner || guard->open_files >= guard->max_open_files)
		return NULL;
	*owner = (struct lock_owner){ .id = id, .fd = open_for_locking(rq->handle->fd) };
	if (owner->fd < 0)
		return NULL;

	guard->open_files++;
	LIST_INSERT_HEAD(&locks->owners, owner, in_file);
	return take_ptr(&owner);
}

static void drop_owner(struct guard *guard, const struct node *node, struct lock_owner *owner)
{
	LIST_REMOVE(owner, in_file);
	close(owner->fd);
	free(owner);
	guard->open_files--;
	parking_signal(&guard->parking, node);
}

bool locks_is_shared_memory(const struct node *node)
{
	return node->locks && node->locks->claim_fd >= 0;
}

static off_t shift_of(const struct node *node)
{
	return locks_is_shared_memory(node) ? CLAIMED_BYTES : 0;
}

static struct flock on_disk(const struct node *node, struct flock lock)
{
	lock.l_start = MIN(lock.l_start, INT64_MAX - shift_of(node)) + shift_of(node);
	lock.l_pid = 0;
	return lock;
}

int locks_set(struct request *rq, uint64_t owner_id, const struct flock *lock)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct lock_owner *owner = find_owner(rq->node, owner_id);
	struct flock forwarded = on_disk(rq->node, *lock);

	if (!owner && lock->l_type == F_UNLCK)
		return 0;
	if (!owner && !(owner = add_owner(rq, owner_id)))
		return -ENOLCK;

	owner->handle = rq->handle;
	owner->pid = lock->l_pid ?: owner->pid;
	if (fcntl(owner->fd, F_OFD_SETLK, &forwarded) < 0)
		return last_error();

	/* A read lock may have replaced a write lock. */
	if (lock->l_type != F_WRLCK)
		parking_signal(&rq->guard->parking, rq->node);
	return 0;
}

/* The disk names no process for our kind of lock, but its holder alone does not see it. */
static pid_t holder_of(const struct node *node, const struct flock *conflict)
{
	const struct lock_owner *owner = node->locks ? LIST_FIRST(&node->locks->owners) : NULL;

	for (; owner; owner = LIST_NEXT(owner, in_file)) {
		struct flock probe = { .l_type = F_WRLCK,
				       .l_start = conflict->l_start,
				       .l_len = 1 };

		if (fcntl(owner->fd, F_OFD_GETLK, &probe) == 0 && probe.l_type == F_UNLCK)
			return owner->pid;
	}
	return 0;
}

int locks_test(struct request *rq, uint64_t owner_id, struct flock *lock)
{
	const struct lock_owner *owner = find_owner(rq->node, owner_id);
	struct flock conflict = on_disk(rq->node, *lock);

	if (fcntl(owner ? owner->fd : rq->handle->fd, F_OFD_GETLK, &conflict) < 0)
		return last_error();

	if (conflict.l_type != F_UNLCK && conflict.l_pid <= 0)
		conflict.l_pid = holder_of(rq->node, &conflict);
	conflict.l_start -= shift_of(rq->node);
	*lock = conflict;
	return 0;
}

void locks_drop_owner(struct guard *guard, struct node *node, uint64_t owner_id)
{
	struct lock_owner *owner = find_owner(node, owner_id);

	if (owner)
		drop_owner(guard, node, owner);
}

void locks_drop_handle(struct guard *guard, const struct handle *handle)
{
	struct node *node = handle->node;
	if (!node->locks)
		return;

	for (struct lock_owner *owner = LIST_FIRST(&node->locks->owners), *next; owner;
	     owner = next) {
		next = LIST_NEXT(owner, in_file);
		if (owner->handle == handle)
			drop_owner(guard, node, owner);
	}
	if (LIST_EMPTY(&node->handles)) {
		close_scoped(&node->locks->claim_fd);
		free(take_ptr(&node->locks));
	}
}

void locks_each_fd(const struct node *node, void (*visit)(int fd, void *context), void *context)
{
	const struct lock_owner *owner;

	if (!node->locks)
		return;
	LIST_FOREACH(owner, &node->locks->owners, in_file)
		visit(owner->fd, context);
	if (locks_is_shared_memory(node))
		visit(node->locks->claim_fd, context);
}

/* LINE is from fdinfo, where a lock reads "lock: 1: OFDLCK ADVISORY WRITE -1 08:01:77 0 EOF". */
static int take_listed_lock(const char *line, int fd)
{
	char kind[16];
	char type[16];
	char first[24];
	char last[24];

	if (sscanf(line, "lock: %*s %15s %*s %15s %*s %*s %23s %23s", kind, type, first, last) != 4)
		return 0;

	const bool is_exclusive = text_equal(type, "WRITE");
	if (text_equal(kind, "FLOCK"))
		return checked(flock(fd, (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB));

	struct flock lock = { .l_type = is_exclusive ? F_WRLCK : F_RDLCK,
			      .l_start = strtoll(first, NULL, 10) };
	if (!text_equal(last, "EOF"))
		lock.l_len = strtoll(last, NULL, 10) - lock.l_start + 1;
	return checked(fcntl(fd, F_OFD_SETLK, &lock));
}

int locks_copy(int from_fd, int to_fd)
{
	auto_free char *line = NULL;
	size_t size = 0;
	char path[48];
	int r = 0;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", from_fd);
	auto_fclose FILE *lines = fopen(path, "re");
	if (!lines)
		return last_error();

	while (r == 0 && getline(&line, &size, lines) > 0)
		r = take_listed_lock(line, to_fd);
	return r;
}

int locks_claim_shared_memory(struct request *rq, int fd)
{
	struct node *node = rq->node;

	if (node->locks || !text_ends_with(node->names->text, "-shm"))
		return 0;

	auto_close int claim_fd = open_for_locking(fd);
	if (claim_fd < 0)
		return claim_fd;

	const bool read_only = (fcntl(claim_fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
	struct flock claim = { .l_type = read_only ? F_RDLCK : F_WRLCK, .l_len = CLAIMED_BYTES };
	if (fcntl(claim_fd, F_OFD_SETLK, &claim) < 0)
		return errno == EAGAIN ? refuse(&rq->refusal, RULE_SHARED_MEMORY) : last_error();
	if (!obtain_locks(node))
		return -ENOMEM;

	node->locks->claim_fd = take_fd(&claim_fd);
	return 0;
}
