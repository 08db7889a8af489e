/*
 * Storing a page waits for its lock, and must not overtake a write. Both are ruled out here: the
 * kernel has no page of the file yet, and no other handle can be had while the guard is locked.
 */
#include "fuse/core/preload.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "fuse/core/handles.h"
#include "fuse/core/loop.h"

/* The kernel would read ahead as far. */
#define MAX_PRELOAD_BYTES ((off_t)(128 * KIB))

static bool is_first_and_only_reader(const struct handle *handle)
{
	const struct node *node = handle->node;

	return !(handle->flags & (O_ACCMODE | O_TRUNC | O_DIRECT)) && !node->may_have_pages &&
	       !node->writers && !LIST_NEXT(handle, in_node);
}

bool preload_content(const struct request *rq, const struct stat *status)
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
