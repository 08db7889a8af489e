/* The handlers for open files' content. Their system calls run with the guard unlocked. */
#include <fcntl.h>
#include <sys/uio.h>

#include "fuse/core/change.h"
#include "fuse/core/loop.h"
#include "fuse/ops/ops.h"
#include "policy/git_directory.h"

/* Keeps a copy's reply within its 32 bits, and its caller interruptible. */
#define MAX_COPY_BYTES (256 * MIB)

/* A short answer means the end of the file to the kernel, so a short read is continued. */
static int read_fully(int fd, char *bytes, size_t size, off_t offset)
{
	size_t done = 0;

	for (ssize_t got = 1; got > 0 && done < size; done += (size_t)got) {
		got = pread(fd, bytes + done, size - done, offset + (off_t)done);
		if (got < 0)
			return last_error();
	}
	return (int)done;
}

static int read_data(struct request *rq, size_t size, off_t offset)
{
	if (size > MAX_TRANSFER_BYTES)
		return -EINVAL;

	guard_unlock(rq->guard);
	const int length = read_fully(rq->handle->fd, loop_scratch(), size, offset);
	guard_lock(rq->guard);

	/* Judged afterwards, so that what came from outside meanwhile is not handed over. */
	rq->bytes = length;
	const int r = place_recheck_handle(rq, INTENT_READ);
	if (r < 0)
		return r;
	return length;
}

void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, struct fuse_file_info *info)
{
	static const struct request_type operation = { "pread", OP_NO_VERDICT };
	struct request rq;

	int length = request_begin(&rq, req, &operation, ino, NULL, info);
	if (length == 0)
		length = read_data(&rq, size, offset);
	if (request_end(&rq, length))
		fuse_reply_buf(req, loop_scratch(), (size_t)length);
}

/* LENGTH is the result of a call that wrote through the request's handle. */
static int count_written(struct request *rq, int length)
{
	if (length > 0)
		handle_count_written(rq->handle, length);
	rq->bytes = length;
	return length;
}

/* For pwritev2. The kernel sends no sync after a direct write, but says if it should have one. */
static int write_flags(const struct fuse_file_info *info)
{
	int flags = 0;

	/* The kernel's idea of the end may be old, and must not overwrite an outside append. */
	if ((info->flags & O_APPEND) && !info->writepage)
		flags |= RWF_APPEND;
	if ((info->flags & O_DSYNC) && handle_is_direct(handle_of(info)))
		flags |= (info->flags & O_SYNC) == O_SYNC ? RWF_SYNC : RWF_DSYNC;
	return flags;
}

static int write_data(struct request *rq, const struct iovec *data, off_t offset, int flags)
{
	struct change change;

	if (rq->handle->hook_rewrite)
		return hook_rewrite_write(rq, data, offset);

	int r = change_prepare_handle(rq, &change);
	const off_t start = flags & RWF_APPEND ? change.status.st_size : offset;

	change.whole = start == 0 ? data : NULL;
	if (r == 0)
		r = change_start(rq, &change, start + (off_t)data->iov_len);
	if (r < 0)
		return r;

	if (flags & (RWF_SYNC | RWF_DSYNC))
		loop_step_aside();
	r = checked((int)pwritev2(change.fd, data, 1, offset, flags));
	change_finish(rq, &change);
	return count_written(rq, r);
}

static bool has_cached_readers(const struct node *node)
{
	const struct handle *handle;

	LIST_FOREACH(handle, &node->handles, in_node)
		if (!handle_is_direct(handle))
			return true;
	return false;
}

/* This waits for any read of those pages, which a guard that is stopping would never answer. */
static void drop_pages(struct guard *guard, fuse_ino_t ino, off_t offset, off_t length)
{
	if (pthread_rwlock_tryrdlock(&guard->notifying) != 0)
		return;

	fuse_lowlevel_notify_inval_inode(guard->session, ino, offset, length);
	pthread_rwlock_unlock(&guard->notifying);
}

void op_write(fuse_req_t req, fuse_ino_t ino, const char *bytes, size_t size, off_t offset,
	      struct fuse_file_info *info)
{
	static const struct request_type operation = { "pwrite", OP_NO_VERDICT };
	const struct iovec data = { (void *)bytes, size };
	struct request rq;

	int length = request_begin(&rq, req, &operation, ino, NULL, info);
	if (length == 0)
		length = write_data(&rq, &data, offset, write_flags(info));
	const bool outdates_pages = handle_is_direct(rq.handle) && has_cached_readers(rq.node);

	if (!request_end(&rq, length))
		return;
	/* Older kernels leave that to us. Whoever opens the file later gets no old pages anyway. */
	if (outdates_pages)
		drop_pages(rq.guard, ino, offset, length);
	fuse_reply_write(req, (size_t)length);
}

static int sync_data(struct request *rq, int fd, bool data_only)
{
	guard_unlock(rq->guard);
	loop_step_aside();
	const int r = checked(data_only ? fdatasync(fd) : fsync(fd));
	guard_lock(rq->guard);
	return r;
}

static const struct request_type syncing = { "fsync", OP_NO_VERDICT };

void op_fsync(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
	struct request rq;

	int r = request_begin(&rq, req, &syncing, ino, NULL, info);
	if (r == 0)
		r = sync_data(&rq, rq.handle->fd, data_only);
	request_finish(&rq, r);
}

static int sync_folder(struct request *rq, bool data_only)
{
	auto_place struct place place = PLACE_INIT;

	const int r = place_of_node(rq, O_RDONLY | O_DIRECTORY, &place);
	if (r < 0)
		return r;
	return sync_data(rq, place.fd, data_only);
}

void op_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only, UNUSED struct fuse_file_info *info)
{
	struct request rq;

	int r = request_begin(&rq, req, &syncing, ino, NULL, NULL);
	if (r == 0)
		r = sync_folder(&rq, data_only);
	request_finish(&rq, r);
}

static int allocate(struct request *rq, int mode, off_t offset, off_t length)
{
	struct change change;

	int r = change_prepare_handle(rq, &change);
	if (r < 0)
		return r;

	const off_t end = mode & FALLOC_FL_PUNCH_HOLE ? change.status.st_size : offset + length;

	/* Growth is counted by size, so it could not count space reserved past the end. */
	if ((mode & FALLOC_FL_KEEP_SIZE) && end > change.status.st_size &&
	    rq->guard->config->max_write_bytes != CONFIG_UNLIMITED)
		return -EOPNOTSUPP;

	r = change_start(rq, &change, end);
	if (r < 0)
		return r;

	r = checked(fallocate(change.fd, mode, offset, length));
	change_finish(rq, &change);
	rq->bytes = length;
	return r;
}

void op_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t offset, off_t length,
		  struct fuse_file_info *info)
{
	static const struct request_type operation = { "fallocate", OP_RECORDED | OP_NO_VERDICT };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, info);
	if (r == 0)
		r = allocate(&rq, mode, offset, length);
	request_finish(&rq, r);
}

static int seek(const struct request *rq, off_t *offset, int whence)
{
	*offset = lseek(rq->handle->fd, *offset, whence);
	return *offset < 0 ? last_error() : 0;
}

void op_lseek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence, struct fuse_file_info *info)
{
	static const struct request_type operation = { "lseek", OP_NO_VERDICT };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, info);
	if (r == 0)
		r = seek(&rq, &offset, whence);
	if (request_end(&rq, r))
		fuse_reply_lseek(req, offset);
}

struct range_copy {
	off_t from_offset;
	struct handle *to;
	off_t to_offset;
	size_t length;
	char to_path[PATH_MAX];
};

/* The request is about the source on entry, and about the destination on return. */
static int copy_data(struct request *rq, struct range_copy *copy)
{
	const struct handle *from = rq->handle;
	struct change change;
	struct stat source = { 0 };

	int r = place_recheck_handle(rq, INTENT_READ);
	if (r == 0)
		r = checked(fstat(from->fd, &source));
	if (r < 0)
		return r;
	/* The kernel then copies by reading and writing, where each piece is judged. */
	if (from->provisional || copy->to->hook_rewrite ||
	    git_is_pointer_name(copy->to->node->names->text))
		return -EOPNOTSUPP;

	/* Callers ask for far more than there is. */
	const off_t left = MAX(source.st_size - copy->from_offset, 0);
	const size_t length = MIN(MIN(copy->length, (size_t)left), MAX_COPY_BYTES);

	rq->handle = copy->to;
	rq->node = copy->to->node;
	rq->has_path = false;
	r = change_prepare_handle(rq, &change);
	if (r == 0)
		r = change_start(rq, &change, length ? copy->to_offset + (off_t)length : 0);
	if (r < 0)
		return r;

	r = checked((int)copy_file_range(from->fd, &copy->from_offset, change.fd, &copy->to_offset,
					 length, 0));
	change_finish(rq, &change);

	node_path(from->node, rq->path);
	node_path(rq->node, copy->to_path);
	rq->has_path = true;
	rq->path2 = copy->to_path;
	return count_written(rq, r);
}

void op_copy_file_range(fuse_req_t req, fuse_ino_t from_ino, off_t from_offset,
			struct fuse_file_info *from, UNUSED fuse_ino_t to_ino, off_t to_offset,
			struct fuse_file_info *to, size_t length, UNUSED int flags)
{
	static const struct request_type copying = { "copy", OP_RECORDED };
	/* Copying goes on until a call copies nothing, and that one is no change. */
	static const struct request_type at_the_end = { "pread", 0 };
	struct range_copy copy = { from_offset, handle_of(to), to_offset, length, "" };
	struct request rq;

	int copied = request_begin(&rq, req, &copying, from_ino, NULL, from);
	if (copied == 0)
		copied = copy_data(&rq, &copy);
	if (copied == 0 || copied == -EOPNOTSUPP)
		rq.operation = &at_the_end;
	if (request_end(&rq, copied))
		fuse_reply_write(req, (size_t)copied);
}
