/* The queue of outside changes that the view's inotify watchers have yet to hear of. */
#include "fuse/core/event_queue.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "shared/base/error.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct own_change {
	struct path_key key;
	unsigned count;
};

struct event_key {
	char text[32 + NAME_MAX];
};

/* No two nodes have the same generation, even if one has taken the other's address. */
static struct event_key key_of(const struct node *node, const char *name)
{
	struct event_key key;

	snprintf(key.text, sizeof(key.text), "%" PRIx32 "/%s", node->generation, name);
	return key;
}

void event_queue_enable(struct event_queue *queue, int wake_fd)
{
	queue->is_enabled = true;
	queue->wake_fd = wake_fd;
	TAILQ_INIT(&queue->in_order);
}

void event_queue_release(struct event_queue *queue)
{
	path_map_clear(&queue->by_name);
	path_map_clear(&queue->own_changes);
}

/* A change that is not counted is at worst reported twice. */
void event_queue_count_own(struct event_queue *queue, const struct node *folder, const char *name)
{
	if (!queue->is_enabled || !node_is_watched(folder) ||
	    queue->own_changes.count == MAX_QUEUED_EVENTS)
		return;

	struct own_change *change =
		path_map_put(&queue->own_changes, key_of(folder, name).text, sizeof(*change));
	if (change)
		change->count++;
}

bool event_queue_take_own(struct event_queue *queue, const struct node *folder, const char *name)
{
	struct own_change *change = path_map_get(&queue->own_changes, key_of(folder, name).text);

	if (!change || change->count == 0)
		return false;
	change->count--;
	return true;
}

bool event_queue_had_own(const struct event_queue *queue, const struct node *folder,
			 const char *name)
{
	return path_map_get(&queue->own_changes, key_of(folder, name).text);
}

void event_queue_end_round(struct event_queue *queue)
{
	path_map_clear(&queue->own_changes);
}

static void put(struct event_queue *queue, struct node *node, const char *name, uint32_t mask,
		int64_t due_ns)
{
	if (event_queue_is_idle(queue))
		eventfd_write(queue->wake_fd, 1);

	struct outside_event *event =
		path_map_put(&queue->by_name, key_of(node, name).text, sizeof(*event));
	if (!event)
		return;

	if (!event->node) {
		event->node = node;
		event->name = path_name(event->key.path);
		event->due_ns = due_ns;
		node->holds++;
		TAILQ_INSERT_TAIL(&queue->in_order, event, in_order);
	}
	event->mask |= mask;
}

void event_queue_add(struct event_queue *queue, struct node *folder, const char *name,
		     uint32_t mask, int64_t due_ns)
{
	if (!queue->is_enabled)
		return;
	if (queue->by_name.count < MAX_QUEUED_EVENTS || event_queue_has(queue, folder, name)) {
		put(queue, folder, name, mask, due_ns);
		return;
	}

	if (!queue->has_warned)
		log_line("too much changed at once outside the view, so its watchers hear only "
			 "which folders changed; restart any that is out of date");
	queue->has_warned = true;
	put(queue, folder, "", IN_MODIFY | IN_ATTRIB, due_ns);
}

void event_queue_note_move(struct event_queue *queue, const struct node *folder, const char *name,
			   uint32_t cookie)
{
	struct outside_event *event = path_map_get(&queue->by_name, key_of(folder, name).text);

	if (event)
		event->cookie = cookie;
}

struct outside_event *event_queue_find_arrival(const struct event_queue *queue)
{
	struct outside_event *next = TAILQ_FIRST(&queue->in_order);

	/* The folder's loss of its old name is queued between the two. */
	if (next && next->mask == IN_DELETE_SELF)
		next = TAILQ_NEXT(next, in_order);
	return next && next->cookie && next->cookie == queue->current.cookie ? next : NULL;
}

void event_queue_add_loss(struct event_queue *queue, struct node *node)
{
	if (queue->is_enabled && queue->by_name.count < MAX_QUEUED_EVENTS)
		put(queue, node, "", IN_DELETE_SELF, 0);
}

bool event_queue_is_current(const struct event_queue *queue, const struct node *folder,
			    const char *name)
{
	return queue->current.node == folder && text_equal(queue->current.name, name);
}

bool event_queue_has(const struct event_queue *queue, const struct node *folder, const char *name)
{
	return path_map_get(&queue->by_name, key_of(folder, name).text) ||
	       event_queue_is_current(queue, folder, name);
}

bool event_queue_begin(struct event_queue *queue, int64_t now_ns)
{
	struct outside_event *event = TAILQ_FIRST(&queue->in_order);

	if (!event || event->due_ns > now_ns)
		return false;

	queue->current.node = event->node;
	queue->current.mask = event->mask;
	queue->current.cookie = event->cookie;
	queue->current.may_delete = false;
	text_copy(queue->current.name, sizeof(queue->current.name), event->name);
	TAILQ_REMOVE(&queue->in_order, event, in_order);
	path_map_remove(&queue->by_name, event);
	return true;
}

void event_queue_finish(struct event_queue *queue, struct nodes *nodes)
{
	nodes_unhold(nodes, take_ptr(&queue->current.node));
}
