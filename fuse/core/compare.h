/* One round of the watcher: the disk against what the kernel was told. Needs the guard's lock. */
#pragma once

#include <sys/inotify.h>

#include "fuse/core/guard.h"

struct comparer {
	struct guard *guard;
	struct notices notices;
	bool lost_track;     /* events are missing, so everything has to be compared */
	bool has_overflowed; /* so the view's watchers can only be told what the comparison finds */
	int64_t since_ns;    /* when the round before began, by the clock that stamps files */

	/* Events come in runs for one folder, and for one name, which is then compared once. */
	int watch;
	int folder_fd;
	struct {
		int watch;
		uint32_t mask; /* 0 when nothing waits */
		char name[NAME_MAX + 1];
	} pending;
};

#define COMPARER_INIT(of)                                       \
	{                                                       \
		.guard = (of), .watch = -1, .folder_fd = -EBADF \
	}

void compare_event(struct comparer *comparer, const struct inotify_event *event);

/* Ends the round. Leaves only the notices to be released. */
void compare_finish(struct comparer *comparer);
