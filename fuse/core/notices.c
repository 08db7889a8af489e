#include "fuse/core/notices.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/array.h"
#include "shared/base/macros.h"

/* Events come in runs for one folder or file, so looking this far back finds most repeats. */
#define LOOK_BACK 4

static void add(struct notices *notices, struct notice notice)
{
	if (!ARRAY_MAKE_ROOM(notices->items, notices->count)) {
		free(notice.name);
		notices->incomplete = true;
		return;
	}
	notices->items[notices->count++] = notice;
}

void notices_add_node(struct notices *notices, fuse_ino_t node)
{
	for (size_t i = notices->count - MIN(notices->count, LOOK_BACK); i < notices->count; i++)
		if (notices->items[i].node == node && !notices->items[i].name)
			return;
	add(notices, (struct notice){ .node = node });
}

void notices_add_entry(struct notices *notices, fuse_ino_t folder, int watch, const char *name)
{
	char *copy = strdup(name);

	if (copy)
		add(notices, (struct notice){ folder, watch, copy });
	else
		notices->incomplete = true;
}

static int send_one(const struct notice *notice, struct fuse_session *session)
{
	if (notice->name)
		return fuse_lowlevel_notify_inval_entry(session, notice->node, notice->name,
							strlen(notice->name));
	return fuse_lowlevel_notify_inval_inode(session, notice->node, 0, 0);
}

void notices_send(const struct notices *notices, struct fuse_session *session)
{
	/* Once the mount is gone each notice gets EINVAL, and libfuse complains on stderr. */
	if (notices->count == 0 ||
	    poll(&(struct pollfd){ .fd = fuse_session_fd(session) }, 1, 0) > 0)
		return;

	/* Any other failure only says that the kernel had nothing cached. */
	for (size_t i = 0; i < notices->count; i++)
		if (send_one(&notices->items[i], session) == -EINVAL)
			return;
}

void notices_release(struct notices *notices)
{
	for (size_t i = 0; i < notices->count; i++)
		free(notices->items[i].name);
	free(notices->items);
	*notices = (struct notices){ 0 };
}
