/* Walks a tree for a tool. Unlike folder_walk it is ordered, resumable and explains denials. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/tools/call.h"
#include "mcp/tools/globs.h"

/* What a tool left out, and why. All are counted; the first few, by path, are kept. */

#define SKIPS_LISTED 50

struct skip {
	struct denial reason;
	char path[];
};

/* Starts zeroed. Threads may add at once. */
struct skips {
	pthread_mutex_t lock;
	size_t count;
	size_t listed_count;
	struct skip *listed[SKIPS_LISTED];
};

/* Whether ERROR is about one entry, so that the others may still succeed. */
bool skips_may_skip(int error);

/* PATH is in the workspace. */
int skips_add(struct skips *skips, const char *path, const struct denial *reason);

/* Adds PATH because of ERROR, or of the refusal behind it; or else fails the call. */
int skips_add_error(struct skips *skips, struct call *call, const char *path, int error);

/* Unless nothing was skipped, adds "skipped" and "skippedCount". False when out of memory. */
bool skips_to_json(const struct skips *skips, const struct call *call, cJSON *object);

/* Unless nothing was skipped, adds a block of text in which the paths follow HEADING. */
int skips_to_text(const struct skips *skips, struct call *call, const char *heading);

void skips_release(struct skips *skips);
#define auto_skips scoped(skips_release)

/*
 * Walks a folder of the view, depth first, with each folder's names in byte order. It follows no
 * link, holds one descriptor however deep it goes, and reports what it cannot enter instead of
 * failing.
 *
 *	auto_walk struct walk walk = { .call = call, .exclusions = &globs };
 *	for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
 *		r = visit(&walk);
 */

enum walk_step {
	WALK_FILE,	 /* anything but a folder, links included */
	WALK_FOLDER,	 /* before its entries */
	WALK_FOLDER_END, /* after them; not for a folder that was pruned or unreadable */
	WALK_UNREADABLE, /* in their place, right after WALK_FOLDER */
};

struct tool_walk {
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
int walk_start(struct tool_walk *walk, const char *path);

/* 1 for a step, 0 at the end. Fails on cancellation, and when the view itself does. */
int walk_next(struct tool_walk *walk);

/* At WALK_FOLDER: leaves that folder unread. */
void walk_prune(struct tool_walk *walk);

/* The status of the latest entry itself. */
int walk_stat(struct tool_walk *walk, struct stat *ret_status);

void walk_release(struct tool_walk *walk);
#define auto_walk scoped(walk_release)
