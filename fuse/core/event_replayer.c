/* Replaying outside changes: the thread that makes the calls, then the planning of its jobs. */
#include "fuse/core/event_replayer.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include "fuse/core/guard.h"
#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define LINGER_NS NS_PER_MS /* in the view, after a job */
#define PAUSE_NS (2 * NS_PER_SECOND)

struct open_view {
	int root_fd;
	int private_fd;
};

/* Descriptors go past the C library, where ThreadSanitizer would take them for the guard's. */
static void close_own(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

static int open_own(int folder_fd, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (uint64_t)flags,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
	};

	return (int)syscall(SYS_openat2, folder_fd, path_or_dot(path), &how, sizeof(how));
}

/* Gives the calling thread a table of descriptors that holds only KEPT_FD, if that. */
static int leave_shared_table(int kept_fd)
{
	if (syscall(SYS_close_range, MAX(kept_fd + 1, 0), ~0U, CLOSE_RANGE_UNSHARE) < 0) {
		/* Before Linux 5.9. */
		if (unshare(CLONE_FILES) < 0)
			return last_error();
		for (int fd = getdtablesize() - 1; fd > kept_fd && fd >= 0; fd--)
			close_own(&fd);
	}
	for (int fd = 0; fd < kept_fd; fd++)
		close_own(&fd);
	return 0;
}

static void enter_view(const struct event_thread *self, struct open_view *view)
{
	view->root_fd = self->view_fd;
	if (self->mountpoint)
		view->root_fd = (int)syscall(SYS_openat, AT_FDCWD, self->mountpoint, O_PATH);
	view->private_fd = open_own(view->root_fd, self->private_folder.text, O_PATH | O_DIRECTORY);
}

static void leave_view(const struct event_thread *self, const struct open_view *view)
{
	close_own(&view->private_fd);
	if (self->mountpoint)
		close_own(&view->root_fd);
}

static void raise_deletion(struct event_thread *self, int folder_fd, const char *name,
			   uint32_t mask)
{
	self->step = IN_DELETE;
	unlinkat(folder_fd, name, mask & IN_ISDIR ? AT_REMOVEDIR : 0);
	self->step = 0;
}

static bool raise_creation(struct event_thread *self, int folder_fd, const char *name, mode_t type)
{
	int r;

	self->step = IN_CREATE;
	if (S_ISDIR(type))
		r = mkdirat(folder_fd, name, 0);
	else if (S_ISLNK(type))
		r = symlinkat(".", folder_fd, name);
	else
		r = mknodat(folder_fd, name, type, 0);
	self->step = 0;
	return r == 0;
}

/* The kernel reports setting both times as IN_ATTRIB, and setting the second alone as IN_MODIFY. */
static void raise_change(int folder_fd, const char *name, uint32_t event)
{
	const struct timespec times[] = {
		{ .tv_nsec = event == IN_ATTRIB ? UTIME_NOW : UTIME_OMIT }, { .tv_nsec = UTIME_NOW }
	};

	utimensat(folder_fd, path_or_dot(name), times, AT_SYMLINK_NOFOLLOW);
}

static void raise_closing(int folder_fd, const char *name)
{
	const int fd = open_own(folder_fd, name, O_WRONLY | O_NONBLOCK);

	close_own(&fd);
}

static void raise_move(struct event_thread *self, const struct open_view *view, int from_fd,
		       const struct event_job *job)
{
	const char *name = path_name(job->new_path);
	char folder[PATH_MAX];

	path_pop(strcpy(folder, job->new_path));
	scoped(close_own) const int to_fd = open_own(view->root_fd, folder, O_PATH | O_DIRECTORY);

	self->step = IN_DELETE;
	const int r = renameat2(from_fd, job->name, to_fd, name, RENAME_NOREPLACE);
	self->step = 0;
	if (r < 0) {
		raise_deletion(self, from_fd, job->name, IN_ISDIR);
		raise_creation(self, to_fd, name, S_IFDIR);
	}

	/* A lookup puts the real folder in the placeholder's place, for whoever stands in it. */
	UNUSED scoped(close_own) const int moved = open_own(to_fd, name, O_PATH | O_DIRECTORY);
}

static void do_job(struct event_thread *self, const struct open_view *view,
		   const struct event_job *job)
{
	uint32_t mask = job->mask;

	if (mask & IN_DELETE_SELF) {
		raise_deletion(self, view->private_fd, EVENT_LOST_NAME, mask);
		return;
	}

	scoped(close_own) const int fd = open_own(view->root_fd, job->folder, O_PATH | O_DIRECTORY);
	if (fd < 0)
		return;

	if (mask & IN_MOVED_TO)
		raise_move(self, view, fd, job);
	else if (mask & IN_DELETE)
		raise_deletion(self, fd, job->name, mask);
	/* A name that is in use cannot be made anew, and is reported as changed instead. */
	if ((mask & IN_CREATE) && !raise_creation(self, fd, job->name, job->type))
		mask |= IN_MODIFY;
	if (mask & IN_MODIFY)
		raise_change(fd, job->name, IN_MODIFY);
	if (mask & IN_ATTRIB)
		raise_change(fd, job->name, IN_ATTRIB);
	if (mask & IN_CLOSE_WRITE)
		raise_closing(fd, job->name);
}

/* Returns false once DEADLINE_NS has passed. */
static bool await_change(struct event_thread *self, int64_t deadline_ns)
{
	ASSERT_HELD(&self->lock);

	const struct timespec deadline = timespec_from_ns(deadline_ns);

	return pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool may_work(const struct event_thread *self)
{
	return self->is_busy && !self->is_stopping && clock_monotonic_ns() >= self->paused_until_ns;
}

/* Does jobs for as long as they follow each other closely. */
static void work_in_view(struct event_thread *self)
{
	ASSERT_HELD(&self->lock);

	struct open_view view;

	self->is_in_view = true;
	pthread_mutex_unlock(&self->lock);
	enter_view(self, &view);
	pthread_mutex_lock(&self->lock);

	while (may_work(self)) {
		pthread_mutex_unlock(&self->lock);
		if (view.private_fd >= 0)
			do_job(self, &view, &self->job);
		pthread_mutex_lock(&self->lock);

		self->is_busy = false;
		pthread_cond_broadcast(&self->changed);
		await_change(self, clock_monotonic_ns() + LINGER_NS);
	}

	leave_view(self, &view);
	self->is_in_view = false;
	pthread_cond_broadcast(&self->changed);
}

static void *work(void *context)
{
	struct event_thread *self = context;
	HOLD(&self->lock);

	const int r = leave_shared_table(self->view_fd);
	self->id = r < 0 ? r : gettid();
	pthread_cond_broadcast(&self->changed);
	if (r < 0)
		return NULL;

	while (!self->is_stopping) {
		if (may_work(self))
			work_in_view(self);
		else if (self->is_busy)
			await_change(self, self->paused_until_ns);
		else
			pthread_cond_wait(&self->changed, &self->lock);
	}
	close_own(&self->view_fd);
	self->id = 0;
	return NULL;
}

static int event_thread_start(struct event_thread *self, const char *mountpoint, int view_fd)
{
	self->mountpoint = mountpoint;
	self->view_fd = view_fd;
	self->private_folder = draft_name_new(arc4random());
	pthread_mutex_init(&self->lock, NULL);
	pthread_cond_init(&self->changed, NULL);

	HOLD(&self->lock);
	const int r = -pthread_create(&self->thread, NULL, work, self);
	if (r < 0)
		return r;

	self->has_started = true;
	while (self->id == 0)
		pthread_cond_wait(&self->changed, &self->lock);
	return MIN(self->id, 0);
}

void event_thread_stop(struct event_thread *self)
{
	if (!self->has_started)
		return;

	pthread_mutex_lock(&self->lock);
	self->is_stopping = true;
	pthread_cond_broadcast(&self->changed);
	pthread_mutex_unlock(&self->lock);
	pthread_join(self->thread, NULL);
}

/* The thread must be idle. */
static void event_thread_submit(struct event_thread *self, const struct event_job *job)
{
	HOLD(&self->lock);

	self->job = *job;
	self->is_busy = true;
	pthread_cond_broadcast(&self->changed);
}

/* Returns whether the thread is idle by DEADLINE_NS. */
static bool event_thread_await(struct event_thread *self, int64_t deadline_ns)
{
	HOLD(&self->lock);

	while (self->is_busy && await_change(self, deadline_ns))
		;
	return !self->is_busy;
}

void event_thread_pause(struct event_thread *self)
{
	if (!self->has_started)
		return;

	HOLD(&self->lock);
	const int64_t now_ns = clock_monotonic_ns();
	self->paused_until_ns = now_ns + PAUSE_NS;
	while (self->is_in_view && await_change(self, now_ns + PAUSE_NS / 2))
		;
}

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
	event_queue_enable(&guard->events, guard->invalidations_fd);
	return 0;
}

bool event_replayer_has_work(struct guard *guard)
{
	HOLD(&guard->lock);

	return !event_queue_is_idle(&guard->events);
}

bool event_replayer_must_keep(const struct node_name *name)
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
	struct outside_event *arrival = event_queue_find_arrival(&guard->events);
	struct stat status;

	if (!arrival || job->mask != (IN_DELETE | IN_ISDIR) ||
	    arrival->mask != EVENTS_OF_NEW_FILE ||
	    event_replayer_must_keep(name_find(arrival->node, arrival->name)))
		return false;
	if (node_path(arrival->node, job->new_path) < 0 ||
	    path_push(job->new_path, arrival->name) < 0 || !guard_shows(guard, job->new_path, true))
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
	    !guard_shows(guard, path, job->mask & IN_ISDIR))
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
	if (r < 0 || !guard_shows(guard, path, S_ISDIR(status.st_mode)))
		return 0;

	if ((job->mask & IN_ISDIR) && !guard_shows(guard, path, true))
		job->mask &= ~(uint32_t)IN_DELETE;
	job->type = status.st_mode & S_IFMT;
	return events_of_present(job->mask, &status,
				 event_replayer_must_keep(name_find(folder, job->name)));
}

/* The events to raise for the current entry, which JOB is set up for. */
static uint32_t plan_job(struct guard *guard, struct event_job *job)
{
	ASSERT_HELD(&guard->lock);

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
	return guard_can_list(guard, job->folder) ? job->mask & (IN_MODIFY | IN_ATTRIB) : 0;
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
	ASSERT_HELD(&guard->lock);

	struct event_queue *queue = &guard->events;
	const uint32_t mask = queue->current.mask;
	const struct node_name *name =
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
		invalidations_send(
			&(struct invalidations){ &(struct invalidation){ node, 0, job.name }, 1,
						 false },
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
