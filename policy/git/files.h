/* What can be told about git's files without running git. Paths lie beneath ROOT_FD. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "shared/base/scope.h"

#define GIT_OBJECT_ID_SIZE 65

#define GIT_POINTER_PREFIX "gitdir: "

/* A small file's bytes, followed by a NUL when read from the disk. */
struct content {
	char *bytes;
	size_t length;
};

static inline void content_release(struct content *content)
{
	free(content->bytes);
}
#define auto_content scoped(content_release)

/* Reads a regular file of up to 4 MiB. With AT_FDCWD for ROOT_FD, PATH may be anywhere. */
int git_file_read(int root_fd, const char *path, struct content *ret_content);

void git_trim_line_ends(char *text);

bool git_folder_holds(int root_fd, const char *folder, const char *name);
bool git_is_checkout(int root_fd, const char *folder);

/* Whether PATH is where a repository, bare or not, keeps a ref, a reflog or a worktree's record. */
bool git_keeps_record_at(int root_fd, const char *path);

/* Whether the content is such a record. Anyone can dress a folder up as a repository. */
bool git_record_is_plausible(int fd);

/* Whether the content is that blob, or would be with its line endings as git stores them. */
bool git_blob_matches(int fd, const char *object_id);

/*
 * The hooks that Git LFS installs whenever its filter runs. Without pre-push, a push would upload
 * pointers and leave their content behind.
 */

bool git_lfs_installs(const char *hook_name);

/* Whether CONTENT is that hook as some version of Git LFS writes it, and so runs nothing else. */
bool git_lfs_is_stock_hook(const char *hook_name, const struct content *content);
