/* Turns a manifest and its grants into a jail's spec. */
#pragma once

#include "launcher/grants/words.h"

struct confinement {
	struct jail_spec spec;
	struct command_line line;
	char program[PATH_MAX]; /* these two take the place of the line's first words */
	char script[PATH_MAX];
	char folder[PATH_MAX];
};

/*
 * The spec is started, and guards what a jail must not reach; the caller adds the workspace's view.
 * PACKAGE is fetched, or NULL for a server that is installed. All of them outlive the confinement.
 */
int confine(struct confinement *confinement, const struct package *package,
	    const struct manifest *manifest, const struct grants *grants, struct error *error);

/* The step of that which shows the granted paths, or refuses one. */
int confine_paths(struct layout *layout, const struct grants *grants, struct error *error);

void confinement_release(struct confinement *confinement);
