/*
 * Asks a guard for the changes in some folders. On such a connection the guard also speaks unasked:
 * it rings once when news has come since it was last asked for any. So the connection is readable
 * when there is news, unless a request has met the ring on the way to its reply and set RUNG.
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
 * Hands TAKE the news that the guard holds, of paths that the view shows. With CATCH_UP that is
 * every change that finished before the call, and RET_BLINDNESS is set as by feed_catch_up.
 */
int watch_client_read(struct watch_client *client, bool catch_up,
		      void (*take)(const struct watch_event *watch_event, void *context),
		      void *context, int *ret_blindness);

struct authorship {
	const char *path;
	enum authored_change fs_change;
	char **ret_agent; /* gets a name in the escaped form to free, if one is known */
};

/* As authors_find. */
int watch_client_find_authors(struct watch_client *client, const struct authorship *questions,
			      size_t count, int64_t since_ns);
