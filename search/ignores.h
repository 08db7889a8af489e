/*
 * The ignore files of one folder, applied as ripgrep does. A kind of file outranks the next
 * whatever their depths: .rgignore, .ignore, .gitignore, .git/info/exclude. Within a kind the
 * deepest file decides, by its last line that matches. Git's two kinds count only in a repository,
 * and do not reach into one that is nested.
 */
#pragma once

#include <sys/stat.h>

#include "shared/fs/glob.h"

#define IGNORE_KINDS 4

/* Starts zeroed, but for OUTER and OFFSET. */
struct ignores {
	const struct ignores *outer; /* of the folder above, or NULL */
	size_t offset; /* where, in an absolute path, the part below the folder starts */
	bool is_repository;
	struct ignore_file *files[IGNORE_KINDS];
};

/* Whether a change to a file of this name calls for ignores_read. */
bool ignores_depend_on(const char *name);

/* What a search leaves out tells of the rules, so a file that is not admitted counts as absent. */
struct ignores_gate {
	bool (*admits)(const char *path_in_folder, const struct stat *status, const void *context);
	const void *context;
};

/* Reads the folder's files again, and returns whether any differs. GATE may be NULL. */
int ignores_read(struct ignores *ignores, int folder_fd, const struct ignores_gate *gate);

/* The lines of the folder's files, and one more for every 64 bytes: a measure of their memory. */
size_t ignores_weight(const struct ignores *ignores);

/* PATH is absolute, and names something directly in the folder. `.git` is always ignored. */
bool ignores_match(const struct ignores *ignores, const char *path, bool is_folder);

void ignores_release(struct ignores *ignores);

/* The folders above a workspace that lies within a repository, from the repository's root down. */
struct outer_ignores {
	struct ignores *folders;
	size_t count;
};

/* As ignores_read. WORKSPACE is absolute. */
int outer_ignores_read(struct outer_ignores *outer, const char *workspace);
void outer_ignores_release(struct outer_ignores *outer);
