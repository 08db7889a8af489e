/*
 * Finds the names that a file has in the workspace. If they are fewer than its link count, it has
 * a hard link outside.
 *
 * No system call lists a file's names, so one walk indexes the workspace by inode number. The index
 * only suggests names, and each is checked on the disk. An old or partial index can therefore miss
 * a name, but never make a file pass for one that lies wholly within the workspace.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "shared/fs/path_map.h"
#include "shared/fs/stamp.h"

#define LINK_INDEX_MAX_NAMES 4000000

struct link_scope {
	int root_fd;
	const char *workspace;
	const char *state_folder; /* never walked: views are mounted there */
};

/* Zeroed, it is empty and out of date. */
struct link_index {
	struct indexed_name *names; /* by inode number */
	size_t count;
	char *texts;
	int64_t started_ns; /* by the clock that stamps files */
	int64_t expires_ns;
	bool is_partial; /* the workspace is over the limit */
};

int link_index_build(const struct link_scope *scope, struct link_index *ret_index);
void link_index_release(struct link_index *index);

struct link_name {
	struct path_key key;
	struct file_id folder;
};

/* The names of one file that have been checked. */
struct link_names {
	struct path_map paths;	 /* of struct link_name */
	struct path_map entries; /* tells when two paths lead to one directory entry */
	bool has_moved;		 /* a name in the index no longer leads to the file */
	int failure;		 /* why a name could not be checked, or 0 */
};

void link_names_release(struct link_names *names);
#define auto_link_names scoped(link_names_release)

/* Adds those names that INDEX has for INODE and that lead to the file with STATUS. */
void link_names_add_indexed(struct link_names *names, const struct link_scope *scope,
			    const struct link_index *index, ino_t inode, const struct stat *status);

/* Adds PATH if it leads to that file. Call it after link_names_add_indexed. */
void link_names_add(struct link_names *names, const struct link_scope *scope, const char *path,
		    const struct stat *status);

static inline bool link_names_are_all(const struct link_names *names, const struct stat *status)
{
	return names->paths.count >= status->st_nlink;
}

/* Whether a new walk may find more NAMES of the file with STATUS. */
bool link_index_is_outdated(const struct link_index *index, const struct link_names *names,
			    const struct stat *status);

/*
 * Breaks a file's hard links with what lies outside the workspace: a copy takes over all its names
 * within. The copy has the same content, attributes and times, and the folders keep their times.
 */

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

/* Copies the file FD, which has STATUS and these NAMES, if any. It is slow, and needs no lock. */
int private_copy_make(struct private_copy *copy, const struct link_scope *scope, int fd,
		      const struct stat *status, const struct link_names *names);

/* Gives the copy those names. -ESTALE if the file or a name has changed since STATUS. */
int private_copy_install(struct private_copy *copy, const struct link_scope *scope, int fd,
			 const struct stat *status, const struct link_names *names);

void private_copy_release(struct private_copy *copy);
#define auto_private_copy scoped(private_copy_release)
