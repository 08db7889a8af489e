/*
 * Walks a folder of the view, depth first, with each folder's names in byte order. It follows no
 * link, holds one descriptor however deep it goes, and reports what it cannot enter instead of
 * failing.
 *
 *	auto_walk struct walk walk = { .call = call, .exclusions = &globs };
 *	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
 *		r = visit(&walk);
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/call.h"
#include "mcp/walk/globs.h"

enum walk_step {
	WALK_FILE,	 /* anything but a folder, links included */
	WALK_FOLDER,	 /* before its entries */
	WALK_FOLDER_END, /* after them; not for a folder that was pruned or unreadable */
	WALK_UNREADABLE, /* in their place, right after WALK_FOLDER */
};

struct walk {
	/* The caller's. All but the call may be left out. */
	struct call *call;
	const struct globs *exclusions;
	const char *after; /* a relative path; what comes before it is passed over */

	/* The latest step. The folder that the walk started at is not one. */
	enum walk_step step;
	char path[PATH_MAX];  /* in the workspace, with no link on the way */
	const char *relative; /* the part of PATH below the start */
	unsigned depth;	      /* 1 for an entry of the start */
	mode_t type;	      /* S_IFREG and so on */
	bool is_repeat;	      /* it is AFTER, or a folder above that */
	struct denial reason; /* of WALK_UNREADABLE */

	struct walk_level *level;
	bool enters;
	bool has_folder_fd;
	int folder_fd;
};

/* Fails the call unless PATH leads to a folder that can be read. Links in PATH are followed. */
int walk_start(struct walk *walk, const char *path);

/* 1 for a step, 0 at the end. Fails on cancellation, and when the view itself does. */
int walk_next(struct walk *walk);

/* At WALK_FOLDER: leaves that folder unread. */
void walk_prune(struct walk *walk);

/* The folder that holds the latest entry, opened with O_PATH. It is the walk's, for this step. */
int walk_folder_fd(struct walk *walk);

/* The status of the latest entry itself. */
int walk_stat(struct walk *walk, struct stat *ret_status);

void walk_release(struct walk *walk);
#define auto_walk scoped(walk_release)
