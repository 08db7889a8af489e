/* Where a symbolic link leads, and whether a view may show it. */
#pragma once

#include <limits.h>

#include "policy/policy.h"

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
