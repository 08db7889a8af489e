/*
 * The table of handlers, and the init handshake.
 *
 * Some requests can come of replaying a change from outside (see event_replayer.h). Those of the
 * replayer's thread are answered here, and change nothing on the disk. All others are passed on to
 * the usual handlers.
 */
#include <linux/fuse.h>
#include <sys/uio.h>

#include "fuse/core/entry.h"
#include "fuse/core/event_replayer.h"
#include "fuse/core/guard.h"
#include "fuse/ops/ops.h"
#include "shared/text/text.h"

static _Thread_local bool is_answering_init;

static void op_init(void *userdata, struct fuse_conn_info *connection)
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

static const struct request_type replaying = { "replay", 0 };

static bool is_replayed(fuse_req_t req)
{
	return request_is_replayed(fuse_req_userdata(req), fuse_req_ctx(req)->pid);
}

/* A node that stands for nothing on the disk, and has lost NAME already. It is held. */
static struct node *add_placeholder(struct nodes *nodes, struct node *folder, const char *name,
				    mode_t type)
{
	struct node *node = nodes_add(nodes, &(struct stat){ .st_mode = type }, PROTECTION_NONE);
	if (!node)
		return NULL;

	nodes_retire(nodes, node);
	if (name_attach(nodes, folder, name, node) < 0) {
		nodes_unhold(nodes, node);
		return NULL;
	}
	name_detach(nodes, node->names);
	return node;
}

/* The kernel may cache nothing of it, so no other thread can come by it. */
static void present_briefly(struct guard *guard, struct node *node, struct fuse_entry_param *entry)
{
	const int held = nodes_held_fd(&guard->nodes, node);

	node->lookups++;
	*entry = (struct fuse_entry_param){
		.ino = nodes_id(&guard->nodes, node),
		.generation = node->generation,
		.attr = { .st_mode = node->type | S_IRWXU,
			  .st_uid = geteuid(),
			  .st_gid = getegid(),
			  .st_size = node->told.size },
	};
	if (held >= 0)
		fstat(held, &entry->attr);
	/* The removal takes this link away again. */
	entry->attr.st_nlink++;
	entry->attr.st_ino = entry_inode_number(guard, node->id);
}

static int find_private_folder(struct request *rq, struct fuse_entry_param *entry)
{
	struct event_queue *queue = &rq->guard->events;

	if (!queue->private_folder)
		queue->private_folder =
			add_placeholder(&rq->guard->nodes, rq->node, rq->name, S_IFDIR);
	if (!queue->private_folder)
		return -ENOMEM;

	present_briefly(rq->guard, queue->private_folder, entry);
	return 0;
}

static int find_subject_of_deletion(struct request *rq, struct fuse_entry_param *entry)
{
	struct guard *guard = rq->guard;
	struct event_queue *queue = &guard->events;

	if (rq->node == queue->private_folder && event_replayer_is_lost(queue->current.node)) {
		present_briefly(guard, queue->current.node, entry);
		queue->current.may_delete = true;
		return 0;
	}
	if (!event_queue_is_current(queue, rq->node, rq->name))
		return -ENOENT;

	struct node *node = add_placeholder(&guard->nodes, queue->private_folder, EVENT_LOST_NAME,
					    queue->current.mask & IN_ISDIR ? S_IFDIR : S_IFREG);
	if (!node)
		return -ENOMEM;

	present_briefly(guard, node, entry);
	nodes_unhold(&guard->nodes, node);
	queue->current.may_delete = true;
	return 0;
}

/* Returns 1 where the usual lookup is to answer. */
static int look_up_replayed(struct request *rq, struct fuse_entry_param *entry)
{
	const struct event_thread *thread = &rq->guard->event_thread;

	if (rq->node == rq->guard->nodes.root && text_equal(rq->name, thread->private_folder.text))
		return find_private_folder(rq, entry);
	if (thread->step == IN_DELETE)
		return find_subject_of_deletion(rq, entry);
	if (thread->step == IN_CREATE && !event_replayer_must_keep(name_find(rq->node, rq->name)))
		return -ENOENT;
	return 1;
}

static void replayed_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct fuse_entry_param entry;
	struct request rq;

	if (!is_replayed(req)) {
		op_lookup(req, parent, name);
		return;
	}

	int r = request_begin(&rq, req, &replaying, parent, name, NULL);
	if (r == 0)
		r = look_up_replayed(&rq, &entry);
	if (!request_end(&rq, r))
		return;
	if (r > 0)
		op_lookup(req, parent, name);
	else
		fuse_reply_entry(req, &entry);
}

static int find_created(struct request *rq, struct fuse_entry_param *entry)
{
	auto_place struct place place = PLACE_INIT;

	int r = place_of_name(rq, false, &place);
	if (r < 0)
		return r;
	if (!place.subject.status)
		return -ENOENT;

	r = place_permit(rq, &place, INTENT_LOOK);
	if (r < 0)
		return r;
	return entry_make(rq, rq->node, rq->name, &place, entry);
}

static void reply_created(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct fuse_entry_param entry;
	struct request rq;

	int r = request_begin(&rq, req, &replaying, parent, name, NULL);
	if (r == 0)
		r = find_created(&rq, &entry);
	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

static void replayed_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
			   dev_t device)
{
	if (is_replayed(req))
		reply_created(req, parent, name);
	else
		op_mknod(req, parent, name, mode, device);
}

static void replayed_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	if (is_replayed(req))
		reply_created(req, parent, name);
	else
		op_mkdir(req, parent, name, mode);
}

static void replayed_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
	if (is_replayed(req))
		reply_created(req, parent, name);
	else
		op_symlink(req, text, parent, name);
}

/* If the kernel has found the name in its cache, it would take a real file for deleted. */
static void reply_deleted(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct request rq;

	int r = request_begin(&rq, req, &replaying, parent, name, NULL);
	if (r == 0 && !rq.guard->events.current.may_delete)
		r = -EBUSY;
	request_finish(&rq, r);
}

static void replayed_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_unlink(req, parent, name);
}

static void replayed_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_rmdir(req, parent, name);
}

static void replayed_rename(fuse_req_t req, fuse_ino_t parent, const char *name,
			    fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_rename(req, parent, name, new_parent, new_name, flags);
}

static void replayed_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *wanted, int fields,
			     struct fuse_file_info *info)
{
	if (is_replayed(req))
		op_getattr(req, ino, NULL);
	else
		op_setattr(req, ino, wanted, fields, info);
}

/* The file that it opens has no handle, by which it is known when it is closed. */
static void replayed_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (is_replayed(req))
		fuse_reply_open(req, &(struct fuse_file_info){ .keep_cache = 1, .noflush = 1 });
	else
		op_open(req, ino, info);
}

static void replayed_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (handle_of(info))
		op_flush(req, ino, info);
	else
		fuse_reply_err(req, 0);
}

static void replayed_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (handle_of(info))
		op_release(req, ino, info);
	else
		fuse_reply_err(req, 0);
}

const struct fuse_lowlevel_ops ops_table = {
	.init = op_init,
	.lookup = replayed_lookup,
	.forget = op_forget,
	.forget_multi = op_forget_multi,
	.readlink = op_readlink,
	.opendir = op_opendir,
	.readdir = op_readdir,
	.readdirplus = op_readdirplus,
	.getattr = op_getattr,
	.setattr = replayed_setattr,
	.access = op_access,
	.statfs = op_statfs,
	.getxattr = op_getxattr,
	.listxattr = op_listxattr,
	.setxattr = op_setxattr,
	.removexattr = op_removexattr,
	.mknod = replayed_mknod,
	.mkdir = replayed_mkdir,
	.symlink = replayed_symlink,
	.link = op_link,
	.unlink = replayed_unlink,
	.rmdir = replayed_rmdir,
	.rename = replayed_rename,
	.open = replayed_open,
	.create = op_create,
	.flush = replayed_flush,
	.release = replayed_release,
	.read = op_read,
	.write = op_write,
	.fsync = op_fsync,
	.fsyncdir = op_fsyncdir,
	.fallocate = op_fallocate,
	.lseek = op_lseek,
	.copy_file_range = op_copy_file_range,
	.getlk = op_getlk,
	.setlk = op_setlk,
	.flock = op_flock,
};
