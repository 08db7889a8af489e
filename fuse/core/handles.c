#include "fuse/core/handles.h"

#include "fuse/core/change.h"
#include "fuse/core/locks.h"
#include "fuse/core/reserved.h"

int handle_open(struct request *rq, int *fd, int flags, const struct rule *provisional)
{
	struct guard *guard = rq->guard;
	auto_free struct handle *handle = malloc(sizeof(*handle));

	const int r = handle ? locks_claim_shared_memory(rq, *fd) : -ENOMEM;
	if (r < 0)
		return r;

	*handle = (struct handle){
		.fd = take_fd(fd),
		.flags = flags,
		.node = rq->node,
		.opener = *request_caller(rq),
		.written = -1,
		.judged_epoch = guard_epoch(guard),
		.provisional = provisional,
		.free_epoch = reserved_epoch(guard),
	};
	LIST_INSERT_HEAD(&rq->node->handles, handle, in_node);
	if ((flags & O_ACCMODE) == O_RDWR)
		mappings_add(guard, handle);
	rq->node->holds++;
	guard->open_files++;
	rq->handle = take_ptr(&handle);
	return 0;
}

static void record_close(struct guard *guard, const struct handle *handle)
{
	char path[PATH_MAX];

	node_path(handle->node, path);
	guard_record(guard,
		     (struct audit_event){ .op = "close", .path = path, .bytes = handle->written },
		     &handle->opener, 0, NULL);
}

int handle_close(struct guard *guard, struct handle *handle)
{
	struct node *node = handle->node;
	const int fd = handle->fd;
	struct stat status;

	hook_rewrite_close(guard, handle);
	if (handle->written >= 0)
		record_close(guard, handle);
	if ((handle->flags & O_ACCMODE) != O_RDONLY)
		node->own_round = guard->nodes.round;

	if ((handle->flags & O_ACCMODE) == O_RDWR)
		mappings_remove(guard, handle);
	LIST_REMOVE(handle, in_node);
	locks_drop_handle(guard, handle);
	if (node->names->former && fstat(fd, &status) == 0 && status.st_nlink == 0)
		change_refund(guard, node, &status);
	guard->open_files--;
	free(handle);
	nodes_unhold(&guard->nodes, node);
	return fd;
}

void handles_close_all(struct guard *guard)
{
	struct node *node;

	/* Holding each node keeps the list whole; nodes_release frees them regardless. */
	LIST_FOREACH(node, &guard->nodes.all, in_all) {
		node->holds++;
		while (!LIST_EMPTY(&node->handles))
			close(handle_close(guard, LIST_FIRST(&node->handles)));
	}
}
