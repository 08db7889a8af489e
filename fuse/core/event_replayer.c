#include "fuse/core/event_replayer.h"

#include "fuse/core/sight.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* A job waits for any folder or file that a program has locked, but the watcher must go on. */
#define PATIENCE_NS (20 * NS_PER_MS)

/* What a new folder holds is announced once watchers have had time to enter it. */
#define CONTENTS_DELAY_NS (20 * NS_PER_MS)
#define MAX_CONTENTS_ANNOUNCED 1000 /* until the queue is next empty */

int event_replayer_start(struct guard *guard, const char *mountpoint, int view_fd)
{
	const int r = event_thread_start(&guard->event_thread, mountpoint, view_fd);
	if (r < 0)
		return r;

	HOLD(&guard->lock);
	event_queue_enable(&guard->events, guard->notices_fd);
	return 0;
}

bool event_replayer_has_work(struct guard *guard)
{
	HOLD(&guard->lock);

	return !event_queue_is_idle(&guard->events);
}

bool event_replayer_must_keep(const struct name *name)
{
	if (!name)
		return false;
	return name->node->folder ? name->node->folder->was_entered
				  : !LIST_EMPTY(&name->node->handles);
}

/* The events, of those in MASK, to raise for a name that now has STATUS. */
static uint32_t events_of_present(uint32_t mask, const struct stat *status, bool must_keep)
{
	/* A file that replaces another is just created. A folder's watchers have more to forget. */
	if (!(mask & IN_ISDIR) || !(mask & IN_CREATE) || must_keep)
		mask &= ~(uint32_t)(IN_DELETE | IN_ISDIR);
	if (!S_ISREG(status->st_mode))
		mask &= ~(uint32_t)(IN_MODIFY | IN_CLOSE_WRITE);
	/* To start a program fails while it is open for writing, however briefly. */
	if (status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))
		mask &= ~(uint32_t)IN_CLOSE_WRITE;
	return mask;
}

/* Whether JOB's folder has only moved. If so, JOB takes over the entry of its new name. */
static bool take_arrival(struct guard *guard, struct event_job *job)
{
	struct queued_event *arrival = event_queue_find_arrival(&guard->events);
	struct stat status;

	if (!arrival || job->mask != (IN_DELETE | IN_ISDIR) ||
	    arrival->mask != EVENTS_OF_NEW_FILE ||
	    event_replayer_must_keep(name_find(arrival->node, arrival->name)))
		return false;
	if (node_path(arrival->node, job->new_path) < 0 ||
	    path_push(job->new_path, arrival->name) < 0 ||
	    !sight_shows(guard->policy, job->new_path, true))
		return false;
	if (file_stat_beneath(guard->root_fd, job->new_path, &status) < 0 ||
	    !S_ISDIR(status.st_mode))
		return false;

	arrival->mask = 0;
	return true;
}

static uint32_t events_of_missing(struct guard *guard, struct event_job *job, const char *path)
{
	if (!(job->mask & IN_DELETE) || mount_point_find(guard->events.current.node, job->name) ||
	    !sight_shows(guard->policy, path, job->mask & IN_ISDIR))
		return 0;
	if (take_arrival(guard, job))
		return job->mask | IN_MOVED_TO;
	return job->mask & (IN_DELETE | IN_ISDIR);
}

static uint32_t events_of_name(struct guard *guard, struct event_job *job)
{
	const struct node *folder = guard->events.current.node;
	char path[PATH_MAX];
	struct stat status;

	if (path_join(path, job->folder, job->name) < 0)
		return 0;

	const int r = file_stat_beneath(guard->root_fd, path, &status);
	if (r == -ENOENT)
		return events_of_missing(guard, job, path);
	if (r < 0 || !sight_shows(guard->policy, path, S_ISDIR(status.st_mode)))
		return 0;

	if ((job->mask & IN_ISDIR) && !sight_shows(guard->policy, path, true))
		job->mask &= ~(uint32_t)IN_DELETE;
	job->type = status.st_mode & S_IFMT;
	return events_of_present(job->mask, &status,
				 event_replayer_must_keep(name_find(folder, job->name)));
}

/* The events to raise for the current entry, which JOB is set up for. */
static uint32_t plan_job(struct guard *guard, struct event_job *job)
{
	const struct node *node = guard->events.current.node;

	job->mask = guard->events.current.mask;
	strcpy(job->name, guard->events.current.name);

	/* A watch keeps its inode in the kernel. */
	if (node->lookups == 0 && node != guard->nodes.root)
		return 0;
	if ((job->mask & IN_DELETE_SELF) && event_replayer_is_lost(node))
		return IN_DELETE_SELF | (node->folder ? IN_ISDIR : 0);
	if (!node->folder || node->retired || (node->names && node->names->former) ||
	    node_path(node, job->folder) < 0)
		return 0;
	if (*job->name)
		return events_of_name(guard, job);
	return sight_enters(guard->policy, job->folder) ? job->mask & (IN_MODIFY | IN_ATTRIB) : 0;
}

/* Inotify is silent on what was put in a folder before anyone could watch that. */
static void announce_contents(struct guard *guard, struct node *folder)
{
	struct event_queue *queue = &guard->events;
	const int64_t due_ns = clock_monotonic_ns() + CONTENTS_DELAY_NS;
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	if (queue->contents_announced == MAX_CONTENTS_ANNOUNCED || node_path(folder, path) < 0 ||
	    guard_path_class(guard, folder, path)->in_dependency)
		return;

	listing_read(guard->root_fd, path, &listing);
	for (int i = 0; i < listing.count && queue->contents_announced < MAX_CONTENTS_ANNOUNCED;
	     i++) {
		event_queue_add(queue, folder, listing.entries[i]->d_name, EVENTS_OF_NEW_FILE,
				due_ns);
		queue->contents_announced++;
	}
}

static void finish_job(struct guard *guard)
{
	struct event_queue *queue = &guard->events;
	const uint32_t mask = queue->current.mask;
	const struct name *name =
		*queue->current.name ? name_find(queue->current.node, queue->current.name) : NULL;

	if (name && name->node->folder && (mask & IN_CREATE))
		announce_contents(guard, name->node);
	if (name && (mask & EVENTS_OF_NEW_FILE)) {
		name->node->awaits_close = !(mask & IN_CLOSE_WRITE);
		name->node->changed_outside = false;
	}
	event_queue_finish(queue, &guard->nodes);
	if (event_queue_is_idle(queue))
		queue->contents_announced = 0;
}

/* Finishes the current entry and plans the next. Returns its node's id, or 0 if none is due. */
static fuse_ino_t next_job(struct guard *guard, int64_t deadline_ns, struct event_job *job)
{
	struct event_queue *queue = &guard->events;
	const int64_t now_ns = clock_monotonic_ns();
	HOLD(&guard->lock);

	if (queue->current.node)
		finish_job(guard);
	if (now_ns >= deadline_ns || !event_queue_begin(queue, now_ns))
		return 0;

	job->mask = queue->current.mask = plan_job(guard, job);
	return nodes_id(&guard->nodes, queue->current.node);
}

static bool start_job(struct guard *guard, pthread_mutex_t *round, int64_t deadline_ns)
{
	struct event_job job;
	HOLD(round);

	const fuse_ino_t node = next_job(guard, deadline_ns, &job);
	if (!node)
		return false;

	/* A removal does not look its name up if the kernel has the answer cached. */
	if (job.mask & IN_DELETE)
		notices_send(&(struct notices){ &(struct notice){ node, 0, job.name }, 1, false },
			     guard->session);
	if (job.mask)
		event_thread_submit(&guard->event_thread, &job);
	return true;
}

void event_replayer_work(struct guard *guard, pthread_mutex_t *round, int64_t deadline_ns)
{
	if (!event_replayer_has_work(guard))
		return;

	while (event_thread_await(&guard->event_thread, clock_monotonic_ns() + PATIENCE_NS) &&
	       start_job(guard, round, deadline_ns))
		;
}
