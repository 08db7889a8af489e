/* Replacing a file that has hard links outside the workspace with a private copy. */
#include "fuse/core/hard_links.h"

#include "fuse/core/locks.h"
#include "fuse/core/loop.h"
#include "fuse/core/view_journal.h"
#include "journal/content.h"
#include "journal/hard_links.h"
#include "shared/base/array.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* For how long a file that changes while it is being copied is copied again. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

/* A file has a node for each level of protection among its names. */
struct file_nodes {
	struct node *each[PROTECTION_BLOCKED + 2];
	size_t count;
};

static struct file_nodes nodes_of(const struct request *rq, const struct stat *status)
{
	struct file_nodes nodes = { { rq->node }, 1 };

	for (enum protection level = PROTECTION_NONE; level <= PROTECTION_BLOCKED; level++) {
		struct node *node = nodes_find(&rq->guard->nodes, status, level);

		if (node && node != rq->node)
			nodes.each[nodes.count++] = node;
	}
	return nodes;
}

static struct link_scope scope_of(const struct guard *guard)
{
	return (struct link_scope){ guard->root_fd, guard->config->workspace_root,
				    guard->journal.state_folder };
}

bool hard_links_are_possible(const struct node *node, const struct stat *status)
{
	/* An open file that has lost its name here may be left with the one outside. */
	return !node->folder && status->st_nlink > (node->had_links ? 0 : 1);
}

/* Whether another view has removed the file by moving it into its journal, while it is open here.
 */
static bool is_kept_elsewhere(const struct request *rq, int fd, const struct stat *status)
{
	const struct node *node = rq->node;
	char path[PATH_MAX];

	if (node->folder || node->kept || status->st_nlink == 0 ||
	    !(node->names->former || node->outdated))
		return false;
	return file_read_link(AT_FDCWD, file_path_of(fd).text, path) == 0 &&
	       path_below(path, rq->guard->journal.state_folder);
}

static void find_names(const struct request *rq, const struct stat *status,
		       struct link_names *names)
{
	const struct guard *guard = rq->guard;
	const struct link_scope scope = scope_of(guard);
	const struct file_nodes nodes = nodes_of(rq, status);
	const ino_t original = nodes_shown_id(&guard->nodes, file_id_of(status)).inode;
	char path[PATH_MAX];

	link_names_release(names);
	link_names_add_indexed(names, &scope, &guard->link_index, status->st_ino, status);
	/* The index knows the names of a private copy as those of its original. */
	if (original != status->st_ino)
		link_names_add_indexed(names, &scope, &guard->link_index, original, status);

	for (size_t i = 0; i < nodes.count; i++)
		for (const struct node_name *name = nodes.each[i]->names; name; name = name->next)
			if (name_path(name, path) == 0)
				link_names_add(names, &scope, path, status);
}

static int renew_index(struct guard *guard)
{
	const struct link_scope scope = scope_of(guard);
	struct link_index index;

	guard_unlock(guard);
	loop_step_aside();
	const int r = link_index_build(&scope, &index);
	guard_lock(guard);
	if (r < 0)
		return r;

	link_index_release(&guard->link_index);
	guard->link_index = index;
	return 0;
}

/* Returns 0 if NAMES are all that the file has, and 1 if not. The guard may have been unlocked. */
static int compare_names(struct request *rq, const struct stat *status, struct link_names *names)
{
	find_names(rq, status, names);
	if (link_names_are_all(names, status))
		return 0;
	if (!link_index_is_outdated(&rq->guard->link_index, names, status))
		return 1;

	const int r = renew_index(rq->guard);
	if (r < 0)
		return r;

	find_names(rq, status, names);
	return link_names_are_all(names, status) ? request_park(rq, 0, NULL) : 1;
}

int hard_links_lead_outside(struct request *rq, const struct stat *status)
{
	auto_link_names struct link_names names = { 0 };

	return hard_links_are_possible(rq->node, status) ? compare_names(rq, status, &names) : 0;
}

/* The guard's descriptors of the original, each with its equal of the copy. */
struct reopening {
	int copy_fd;
	int result;
	size_t count;
	struct reopened {
		int old_fd;
		int new_fd;
	} * items;
};

static void reopening_release(struct reopening *reopening)
{
	for (size_t i = 0; i < reopening->count; i++)
		close_scoped(&reopening->items[i].new_fd);
	free(reopening->items);
}

static int add_reopened(struct reopening *reopening, int old_fd)
{
	const int flags = fcntl(old_fd, F_GETFL) & (O_PATH | O_ACCMODE);

	if (!ARRAY_MAKE_ROOM(reopening->items, reopening->count))
		return -ENOMEM;

	const int new_fd = content_open(reopening->copy_fd, flags);
	if (new_fd < 0)
		return new_fd;

	reopening->items[reopening->count++] = (struct reopened){ old_fd, new_fd };
	return locks_copy(old_fd, new_fd);
}

static void reopen(int old_fd, void *context)
{
	struct reopening *reopening = context;

	if (reopening->result == 0)
		reopening->result = add_reopened(reopening, old_fd);
}

static void reopen_all(const struct nodes *table, const struct node *node,
		       struct reopening *reopening)
{
	const struct handle *handle;

	LIST_FOREACH(handle, &node->handles, in_node)
		reopen(handle->fd, reopening);
	locks_each_fd(node, reopen, reopening);
	if (node->pin)
		reopen(nodes_held_fd(table, node), reopening);
}

/* The file that is to be replaced by a copy. */
struct linked_file {
	int fd;
	const struct stat *status;
	const struct rule *provisional;
	struct link_names names;
};

static void original_release(struct linked_file *original)
{
	link_names_release(&original->names);
}

/* The copy's arrival at a name is no change from outside. */
static void count_own(void *record, void *context)
{
	const struct link_name *name = record;
	struct guard *guard = context;
	const struct stat status = { .st_dev = name->folder.device,
				     .st_ino = name->folder.inode,
				     .st_mode = S_IFDIR };
	const struct node *folder = nodes_find(&guard->nodes, &status, PROTECTION_NONE);

	if (folder)
		event_queue_count_own(&guard->events, folder, path_name(name->key.path));
}

/* All that can fail is done before the first name changes. */
static int switch_to_copy(struct request *rq, const struct linked_file *original,
			  struct private_copy *copy)
{
	ASSERT_HELD(&rq->guard->lock);

	struct nodes *table = &rq->guard->nodes;
	const struct link_scope scope = scope_of(rq->guard);
	const struct file_nodes nodes = nodes_of(rq, original->status);
	scoped(reopening_release) struct reopening reopening = { .copy_fd = copy->fd };
	struct stat status;

	for (size_t i = 0; i < nodes.count; i++)
		reopen_all(table, nodes.each[i], &reopening);
	if (reopening.result < 0)
		return reopening.result;

	const int r = private_copy_install(copy, &scope, original->fd, original->status,
					   &original->names);
	if (r < 0)
		return r;
	if (fstat(copy->fd, &status) < 0)
		return last_error();

	/* The numbers stay, since reads in progress use them without the lock. */
	for (size_t i = 0; i < reopening.count; i++)
		dup3(reopening.items[i].new_fd, reopening.items[i].old_fd, O_CLOEXEC);
	nodes_swap_shown_ids(table, file_id_of(original->status), file_id_of(&status));
	for (size_t i = 0; i < nodes.count; i++) {
		node_observe(nodes.each[i], original->status);
		nodes_rebind(table, nodes.each[i], &status);
		place_note_own_change(rq, nodes.each[i], i == 0 ? original->provisional : NULL,
				      &status);
	}

	path_map_each(&original->names.paths, count_own, rq->guard);
	const struct link_name *name = path_map_any_within(&original->names.paths, "");
	if (name)
		view_journal_replaced(rq, name->key.path, original->status, &status);
	return 0;
}

static int replace_with_copy(struct request *rq, struct linked_file *original)
{
	const struct link_scope scope = scope_of(rq->guard);
	const size_t name_count = original->names.paths.count;
	auto_private_copy struct private_copy copy = PRIVATE_COPY_INIT;

	/* What is written to a copy without names is lost, so there must be no doubt of that. */
	if (name_count == 0 && original->names.failure < 0)
		return original->names.failure;

	guard_unlock(rq->guard);
	loop_step_aside();
	const int r =
		private_copy_make(&copy, &scope, original->fd, original->status, &original->names);
	guard_lock(rq->guard);

	find_names(rq, original->status, &original->names);
	if (original->names.paths.count != name_count || rq->node->writers ||
	    !node_is(rq->node, original->status))
		return -ESTALE;
	if (r < 0)
		return r;
	return switch_to_copy(rq, original, &copy);
}

static int break_links(struct request *rq, struct linked_file *original)
{
	int r = compare_names(rq, original->status, &original->names);
	if (r <= 0)
		return r;
	/* A name that was missed for want of memory would be parted from the others. */
	if (original->names.failure == -ENOMEM)
		return -ENOMEM;

	r = replace_with_copy(rq, original);
	if (r == -ENOSPC || r == -EDQUOT)
		return r;
	if (r == -ESTALE && clock_monotonic_ns() - loop_delivery()->arrived_ns < PATIENCE_NS)
		return request_park(rq, rq->now_ns + NS_PER_MS, NULL);
	if (r < 0)
		return refuse(&rq->refusal, RULE_OUTSIDE_LINK);
	return request_park(rq, 0, NULL);
}

int hard_links_break(struct request *rq, int fd, const struct stat *status,
		     const struct rule *provisional)
{
	struct node *node = rq->node;
	struct handle *handle = rq->handle;

	if (node->is_breaking_links)
		return request_park(rq, NEVER_NS, node);
	if (!hard_links_are_possible(node, status) && !is_kept_elsewhere(rq, fd, status))
		return 0;
	if (handle && status->st_nlink > 1 && handle->links_within == status->st_nlink)
		return 0;

	scoped(original_release) struct linked_file original = { .fd = fd,
								 .status = status,
								 .provisional = provisional };
	node->is_breaking_links = true;
	const int r = break_links(rq, &original);
	node->is_breaking_links = false;
	if (r < 0) {
		parking_signal(&rq->guard->parking, node);
		return r;
	}

	node->had_links = status->st_nlink > 1;
	if (handle)
		handle->links_within = status->st_nlink;
	return 0;
}

int hard_links_break_for_attributes(struct request *rq, const struct place *place, bool needs_owner)
{
	const bool may_be_refused =
		hard_links_are_possible(rq->node, &place->status) && !place_is_ours(place);

	/* The disk refuses such a change, but would allow it to a copy, which is ours. */
	if (may_be_refused && (needs_owner || access(file_path_of(place->fd).text, W_OK) < 0))
		return 0;
	return hard_links_break(rq, place->fd, &place->status, place_provisional(place));
}
