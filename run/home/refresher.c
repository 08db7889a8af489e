#include "run/home/refresher.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "shared/base/thread.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"

/* Events only make it quick: there are none for a link's target, or on a network filesystem. */
#define ROUND_MS 2000
#define PAUSE_MS 5 /* between rounds, however fast the events come */
#define EVENTS (IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE | IN_ONLYDIR)

static void ignore_event(UNUSED const struct inotify_event *event, UNUSED void *context)
{
}

static void *follow(void *context)
{
	struct refresher *refresher = context;
	struct pollfd sources[] = {
		{ .fd = refresher->stop_fd, .events = POLLIN },
		{ .fd = refresher->inotify_fd, .events = POLLIN },
	};

	while (poll(sources, 1, PAUSE_MS) <= 0) {
		poll(sources, COUNT_OF(sources), ROUND_MS);
		if (sources[1].revents)
			inotify_drain(refresher->inotify_fd, ignore_event, NULL);
		settings_refresh(refresher->settings, &refresher->error);
	}
	return NULL;
}

static void watch(int inotify_fd, const struct settings_source *source)
{
	char folder[PATH_MAX];

	if (path_resolve(source->path, folder) < 0)
		return;
	if (source->kind == SOURCE_LOGIN) {
		path_pop(folder);
		inotify_add_watch(inotify_fd, source->copy.kept, EVENTS);
	}
	inotify_add_watch(inotify_fd, folder, EVENTS);
}

static bool is_followed(const struct settings_source *source)
{
	return source->kind == SOURCE_FOLDER || source->kind == SOURCE_LOGIN;
}

int refresher_start(struct refresher *refresher, const struct settings *settings)
{
	const struct settings_source *source;
	bool has_work = false;

	STAILQ_FOREACH(source, &settings->sources, next)
		has_work |= is_followed(source);
	if (!has_work)
		return 0;

	refresher->stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	if (refresher->stop_fd < 0)
		return refresher->stop_fd;

	refresher->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	STAILQ_FOREACH(source, &settings->sources, next) {
		if (is_followed(source))
			watch(refresher->inotify_fd, source);
	}

	refresher->settings = settings;
	const int r = thread_start_masked(&refresher->thread, follow, refresher);
	if (r < 0) {
		refresher->settings = NULL;
		inotify_discard(refresher->inotify_fd);
		close(refresher->stop_fd);
	}
	return r;
}

void refresher_stop(struct refresher *refresher)
{
	if (!refresher->settings)
		return;

	eventfd_write(refresher->stop_fd, 1);
	pthread_join(refresher->thread, NULL);
	refresher->failure = settings_refresh(take_ptr(&refresher->settings), &refresher->error);
	inotify_discard(refresher->inotify_fd);
	close(refresher->stop_fd);
}
