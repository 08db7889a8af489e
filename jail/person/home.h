/* A jail's $HOME: at the path of the person's own, but with nothing of theirs in it. */
#pragma once

#include "jail/jail.h"

struct home {
	char real[PATH_MAX];  /* the person's, on the host */
	char place[PATH_MAX]; /* the jail's, as seen inside */
	const char *kept;     /* the host folder behind that, or NULL */
};

/*
 * KEPT is a folder that lasts between jails, made if missing; with NULL the home lasts for one.
 * Call it after guarding, and before any grant or offer.
 */
int home_lay_out(struct jail_spec *spec, const char *kept, struct home *ret_home,
		 struct error *error);

/* Gives a kept home the git name and e-mail that the person has in FOLDER. */
int home_bring_git_identity(const struct home *home, const char *folder, struct error *error);
