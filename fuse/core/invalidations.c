/* Lists of cache invalidations for the kernel. */
#include "fuse/core/invalidations.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/array.h"
#include "shared/base/macros.h"

/* Events come in runs for one folder or file, so looking this far back finds most repeats. */
#define LOOK_BACK 4

static void add(struct invalidations *invalidations, struct invalidation invalidation)
{
	if (!ARRAY_MAKE_ROOM(invalidations->items, invalidations->count)) {
		free(invalidation.name);
		invalidations->incomplete = true;
		return;
	}
	invalidations->items[invalidations->count++] = invalidation;
}

void invalidations_add_node(struct invalidations *invalidations, fuse_ino_t node)
{
	for (size_t i = invalidations->count - MIN(invalidations->count, LOOK_BACK);
	     i < invalidations->count; i++)
		if (invalidations->items[i].node == node && !invalidations->items[i].name)
			return;
	add(invalidations, (struct invalidation){ .node = node });
}

void invalidations_add_entry(struct invalidations *invalidations, fuse_ino_t folder, int watch,
			     const char *name)
{
	char *copy = strdup(name);

	if (copy)
		add(invalidations, (struct invalidation){ folder, watch, copy });
	else
		invalidations->incomplete = true;
}

static int send_one(const struct invalidation *invalidation, struct fuse_session *session)
{
	if (invalidation->name)
		return fuse_lowlevel_notify_inval_entry(session, invalidation->node,
							invalidation->name,
							strlen(invalidation->name));
	return fuse_lowlevel_notify_inval_inode(session, invalidation->node, 0, 0);
}

void invalidations_send(const struct invalidations *invalidations, struct fuse_session *session)
{
	/* Once the mount is gone each one gets EINVAL, and libfuse complains on stderr. */
	if (invalidations->count == 0 ||
	    poll(&(struct pollfd){ .fd = fuse_session_fd(session) }, 1, 0) > 0)
		return;

	/* Any other failure only says that the kernel had nothing cached. */
	for (size_t i = 0; i < invalidations->count; i++)
		if (send_one(&invalidations->items[i], session) == -EINVAL)
			return;
}

void invalidations_release(struct invalidations *invalidations)
{
	for (size_t i = 0; i < invalidations->count; i++)
		free(invalidations->items[i].name);
	free(invalidations->items);
	*invalidations = (struct invalidations){ 0 };
}
