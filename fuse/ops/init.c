#include <linux/fuse.h>
#include <sys/uio.h>

#include "fuse/core/guard.h"
#include "fuse/ops/ops.h"

static _Thread_local bool is_answering_init;

void op_init(void *userdata, struct fuse_conn_info *connection)
{
	const struct guard *guard = userdata;

	/*
	 * Left out on purpose: the writeback cache, which loses the writer and reports limits too
	 * late; AUTO_INVAL_DATA, which is the watcher's job; and cached symlinks, since where a
	 * link leads depends on other links.
	 */
	unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_PARALLEL_DIROPS |
			  FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_LOCKS |
			  FUSE_CAP_FLOCK_LOCKS;

	if (guard->config->audit_level != AUDIT_LEVEL_ALL)
		wanted |= FUSE_CAP_READDIRPLUS;
	connection->want = wanted & connection->capable;
	connection->max_write = MIN(connection->max_write, MAX_TRANSFER_BYTES);
	connection->max_background = 64;
	is_answering_init = true;
}

/*
 * Unless told that the guard drops set-id bits itself, the kernel asks for a file's capabilities
 * before every cached write. libfuse 3.14 has no name for that flag, so it is added to its reply.
 */
static ssize_t send_message(int device, struct iovec *parts, int count, UNUSED void *guard)
{
	if (is_answering_init && count == 2)
		((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_HANDLE_KILLPRIV_V2;
	is_answering_init = false;
	return writev(device, parts, count);
}

static ssize_t receive_message(int device, void *buffer, size_t size, UNUSED void *guard)
{
	return read(device, buffer, size);
}

const struct fuse_custom_io ops_io = { .writev = send_message, .read = receive_message };
