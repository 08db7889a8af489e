/* Where a symbolic link leads, and whether a view may show it. */
#pragma once

#include <limits.h>

#include "policy/policy.h"
#include "shared/fs/path_map.h"

struct destination {
	char path[PATH_MAX]; /* absolute and real, as far as it exists */
	const char *inside;  /* the same as a workspace path, or NULL */
	bool strays;	     /* the link's own text passes outside the workspace */

	/* If set, a link with this text is taken to be at this workspace path. */
	const char *supposed_link;
	const char *supposed_text;

	/* If set, told of each further link that is followed within the workspace. */
	void (*on_link)(const char *path, void *context);
	/* If set, told of each name that is entered, anywhere. */
	void (*on_step)(const struct destination *at, bool is_link);
	void *context;
	const char *rest; /* meanwhile: what is to be followed from where that link leads */
};

/* Follows TEXT as if it were in a link at workspace path LINK, without entering the view. */
int links_resolve(const struct policy *policy, const char *link, const char *text,
		  struct destination *destination);

/*
 * Refuses a link that leads out of the workspace. One that leads back in would take the kernel
 * around the view, so TEXT is then replaced by a relative path.
 */
int links_confine(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal);

/* The same for reading a link, but in a jail, where the namespace confines it. */
int links_present(const struct policy *policy, const char *link, char text[static PATH_MAX],
		  struct refusal *refusal);

/*
 * The kernel follows symbolic links itself, so the guard only ever hears of a link's target. A path
 * is therefore judged under its own name and under each name that a link gives it, and the
 * strongest verdict holds. Only links that some rule could tell from their target are kept.
 */

struct aliases {
	struct path_map links;
	struct path_map targets;   /* and the links on the way to them */
	struct path_map unscanned; /* targets whose inodes the tree scan has yet to note */
};

/* A second name for all that is at or below TARGET. */
struct alias {
	const char *link;
	const char *target;
};

/* Whether a link at PATH would give its target, or anything in it, more protection. */
bool aliases_would_matter(const struct policy *policy, const char *path);

/* The rule that protects SUBJECT under the name that ALIAS gives it; or NULL. */
const struct rule *aliases_rule(const struct policy *policy, struct alias alias,
				const struct subject *subject);

int aliases_note_link(struct policy *policy, const char *path);
int aliases_note_gone(struct policy *policy, const char *path);
void aliases_release(struct aliases *aliases);

/* Adds to RET_LINKS every link that leads to, into or through PATH. */
int aliases_find_through(const struct aliases *aliases, const char *path,
			 struct path_map *ret_links);

void aliases_strengthen(const struct policy *policy, const struct subject *subject,
			struct verdict *verdict);
