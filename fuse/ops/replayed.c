/*
 * The handlers of every request that can come of replaying a change from outside (see
 * event_replayer.h). Those of the replayer's thread are answered here, and change nothing on the
 * disk. All others are passed on to the usual handlers.
 */
#include "fuse/core/entry.h"
#include "fuse/core/event_replayer.h"
#include "fuse/ops/ops.h"
#include "shared/text/text.h"

static const struct operation replaying = { "replay", 0 };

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

void replayed_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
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

void replayed_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
	if (is_replayed(req))
		reply_created(req, parent, name);
	else
		op_mknod(req, parent, name, mode, device);
}

void replayed_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	if (is_replayed(req))
		reply_created(req, parent, name);
	else
		op_mkdir(req, parent, name, mode);
}

void replayed_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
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

void replayed_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_unlink(req, parent, name);
}

void replayed_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_rmdir(req, parent, name);
}

void replayed_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
		     const char *new_name, unsigned flags)
{
	if (is_replayed(req))
		reply_deleted(req, parent, name);
	else
		op_rename(req, parent, name, new_parent, new_name, flags);
}

void replayed_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *wanted, int fields,
		      struct fuse_file_info *info)
{
	if (is_replayed(req))
		op_getattr(req, ino, NULL);
	else
		op_setattr(req, ino, wanted, fields, info);
}

/* The file that it opens has no handle, by which it is known when it is closed. */
void replayed_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (is_replayed(req))
		fuse_reply_open(req, &(struct fuse_file_info){ .keep_cache = 1, .noflush = 1 });
	else
		op_open(req, ino, info);
}

void replayed_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (handle_of(info))
		op_flush(req, ino, info);
	else
		fuse_reply_err(req, 0);
}

void replayed_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	if (handle_of(info))
		op_release(req, ino, info);
	else
		fuse_reply_err(req, 0);
}
