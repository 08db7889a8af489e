/*
 * Tells which agent changed a path, from the journals of the workspace's views. Those say what each
 * file was like before and after, so they also show whether someone else changed it too. In any
 * doubt there is no answer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/scope.h"

#define AUTHORS_MAX_RUNS 256	  /* past this, the oldest that has ended is forgotten */
#define AUTHORS_MAX_PATHS 1000000 /* of one run; past this, it starts afresh */

struct authors;

/* Follows the runs that are alive now, and those that start later. One thread may use it. */
int authors_new(const char *state_folder, int root_fd, struct authors **ret_authors);
void authors_free(struct authors *authors);
DEFINE_SCOPED(struct authors, authors_free)

/* Call authors_find between these two. Meanwhile no run that is followed can be pruned. */
void authors_open(struct authors *authors, int64_t since_ns);
void authors_close(struct authors *authors);

enum authored_change {
	AUTHORED_CREATION,    /* of the path into what it is now */
	AUTHORED_REPLACEMENT, /* that, and the end of another file that was there */
	AUTHORED_REMOVAL,
};

/*
 * The one agent who, since that time, made CHANGE to PATH; or NULL. The time is that of
 * CLOCK_REALTIME_COARSE, as file times are.
 */
const char *authors_find(const struct authors *authors, const char *path,
			 enum authored_change change);
