/*
 * Asks a guard for the changes in some folders. On such a connection the guard also speaks unasked:
 * it notifies once when events have come since it was last asked for any. So the connection is
 * readable when there are events, unless a request has met the notification on the way to its reply
 * and set NOTIFIED.
 */
#pragma once

#include "control/watch_event.h"
#include "journal/authors.h"

struct watch_client {
	int connection; /* on which control_enter has been called */
	bool notified;
};

/* Counts one more interest in a folder, which need not exist, and returns once it is watched. */
int watch_client_add(struct watch_client *client, const char *folder, bool recursive);
int watch_client_remove(struct watch_client *client, const char *folder, bool recursive);

/*
 * Hands TAKE the events that the guard holds, of paths that the view shows. With CATCH_UP that is
 * every change that finished before the call, and RET_TROUBLE gets the negative errno for which
 * some may have gone unseen, or 0.
 */
int watch_client_read(struct watch_client *client, bool catch_up,
		      void (*take)(const struct watch_event *event, void *context), void *context,
		      int *ret_trouble);

struct authorship {
	const char *path;
	enum authored_change change;
	char **ret_agent; /* gets a name in the escaped form to free, if one is known */
};

/* Asks which agent made each change, as authors_find does. */
int watch_client_find_authors(struct watch_client *client, const struct authorship *questions,
			      size_t count, int64_t since_ns);
