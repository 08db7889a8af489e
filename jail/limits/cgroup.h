/* A cgroup v2 of a jail's own, where the system has delegated a place for one. */
#pragma once

#include <limits.h>
#include <stdint.h>

struct cgroup {
	char path[PATH_MAX];
	int entry_fd; /* a process joins by writing "0" here; negative when there is no cgroup */
};

int cgroup_create(struct cgroup *ret_cgroup);

/* Fails when the file's controller is not delegated. */
int cgroup_set(const struct cgroup *cgroup, const char *file, int64_t value);

/* Once it is empty. */
void cgroup_remove(struct cgroup *cgroup);
