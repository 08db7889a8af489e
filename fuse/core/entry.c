/* Lookup entries and attributes for the kernel, with their cache timeouts. */
#include "fuse/core/entry.h"

#include <fcntl.h>

#include "shared/fs/file.h"

/* In seconds: where the watcher reports outside changes, and where nothing does. */
#define WATCHED_TIMEOUT 86400.0
#define UNWATCHED_TIMEOUT 0.05

static double timeout(const struct guard *guard, bool watched)
{
	if (guard->config->audit_level == AUDIT_LEVEL_ALL)
		return 0;
	return watched ? WATCHED_TIMEOUT : UNWATCHED_TIMEOUT;
}

double entry_name_timeout(const struct guard *guard, const struct node *folder)
{
	return timeout(guard, node_is_watched(folder));
}

ino_t entry_inode_number(const struct guard *guard, struct file_id id)
{
	const struct file_id shown = nodes_shown_id(&guard->nodes, id);
	const uint64_t device = shown.device ^ guard->nodes.root->id.device;

	return shown.inode ^ (device * UINT64_C(0x9e3779b97f4a7c15) >> 48 << 48);
}

double entry_present(const struct guard *guard, struct node *node, struct stat *status)
{
	node_observe(node, status);
	if (node->kept)
		status->st_nlink = 0;
	if (node->mount_point)
		mount_point_present(guard, node, status);
	status->st_ino = entry_inode_number(guard, node->id);
	if (node->folder)
		return timeout(guard, node_is_watched(node));

	/* A file with other names can be changed in a folder that nobody watches. */
	return timeout(guard, status->st_nlink == 1 && !node->names->former &&
				      node_is_watched(node->names->parent));
}

/*
 * Watches a folder and reads its status again, so that no change falls between the two. Returns
 * false if its inode number has passed to a new folder.
 */
static bool watch_folder(struct nodes *nodes, struct node *node, const char *name,
			 struct place *place)
{
	auto_close const int fd = file_open_beneath(place->fd, name, O_PATH | O_DIRECTORY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !node_is(node, &status))
		return true;
	return nodes_watch(nodes, node, fd) && fstat(fd, &place->status) == 0;
}

/*
 * A file that is not held open and turns up under a new, sole name may be another one with the same
 * inode number. The kernel's cached name of the old one must not lead to it.
 */
static bool is_same_file(const struct nodes *nodes, const struct node *node,
			 const struct node_name *name, const struct place *place)
{
	return (name && name->node == node) || place->status.st_nlink > 1 ||
	       nodes_held_fd(nodes, node) >= 0;
}

/* The result is held. */
static struct node *obtain_node(struct nodes *nodes, const struct node *folder, const char *name,
				struct place *place)
{
	const enum protection protection = rule_protection(place->verdict.rule);
	struct node *node = nodes_find(nodes, &place->status, protection);

	if (node && (node->folder ? stamp_matches(node->told, &place->status) ||
					    watch_folder(nodes, node, name, place)
				  : is_same_file(nodes, node, name_find(folder, name), place))) {
		node->holds++;
		return node;
	}
	if (node)
		nodes_retire(nodes, node);

	node = nodes_add(nodes, &place->status, protection);
	if (node && node->folder)
		watch_folder(nodes, node, name, place);
	return node;
}

int entry_make(struct request *rq, struct node *folder, const char *name, struct place *place,
	       struct fuse_entry_param *ret_entry)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct guard *guard = rq->guard;

	struct node *node = obtain_node(&guard->nodes, folder, name, place);
	if (!node)
		return -ENOMEM;

	const struct node_name *replaced = name_find(folder, name);
	if (replaced && !node_is(replaced->node, &place->status))
		event_queue_add_loss(&guard->events, replaced->node);

	const int r = name_attach(&guard->nodes, folder, name, node);
	if (r == 0) {
		node->lookups++;
		*ret_entry = (struct fuse_entry_param){
			.ino = nodes_id(&guard->nodes, node),
			.generation = node->generation,
			.attr = place->status,
			.entry_timeout = entry_name_timeout(guard, folder),
		};
		ret_entry->attr_timeout = entry_present(guard, node, &ret_entry->attr);
	}
	nodes_unhold(&guard->nodes, node);
	return r;
}

int entry_make_new(struct request *rq, struct place *place, struct fuse_entry_param *ret_entry)
{
	if (place->verdict.provisional)
		policy_vouch(rq->guard->policy, place->subject.path, place->verdict.exemption,
			     &place->status);
	return entry_make(rq, rq->node, rq->name, place, ret_entry);
}

void entry_adopt_umask(struct request *rq)
{
	const mode_t mask = fuse_req_ctx(rq->req)->umask;

	if (mask != rq->guard->umask)
		umask(rq->guard->umask = mask);
}
