/* Has bubblewrap build a spec's jail, and start the init in it. */
#pragma once

#include <sys/types.h>

#include "jail/jail.h"

struct bubblewrap_links {
	const int *stdio; /* in place of the spec's */
	int channel;
	int complaints_fd; /* a file for what goes wrong before the init is ready */
	int cgroup_fd;	   /* a cgroup.procs to join; may be negative */
};

/* The program's path, or NULL. */
const char *bubblewrap_find(struct error *error);

/* The spec's layout is settled. */
pid_t bubblewrap_spawn(const struct jail_spec *spec, const struct bubblewrap_links *links,
		       struct error *error);

/* Words the failure of a jail that never became ready. */
int bubblewrap_explain(int complaints_fd, struct error *error);
int bubblewrap_word_complaint(char *complaint, struct error *error);
