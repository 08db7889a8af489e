/*
 * Breaks a file's hard links with what lies outside the workspace: a copy takes over all its names
 * within. The copy has the same content, attributes and times, and the folders keep their times.
 */
#pragma once

#include <limits.h>

#include "journal/link_index.h"

struct private_copy {
	int fd; /* O_PATH */
	int root_fd;
	char draft[PATH_MAX];  /* its name until it is installed, or "" */
	char target[PATH_MAX]; /* the name that the draft lies beside, and will replace */
};

#define PRIVATE_COPY_INIT    \
	{                    \
		.fd = -EBADF \
	}

/* Copies the file FD, which has STATUS and these NAMES. It may have none. This is the slow half. */
int private_copy_make(struct private_copy *copy, const struct link_scope *scope, int fd,
		      const struct stat *status, const struct link_names *names);

/* Gives the copy those names. -ESTALE if the file or a name has changed since STATUS. */
int private_copy_install(struct private_copy *copy, const struct link_scope *scope, int fd,
			 const struct stat *status, const struct link_names *names);

void private_copy_release(struct private_copy *copy);
#define auto_private_copy scoped(private_copy_release)
