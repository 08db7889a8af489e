/*
 * Where the parts of a repository lie, as gitrepository-layout(5) describes. All paths are absolute
 * and real. An agent may have written any pointer, so following one does not make it true.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/fs/process.h"

/* The path that a checkout's .git file or link holds, made absolute but not resolved. */
bool git_layout_read_pointer(const char *checkout, char ret_path[static PATH_MAX]);

/* The directory that a checkout's .git is, or leads to. */
bool git_layout_directory(const char *checkout, char ret_directory[static PATH_MAX]);

/* The directory that holds the history: another for a linked worktree's record, else DIRECTORY. */
void git_layout_common(const char *directory, char ret_common[static PATH_MAX]);

/* The checkout that DIRECTORY names as its own, in a record's gitdir or in core.worktree. */
bool git_layout_checkout(const char *directory, char ret_checkout[static PATH_MAX]);

/*
 * Gives the common directory of a checkout that its git directory points back to, as a linked
 * worktree's or a submodule's does. Whoever wrote both pointers could already write in both places.
 */
bool git_layout_confirm(const char *checkout, char ret_common[static PATH_MAX]);

/* Whether FOLDER has the entries of a repository, or of a linked worktree's record. */
bool git_layout_is_directory(const char *folder);

/* Running the person's git in a repository that an agent has worked in. */

#define GIT_MAX_ARGUMENTS 16

struct git_command {
	const char *program;
	int folder_fd;
	int input_fd;				  /* 0 for none */
	const char *arguments[GIT_MAX_ARGUMENTS]; /* those after "git" */
	const char *variable;			  /* NAME=VALUE, or NULL */
};

/* Git runs no hook or file monitor, and fetches nothing. End with process_capture_finish. */
struct capturing git_command_start(const struct git_command *command);
