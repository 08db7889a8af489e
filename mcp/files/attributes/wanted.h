/* The attributes that a call asks for, and giving them to one file. */
#pragma once

#include <sys/stat.h>

#include "mcp/call.h"

/* Each member has a value that leaves the file as it is. */
struct wanted {
	const char *mode;
	uid_t user;
	gid_t group;
	struct timespec times[2];
	const cJSON *xattrs;
};

/* Fails the call if an argument is wrong, or none asks for anything. */
int wanted_read(struct call *call, struct wanted *ret_wanted);

/* The permission bits that a file of this status is to have. */
mode_t wanted_mode(const struct wanted *wanted, const struct stat *status);

/* FD may have been opened with O_PATH, and is no link. Stops at the first failure. */
int wanted_apply(const struct wanted *wanted, int fd, const struct stat *status);
