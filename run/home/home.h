/* A jail's $HOME: at the path of the person's own, but with nothing of theirs in it. */
#pragma once

#include "jail/jail.h"

struct home {
	char real[PATH_MAX];  /* the person's, on the host */
	char place[PATH_MAX]; /* the jail's, as seen inside */
	const char *kept;     /* the host folder behind that, or NULL */
	const char *folders;  /* where home_keep makes more such folders */
};

/*
 * KEPT is a folder that lasts between jails, made if missing; with NULL the home lasts for one.
 * Call it after layout_guard, and before any grant or offer.
 */
int home_lay_out(struct jail_spec *spec, const char *kept, struct home *ret_home,
		 struct error *error);

/* Where the jail has what is at a real PATH outside. That differs only if the home had to move. */
int home_place_of(const struct home *home, const char *path, char ret_place[static PATH_MAX]);

/* PATH as a person would write it, with ~ for the home. */
struct home_path {
	char text[PATH_MAX];
};
struct home_path home_abbreviate(const struct home *home, const char *path);

struct home_folder {
	const char *path;  /* absolute, on the host; it may be missing */
	const char *usual; /* as "~/.cache", if a variable or link may have moved it; or NULL */
	bool is_separate;  /* from the home, so that only jails which ask for it have it */
};

/*
 * Makes a folder of the person's private, lasting and writable in the jail, at its own path.
 * -EPERM if it lies where an agent can write, and -EEXIST if the person has granted it.
 */
int home_keep(const struct home *home, struct layout *layout, const struct home_folder *folder,
	      char ret_real[static PATH_MAX], char ret_place[static PATH_MAX]);
