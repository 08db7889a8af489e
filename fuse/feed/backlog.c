#include "fuse/feed/backlog.h"

#include <limits.h>
#include <string.h>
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

void backlog_pass(struct backlog *backlog)
{
	backlog->at += size_of(backlog_current(backlog));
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
