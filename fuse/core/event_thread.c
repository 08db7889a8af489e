#include "fuse/core/event_thread.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"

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

/* Called with the lock held. Returns false once DEADLINE_NS has passed. */
static bool await_change(struct event_thread *self, int64_t deadline_ns)
{
	const struct timespec deadline = timespec_from_ns(deadline_ns);

	return pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool may_work(const struct event_thread *self)
{
	return self->is_busy && !self->is_stopping && clock_monotonic_ns() >= self->paused_until_ns;
}

/* Called with the lock held. Does jobs for as long as they follow each other closely. */
static void work_in_view(struct event_thread *self)
{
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

int event_thread_start(struct event_thread *self, const char *mountpoint, int view_fd)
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

void event_thread_submit(struct event_thread *self, const struct event_job *job)
{
	HOLD(&self->lock);

	self->job = *job;
	self->is_busy = true;
	pthread_cond_broadcast(&self->changed);
}

bool event_thread_await(struct event_thread *self, int64_t deadline_ns)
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
