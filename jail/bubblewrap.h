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

/* The path of bubblewrap, or NULL if it is not installed. */
const char *bubblewrap_find(struct error *error);

/* Returns bubblewrap's pid. The spec's layout must be settled. */
pid_t bubblewrap_spawn(const struct jail_spec *spec, const struct bubblewrap_links *links,
		       struct error *error);

/* Words the failure of a jail that never became ready. */
int bubblewrap_explain(int complaints_fd, struct error *error);
/* Makes an error of the first line that bubblewrap printed. Always fails. */
int bubblewrap_word_complaint(char *complaint, struct error *error);
