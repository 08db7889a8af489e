/*
 * Work that a jail puts outside the workspace, as git worktree add ../fix does. It is not on the
 * person's disk at that path, so it is kept, and named when the run ends.
 */
#pragma once

#include "run/home/home.h"
#include "shared/text/text_list.h"

struct outside_work {
	struct layout *layout;
	const char *workspace;
	char parent[PATH_MAX]; /* the folder that holds it */
	int64_t start_ns;
};

/*
 * Gives the jail a /tmp and a /var/tmp in SLOT, on the disk, so that a kill loses nothing there.
 * SLOT is jail/slots/N (person.h). Call it after layout_guard, and before home_lay_out.
 */
int outside_work_lay_out(struct outside_work *work, struct jail_spec *spec, const char *slot,
			 const char *workspace);

/* Where the workspace's folder would be in memory, as under /run/media, keeps that too. */
void outside_work_keep_parent(const struct outside_work *work, const struct home *home);

/* Empties /tmp and /var/tmp, except the repository's checkouts and the workspace's siblings. */
void outside_work_clean(const struct outside_work *work);

/* Names what has changed in this run. CACHES are the places that hold no work. */
void outside_work_report(const struct outside_work *work, const struct home *home,
			 const struct text_list *caches);
