/* A read-ahead buffer of inotify events. */
#include "fuse/feed/backlog.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How many events of other processes may come between the halves. Past that it reads as two. */
#define MAX_BETWEEN 128

#define MAX_EVENT_BYTES (sizeof(struct inotify_event) + NAME_MAX + 1)
#define NAME_CHANGES (IN_CREATE | IN_DELETE | IN_MOVE)

static struct inotify_event *event_at(struct backlog *backlog, size_t at)
{
	return at < backlog->end ? (void *)(backlog->bytes + at) : NULL;
}

static size_t size_of(const struct inotify_event *event)
{
	return sizeof(*event) + event->len;
}

bool backlog_fill(struct backlog *backlog, int inotify_fd)
{
	backlog->end -= backlog->at;
	memmove(backlog->bytes, backlog->bytes + backlog->at, backlog->end);
	backlog->at = 0;

	const ssize_t length = read(inotify_fd, backlog->bytes + backlog->end,
				    sizeof(backlog->bytes) - backlog->end);
	backlog->end += (size_t)MAX(length, 0);
	return length > 0;
}

struct inotify_event *backlog_current(struct backlog *backlog)
{
	return event_at(backlog, backlog->at);
}

size_t backlog_pass(struct backlog *backlog)
{
	const size_t size = size_of(backlog_current(backlog));

	backlog->at += size;
	return size;
}

size_t backlog_count_bytes(const struct backlog *backlog, int inotify_fd)
{
	int queued = 0;

	ioctl(inotify_fd, FIONREAD, &queued);
	return backlog->end - backlog->at + (size_t)queued;
}

void backlog_discard(struct backlog *backlog, int inotify_fd)
{
	size_t left = backlog_count_bytes(backlog, inotify_fd);

	do {
		left -= MIN(left, backlog->end - backlog->at);
		backlog->at = backlog->end;
	} while (left > 0 && backlog_fill(backlog, inotify_fd));
}

bool backlog_find_arrival(struct backlog *backlog, struct inotify_event **ret_arrival)
{
	const struct inotify_event *departure = backlog_current(backlog);
	size_t at = backlog->at + size_of(departure);

	*ret_arrival = NULL;
	for (int between = 0; between < MAX_BETWEEN; between++) {
		struct inotify_event *event = event_at(backlog, at);
		if (!event)
			return false;

		at += size_of(event);
		if ((event->mask & IN_MOVED_TO) && event->cookie == departure->cookie) {
			*ret_arrival = event;
			return at + 2 * MAX_EVENT_BYTES <= backlog->end;
		}
		/* The folder is locked through a rename, so its next change comes after both. */
		if (event->wd == departure->wd && (event->mask & NAME_CHANGES))
			break;
	}
	return true;
}
