/* Turns a manifest and its grants into a jail's spec. */
#pragma once

#include "launcher/grants/command_line.h"

struct confinement {
	struct jail_spec spec;
	struct command_line line;
	char program[PATH_MAX]; /* these two take the place of the line's first words */
	char script[PATH_MAX];
	char folder[PATH_MAX];
};

/*
 * Completes the spec, which the caller has initialised and given its guards, and to which the
 * caller adds the workspace's view. PACKAGE is fetched, or NULL for an installed command. All
 * arguments outlive the confinement.
 */
int confine(struct confinement *confinement, const struct package *package,
	    const struct manifest *manifest, const struct grants *grants, struct error *error);

/* The step of confine that shows the granted paths in the jail, or refuses one. */
int confine_paths(struct layout *layout, const struct grants *grants, struct error *error);

void confinement_release(struct confinement *confinement);
