/* The handlers for open, create, flush and release. */
#include <fcntl.h>
#include <sys/uio.h>

#include "fuse/core/change.h"
#include "fuse/core/drafts.h"
#include "fuse/core/entry.h"
#include "fuse/core/handles.h"
#include "fuse/core/hard_links.h"
#include "fuse/core/locks.h"
#include "fuse/core/loop.h"
#include "fuse/core/request.h"
#include "fuse/core/view_journal.h"
#include "fuse/ops/ops.h"
#include "shared/fs/file.h"

/* The kernel would read ahead as far. */
#define MAX_PRELOAD_BYTES ((off_t)(128 * KIB))

static bool is_first_and_only_reader(const struct handle *handle)
{
	const struct node *node = handle->node;

	return !(handle->flags & (O_ACCMODE | O_TRUNC | O_DIRECT)) && !node->may_have_pages &&
	       !node->writers && !LIST_NEXT(handle, in_node);
}

/*
 * Puts a small file in the kernel's cache during its first open for reading, and tells whether it
 * did. Call it after node_keeps_pages, with the request's handle open.
 *
 * Storing a page waits for its lock, and must not overtake a write. Both are ruled out here: the
 * kernel has no page of the file yet, and no other handle can be had while the guard is locked.
 */
static bool preload_content(const struct request *rq, const struct stat *status)
{
	struct guard *guard = rq->guard;
	const struct handle *handle = rq->handle;
	const off_t size = status->st_size;

	/* An exemption that rests on content is judged at each read, and `all` records each. */
	if (size == 0 || size > MAX_PRELOAD_BYTES || !rq->node->pages_trusted ||
	    !is_first_and_only_reader(handle) || handle->provisional ||
	    guard->config->audit_level == AUDIT_LEVEL_ALL)
		return false;

	/* Every other request is waiting, so the disk is not waited for. */
	const struct iovec room = { loop_scratch(), (size_t)size };
	if (preadv2(handle->fd, &room, 1, 0, RWF_NOWAIT) != size)
		return false;

	struct fuse_bufvec content = FUSE_BUFVEC_INIT(room.iov_len);
	content.buf[0].mem = room.iov_base;
	return fuse_lowlevel_notify_store(guard->session, nodes_id(&guard->nodes, rq->node), 0,
					  &content, 0) == 0;
}

static bool is_for_writing(int flags)
{
	return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
}

/*
 * Only the access mode is passed on. Appending is decided at each write, the kernel asks for a sync
 * where O_SYNC wants one, and our buffers are not aligned for O_DIRECT. O_NONBLOCK keeps a FIFO
 * that was swapped in from hanging the guard.
 */
static int flags_on_disk(int flags)
{
	const int mode = (flags & O_ACCMODE) == O_WRONLY ? O_WRONLY : O_RDWR;

	return (is_for_writing(flags) ? mode : O_RDONLY) | O_NONBLOCK | O_NOCTTY;
}

static int check_room(struct request *rq)
{
	const struct guard *guard = rq->guard;

	return guard->open_files < guard->max_open_files ? 0
							 : refuse(&rq->refusal, RULE_OPEN_FILES);
}

/* Even closing a file that was opened for writing tells its watchers, so that is judged first. */
static int open_judged(struct request *rq, int flags, struct place *place)
{
	int r = check_room(rq);
	if (r < 0)
		return r;

	if (is_for_writing(flags)) {
		r = place_permit_node(rq, INTENT_CHANGE, place);
		return r < 0 ? r : file_reopen(place->fd, flags_on_disk(flags));
	}

	r = place_of_node(rq, flags_on_disk(flags), place);
	if (r == 0)
		r = place_permit(rq, place, INTENT_READ);
	if (r < 0)
		return r;
	return take_fd(&place->fd);
}

/*
 * A file that changed from outside has the wrong size in the kernel. The first time, the kernel is
 * made to look again. If the file has changed once more by then, or the person would be asked
 * twice, it is opened all the same.
 */
static int check_freshness(struct request *rq, const struct stat *status, bool *ret_stale)
{
	const bool looked_again = request_end_retry(rq) || loop_delivery()->question;

	*ret_stale = !stamp_matches(rq->node->told, status);
	/* If it was renamed from outside, the kernel may have come by the old name. */
	const bool renamed = (rq->node->names->next && status->st_nlink == 1) ||
			     rq->node->doubted_round == rq->guard->nodes.round;

	if (!looked_again && (*ret_stale || rq->node->outdated || renamed))
		return request_retry(rq);
	return 0;
}

static void describe_handle(struct handle *handle, struct fuse_file_info *info)
{
	info->fh = (uintptr_t)handle;
	info->direct_io = handle_is_direct(handle);
	handle->node->may_have_pages |= !info->direct_io;
	/* FLUSH is what drops a writer's record locks. A reader's go at release. */
	info->noflush = !is_for_writing(handle->flags);
}

static int truncate_on_open(struct request *rq)
{
	struct handle *handle = rq->handle;
	struct change change = { .fd = handle->fd, .provisional = handle->provisional };

	const int r = change_truncate(rq, &change, 0);
	if (r == 0)
		handle_count_written(handle, 0);
	else
		close(handle_close(rq->guard, take_ptr(&rq->handle)));
	return r;
}

static int open_to_rewrite(struct request *rq, const struct place *place,
			   struct fuse_file_info *info)
{
	const int r = hook_rewrite_open(rq, place, info->flags);

	if (r == 0)
		describe_handle(rq->handle, info);
	return r;
}

static int open_file(struct request *rq, struct fuse_file_info *info, bool *ret_stale)
{
	auto_place struct place place = PLACE_INIT;
	auto_close int fd = open_judged(rq, info->flags, &place);
	if (fd < 0 && hook_rewrite_admits_open(rq, &place, info->flags))
		return open_to_rewrite(rq, &place, info);
	if (fd < 0)
		return fd;

	/* These two may start the request over, so they come before a retry is used up. */
	int r = 0;
	if (is_for_writing(info->flags))
		r = hard_links_break(rq, fd, &place.status, place_provisional(&place));
	if (r == 0 && (info->flags & O_TRUNC))
		r = view_journal_keep(rq, fd, &place.status, STEP_WRITTEN);
	if (r == 0)
		r = check_freshness(rq, &place.status, ret_stale);
	if (r == 0)
		r = handle_open(rq, &fd, info->flags, place_provisional(&place));
	if (r < 0)
		return r;

	info->keep_cache = node_keeps_pages(rq->node, &place.status) ||
			   (!*ret_stale && preload_content(rq, &place.status));
	describe_handle(rq->handle, info);
	return info->flags & O_TRUNC ? truncate_on_open(rq) : 0;
}

/*
 * Takes back an open that succeeded, but was answered with an error because the audit could not
 * record it. The kernel will neither release its handle nor forget its LOOKUPS of the node.
 */
static void abandon_handle(const struct request *rq, uint64_t lookups)
{
	guard_lock(rq->guard);
	nodes_forget(&rq->guard->nodes, rq->node, lookups);
	const int fd = handle_close(rq->guard, rq->handle);
	guard_unlock(rq->guard);
	close(fd);
}

void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	static const struct request_type reading = { "read", OP_RECORDED | OP_OPENS };
	static const struct request_type writing = { "write", OP_RECORDED | OP_OPENS };
	const struct request_type *operation = is_for_writing(info->flags) ? &writing : &reading;
	bool stale = false;
	struct request rq;

	int r = request_begin(&rq, req, operation, ino, NULL, NULL);
	if (r == 0)
		r = open_file(&rq, info, &stale);
	if (!request_end(&rq, r)) {
		if (r == 0)
			abandon_handle(&rq, 0);
		return;
	}
	/* Dropping attributes alone waits for nothing. */
	if (stale)
		fuse_lowlevel_notify_inval_inode(rq.guard->session, ino, -1, 0);
	fuse_reply_open(req, info);
}

/* Returns the new file's descriptor, and leaves its status in PLACE. */
static int make_file(struct request *rq, struct place *place, int flags, mode_t mode)
{
	int r = mode_is_set_id(mode) ? refuse(&rq->refusal, RULE_SET_ID)
				     : view_journal_creating(rq, place);
	if (r < 0)
		return r;

	entry_adopt_umask(rq);
	auto_close int fd =
		checked(openat(place->fd, rq->name, flags | O_CREAT | O_EXCL | O_CLOEXEC, mode));
	r = fd < 0 ? fd : hook_rewrite_restore(rq, place, fd);
	if (r == 0)
		r = checked(fstat(fd, &place->status));
	view_journal_created(rq, r == 0 ? &place->status : NULL);
	if (r < 0)
		return r;
	return take_fd(&fd);
}

static int open_mount_point(struct request *rq, struct fuse_file_info *info)
{
	struct stat status;

	auto_close int fd = mount_point_open(rq->guard, rq->node, &status);
	if (fd < 0)
		return fd;

	const int r = handle_open(rq, &fd, info->flags, NULL);
	if (r < 0)
		return r;

	rq->handle->judged_epoch = 0; /* so that a write is judged, and refused */
	describe_handle(rq->handle, info);
	return 0;
}

static int create_mount_point(struct request *rq, mode_t mode, struct fuse_file_info *info,
			      struct fuse_entry_param *entry)
{
	struct nodes *nodes = &rq->guard->nodes;

	int r = mount_point_make(rq, mode, entry);
	if (r < 0)
		return r;

	rq->node = nodes_get(nodes, entry->ino);
	r = open_mount_point(rq, info);
	if (r < 0)
		nodes_forget(nodes, rq->node, 1);
	return r;
}

static int create_file(struct request *rq, mode_t mode, struct fuse_file_info *info,
		       struct fuse_entry_param *entry)
{
	struct nodes *nodes = &rq->guard->nodes;
	const bool is_local = node_is_watched(rq->node);
	auto_place struct place place = PLACE_INIT;

	int r = check_room(rq);
	if (r == 0)
		r = place_of_name(rq, false, &place);
	if (r == 0 && mount_point_is_wanted(rq, &place, mode, info->flags))
		return create_mount_point(rq, mode, info, entry);
	if (r == 0)
		r = place_permit_new(rq, &place, NULL);

	const bool rewrites_hook = r < 0 && hook_rewrite_admits_creation(rq, &place, info->flags);
	if (rewrites_hook)
		r = mount_point_make_real(rq, rq->node);

	auto_close int fd = r < 0 ? r : make_file(rq, &place, flags_on_disk(info->flags), mode);
	/* It was made from outside while the kernel believed it missing. */
	if (fd == -EEXIST && !(info->flags & O_EXCL))
		return request_retry(rq);

	r = fd < 0 ? fd : entry_make_new(rq, &place, entry);
	if (r < 0)
		return r;

	drafts_note_created(rq, place.subject.path, place.status.st_ino);
	rq->node = nodes_get(nodes, entry->ino);
	r = handle_open(rq, &fd, info->flags, place_provisional(&place));
	if (r < 0) {
		nodes_forget(nodes, rq->node, 1);
		return r;
	}
	if (rewrites_hook)
		hook_rewrite_await(rq, &place);
	/* It was an open too. */
	rq->sequel = is_for_writing(info->flags) ? "write" : "read";
	handle_count_written(rq->handle, 0);
	describe_handle(rq->handle, info);
	/* This is how tar, cp and npm make files, and a local disk reports no errors at close. */
	info->noflush |= is_local && (info->flags & (O_ACCMODE | O_EXCL)) == (O_WRONLY | O_EXCL);
	return 0;
}

void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
	       struct fuse_file_info *info)
{
	static const struct request_type operation = { "create", OP_RECORDED | OP_LOCKS_FOLDER };
	struct fuse_entry_param entry = { 0 };
	struct request rq;

	int r = request_begin(&rq, req, &operation, parent, name, NULL);
	if (r == 0)
		r = create_file(&rq, mode, info, &entry);
	if (request_end(&rq, r))
		fuse_reply_create(req, &entry, info);
	else if (r == 0)
		abandon_handle(&rq, 1);
}

void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	static const struct request_type operation = { "flush", OP_LETS_GO };
	struct request rq;

	/* A network filesystem reports failed writes when a descriptor is closed. */
	const int copy = fcntl(handle_of(info)->fd, F_DUPFD_CLOEXEC, 0);
	const int r = copy < 0 ? 0 : checked(close(copy));

	request_begin(&rq, req, &operation, ino, NULL, info);
	locks_drop_owner(rq.guard, rq.node, info->lock_owner);
	request_finish(&rq, r);
}

void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	static const struct request_type operation = { "release", OP_LETS_GO };
	struct request rq;

	request_begin(&rq, req, &operation, ino, NULL, info);
	const bool reply_is_due = request_end(&rq, 0);

	guard_lock(rq.guard);
	const int fd = handle_close(rq.guard, rq.handle);
	guard_unlock(rq.guard);

	close(fd);
	if (info->flock_release)
		parking_signal(&rq.guard->parking, rq.node);
	if (reply_is_due)
		fuse_reply_err(req, 0);
}
