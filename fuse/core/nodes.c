/* The table of nodes and names, and the thread that closes removed files. */
#include "fuse/core/nodes.h"

#include <assert.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>

#include "fuse/core/handles.h"
#include "shared/base/clock.h"
#include "shared/base/scope.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

/* Being woken for each file would cost the guard more than closing it. */
#define GATHER_NS (500 * NS_PER_US)

/* Returns how many descriptors were taken; none only when it is time to stop. */
static unsigned take_pending(struct closer *closer, int ret_fds[static CLOSER_MAX_PENDING])
{
	HOLD(&closer->lock);

	if (closer->count == 0)
		closer->busy_until_ns = clock_monotonic_ns();
	while (closer->count == 0 && !closer->is_stopping)
		pthread_cond_wait(&closer->wake, &closer->lock);

	const struct timespec due = timespec_from_ns(clock_monotonic_ns() + GATHER_NS);
	if (!closer->is_stopping)
		pthread_cond_clockwait(&closer->wake, &closer->lock, CLOCK_MONOTONIC, &due);

	const unsigned count = closer->count;
	memcpy(ret_fds, closer->pending, count * sizeof(*ret_fds));
	closer->count = 0;
	return count;
}

static void *sweep(void *closer)
{
	int fds[CLOSER_MAX_PENDING];

	pthread_setname_np(pthread_self(), "closer");
	for (unsigned count; (count = take_pending(closer, fds));) {
		for (unsigned i = 0; i < count; i++) {
			close(fds[i]);
			/* This core is often that of the program which is removing. */
			sched_yield();
		}
	}
	return NULL;
}

static bool hand_over(struct closer *closer, int fd)
{
	HOLD(&closer->lock);

	if (!closer->is_started)
		closer->is_started = pthread_create(&closer->thread, NULL, sweep, closer) == 0;
	if (!closer->is_started || closer->count == CLOSER_MAX_PENDING)
		return false;

	closer->pending[closer->count++] = fd;
	closer->busy_until_ns = INT64_MAX;
	if (closer->count == 1)
		pthread_cond_signal(&closer->wake);
	return true;
}

/* Takes over FD. If the closer is behind, or cannot be started, the caller closes it. */
static void closer_close(struct closer *closer, int fd)
{
	if (!hand_over(closer, fd))
		close(fd);
}

/* Whether the closer has held a descriptor at any time after SINCE_NS. */
static bool closer_was_busy(struct closer *closer, int64_t since_ns)
{
	HOLD(&closer->lock);

	return closer->busy_until_ns > since_ns;
}

/* Returns once everything is closed. */
static void closer_stop(struct closer *closer)
{
	if (!closer->is_started)
		return;

	pthread_mutex_lock(&closer->lock);
	closer->is_stopping = true;
	pthread_cond_signal(&closer->wake);
	pthread_mutex_unlock(&closer->lock);
	pthread_join(closer->thread, NULL);
}

#define WATCHED_EVENTS                                                                 \
	(IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MODIFY | IN_ATTRIB | \
	 IN_CLOSE_WRITE)

static int compare_ids(const void *left, const void *right)
{
	const struct node *a = left;
	const struct node *b = right;

	const int order = file_id_compare(a->id, b->id);
	if (order != 0)
		return order;
	if (a->type != b->type)
		return TREE_COMPARE(a->type, b->type);
	return TREE_COMPARE(a->protection, b->protection);
}

static int compare_watches(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct node *)a)->folder->watch,
			    ((const struct node *)b)->folder->watch);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct node *nodes_get(const struct nodes *nodes, fuse_ino_t id)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a node's id is its address */
	return id == FUSE_ROOT_ID ? nodes->root : (struct node *)(uintptr_t)id;
}

fuse_ino_t nodes_id(const struct nodes *nodes, const struct node *node)
{
	return node == nodes->root ? FUSE_ROOT_ID : (uintptr_t)node;
}

static struct node blank_node(const struct stat *status, enum protection protection)
{
	return (struct node){
		.id = file_id_of(status),
		.type = status->st_mode & S_IFMT,
		/* A folder has one name, and processes that stand in it must not lose it. */
		.protection = S_ISDIR(status->st_mode) ? PROTECTION_NONE
						       : MIN(protection, PROTECTION_BLOCKED),
		.holds = 1,
		.told = stamp_of(status),
	};
}

struct node *nodes_find(const struct nodes *nodes, const struct stat *status,
			enum protection protection)
{
	const struct node wanted = blank_node(status, protection);

	return tree_find(&nodes->by_id, &wanted, compare_ids);
}

struct node *nodes_find_watched(const struct nodes *nodes, int watch)
{
	const struct node wanted = { .folder = &(struct node_folder){ .watch = watch } };

	return tree_find(&nodes->by_watch, &wanted, compare_watches);
}

struct node *nodes_add(struct nodes *nodes, const struct stat *status, enum protection protection)
{
	const bool is_folder = S_ISDIR(status->st_mode);
	auto_free struct node *node =
		malloc(sizeof(*node) + (is_folder ? sizeof(struct node_folder) : 0));
	if (!node)
		return NULL;

	*node = blank_node(status, protection);
	node->generation = nodes->generations++;
	node->own_round = node->doubted_round = nodes->round - 1;
	if (is_folder) {
		node->folder = (struct node_folder *)(node + 1);
		*node->folder = (struct node_folder){ .watch = -ENOENT };
	}
	if (!tsearch(node, &nodes->by_id, compare_ids))
		return NULL;
	LIST_INSERT_HEAD(&nodes->all, node, in_all);
	return take_ptr(&node);
}

bool nodes_watch(struct nodes *nodes, struct node *node, int fd)
{
	const int watch = inotify_watch_folder(nodes->inotify_fd, fd, WATCHED_EVENTS);

	if (node_is_watched(node))
		return watch < 0 || watch == node->folder->watch;
	if (watch < 0 && watch != -EACCES && !nodes->warned_unwatched) {
		log_line("%s, so the kernel caches such folders only briefly",
			 inotify_advice(watch));
		nodes->warned_unwatched = true;
	}
	if (watch < 0)
		return true;

	node->folder->watch = watch;
	void *const *listed = tsearch(node, &nodes->by_watch, compare_watches);
	if (!listed || *listed != node)
		node->folder->watch = -ENOMEM;
	return true;
}

void nodes_retire(struct nodes *nodes, struct node *node)
{
	if (node->retired)
		return;

	node->retired = true;
	tdelete(node, &nodes->by_id, compare_ids);
	if (node->folder && node_is_watched(node)) {
		tdelete(node, &nodes->by_watch, compare_watches);
		inotify_rm_watch(nodes->inotify_fd, node->folder->watch);
		node->folder->watch = -ENOENT;
	}
}

void nodes_rebind(struct nodes *nodes, struct node *node, const struct stat *status)
{
	struct node *stale = nodes_find(nodes, status, node->protection);

	if (stale)
		nodes_retire(nodes, stale);
	nodes_retire(nodes, node);
	node->id = file_id_of(status);
	node->told = stamp_of(status);
	node->retired = !tsearch(node, &nodes->by_id, compare_ids);
}

struct shown_id {
	struct file_id id;
	struct file_id shown;
};

static int compare_shown_ids(const void *a, const void *b)
{
	return file_id_compare(*(const struct file_id *)a, *(const struct file_id *)b);
}

static struct shown_id *obtain_shown_id(struct nodes *nodes, struct file_id id)
{
	struct shown_id *known = tree_find(&nodes->shown_ids, &id, compare_shown_ids);
	if (known || nodes->shown_id_count == MAX_SHOWN_IDS)
		return known;

	auto_free struct shown_id *added = malloc(sizeof(*added));
	if (!added)
		return NULL;
	*added = (struct shown_id){ id, id };
	if (!tsearch(added, &nodes->shown_ids, compare_shown_ids))
		return NULL;
	nodes->shown_id_count++;
	return take_ptr(&added);
}

void nodes_swap_shown_ids(struct nodes *nodes, struct file_id a, struct file_id b)
{
	struct shown_id *first = obtain_shown_id(nodes, a);
	struct shown_id *second = obtain_shown_id(nodes, b);
	if (!first || !second)
		return;

	const struct file_id shown = first->shown;
	first->shown = second->shown;
	second->shown = shown;
}

struct file_id nodes_shown_id(const struct nodes *nodes, struct file_id id)
{
	const struct shown_id *known = tree_find(&nodes->shown_ids, &id, compare_shown_ids);

	return known ? known->shown : id;
}

static void unpin(struct nodes *nodes, struct node *node)
{
	if (!node || !node->pin)
		return;

	closer_close(&nodes->closer, nodes->pins[node->pin - 1].fd);
	nodes->pins[node->pin - 1].node = NULL;
	node->pin = 0;
}

void nodes_pin(struct nodes *nodes, struct node *node, int fd)
{
	unsigned place = nodes->next_pin;

	unpin(nodes, node);
	/* Most pins go within moments, so a free place is sought before the oldest is taken. */
	for (unsigned tried = 0; tried < MAX_PINS && nodes->pins[place].node; tried++)
		place = (place + 1) % MAX_PINS;
	unpin(nodes, nodes->pins[place].node);

	nodes->pins[place].node = node;
	nodes->pins[place].fd = fd;
	nodes->next_pin = (place + 1) % MAX_PINS;
	node->pin = (uint8_t)(place + 1);
}

bool nodes_give_back_room(struct nodes *nodes, int64_t since_ns)
{
	bool any = false;

	for (unsigned i = 0; i < MAX_PINS; i++) {
		struct node *node = nodes->pins[i].node;

		if (node && node->names->former && LIST_EMPTY(&node->handles)) {
			unpin(nodes, node);
			any = true;
		}
	}
	return any || closer_was_busy(&nodes->closer, since_ns);
}

int nodes_held_fd(const struct nodes *nodes, const struct node *node)
{
	if (node->pin)
		return nodes->pins[node->pin - 1].fd;
	return LIST_EMPTY(&node->handles) ? -EBADF : LIST_FIRST(&node->handles)->fd;
}

/* NOLINTBEGIN(misc-no-recursion): freeing a node may free its parents, and PATH_MAX bounds those */
static void free_name(struct nodes *nodes, struct node_name *name)
{
	struct node *parent = name->parent;
	struct node_name **place = &name->node->names;

	while (*place != name)
		place = &(*place)->next;
	*place = name->next;
	if (!name->former)
		tdelete(name->text, &parent->folder->children, compare_names);
	free(name);
	nodes_unhold(nodes, parent);
}

static void free_if_unused(struct nodes *nodes, struct node *node)
{
	if (node->lookups || node->holds)
		return;

	nodes_retire(nodes, node);
	unpin(nodes, node);
	while (node->names)
		free_name(nodes, node->names);
	LIST_REMOVE(node, in_all);
	free(node);
}

void nodes_unhold(struct nodes *nodes, struct node *node)
{
	assert(node->holds > 0);
	node->holds--;
	free_if_unused(nodes, node);
}
/* NOLINTEND(misc-no-recursion) */

void nodes_forget(struct nodes *nodes, struct node *node, uint64_t lookups)
{
	node->lookups -= MIN(lookups, node->lookups);
	free_if_unused(nodes, node);
}

struct node_name *name_find(const struct node *parent, const char *text)
{
	char *found = tree_find(&parent->folder->children, text, compare_names);

	return found ? (struct node_name *)(found - offsetof(struct node_name, text)) : NULL;
}

void name_detach(struct nodes *nodes, struct node_name *name)
{
	if (!name)
		return;
	if (name->node->names != name || name->next) {
		free_name(nodes, name);
		return;
	}
	tdelete(name->text, &name->parent->folder->children, compare_names);
	name->former = true;
}

static bool is_within(const struct node *inner, const struct node *folder)
{
	while (inner && inner != folder)
		inner = inner->names ? inner->names->parent : NULL;
	return inner != NULL;
}

int name_attach(struct nodes *nodes, struct node *parent, const char *text, struct node *node)
{
	struct node_name *name = name_find(parent, text);
	if (name && name->node == node)
		return 0;
	if (node->folder && is_within(parent, node))
		return -ELOOP;
	name_detach(nodes, name);

	name = malloc(MAX(sizeof(*name), offsetof(struct node_name, text) + strlen(text) + 1));
	if (!name)
		return -ENOMEM;
	*name = (struct node_name){ .parent = parent, .node = node, .next = node->names };
	strcpy(name->text, text);
	if (!tsearch(name->text, &parent->folder->children, compare_names)) {
		free(name);
		return -ENOMEM;
	}
	parent->holds++;
	node->names = name;

	if (name->next)
		nodes->renames++;
	if (name->next && (name->next->former || node->folder))
		free_name(nodes, name->next);
	return 0;
}

int name_path(const struct node_name *name, char ret_path[static PATH_MAX])
{
	char *start = ret_path + PATH_MAX;

	for (char end = '\0'; name; name = name->parent->names, end = '/') {
		const size_t length = strlen(name->text);

		if ((size_t)(start - ret_path) <= length) {
			*ret_path = '\0';
			return -ENAMETOOLONG;
		}
		*--start = end;
		start = memcpy(start - length, name->text, length);
	}
	if (start == ret_path + PATH_MAX)
		*--start = '\0';
	memmove(ret_path, start, (size_t)(ret_path + PATH_MAX - start));
	return 0;
}

int node_path(const struct node *node, char ret_path[static PATH_MAX])
{
	return name_path(node->names, ret_path);
}

void node_observe(struct node *node, const struct stat *status)
{
	if (!node->writers && !stamp_matches(node->told, status)) {
		node->outdated = true;
		node->changed_outside |= node->told.size != status->st_size ||
					 node->told.modified_ns != timespec_to_ns(status->st_mtim);
		node->pages_trusted = false;
	}
	node->told = stamp_of(status);
	node->had_links |= status->st_nlink > 1;
}

bool node_keeps_pages(struct node *node, const struct stat *status)
{
	node_observe(node, status);
	if (node->pages_trusted)
		return true;

	/* A file that changed within this tick of the filesystem's clock could again, unseen. */
	const bool whole_seconds = status->st_ctim.tv_nsec == 0;
	const int64_t age_ns = clock_ns(CLOCK_REALTIME_COARSE) - node->told.changed_ns;
	node->pages_trusted = age_ns > (whole_seconds ? 2 * NS_PER_SECOND : 0);
	node->outdated = false;
	return false;
}

int nodes_init(struct nodes *nodes, int root_fd)
{
	struct stat status;

	nodes->closer = (struct closer)CLOSER_INIT;
	nodes->inotify_fd = checked(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	if (fstat(root_fd, &status) < 0)
		return last_error();

	nodes->root = nodes_add(nodes, &status, PROTECTION_NONE);
	if (!nodes->root)
		return -ENOMEM;
	nodes_watch(nodes, nodes->root, root_fd);
	return 0;
}

/* The kernel forgets nothing at unmount, so whatever it knew is freed here. */
void nodes_release(struct nodes *nodes)
{
	for (struct node *node = LIST_FIRST(&nodes->all), *after; node; node = after) {
		after = LIST_NEXT(node, in_all);
		for (struct node_name *name = node->names, *next; name; name = next) {
			next = name->next;
			free(name);
		}
		if (node->folder)
			tree_release(&node->folder->children);
		if (node->pin)
			close(nodes->pins[node->pin - 1].fd);
		free(node);
	}
	closer_stop(&nodes->closer);
	tree_release(&nodes->by_id);
	tree_release(&nodes->by_watch);
	tdestroy(nodes->shown_ids, free);
	inotify_discard(nodes->inotify_fd);
}
