/* Turns a tool's path arguments into files in the view, and makes and moves names there. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/tools/call.h"
#include "shared/text/text.h"

enum path_verdict {
	PATH_INSIDE,
	PATH_OUTSIDE,
	PATH_CLIMBS,
	PATH_HAS_NUL,
	PATH_TOO_LONG,
};

/*
 * Makes a workspace path of GIVEN, as text alone. GIVEN is in the escaped form, and is relative to
 * ROOT, absolute, or starts at "~". If it names nothing inside, RET_PATH gets its bytes, to report.
 */
enum path_verdict workspace_parse_path(const char *root, const char *given,
				       char ret_path[static PATH_MAX]);

/* The workspace path that ARGUMENT names. Fails the call if it names none. */
int workspace_path(struct call *call, const char *argument, char ret_path[static PATH_MAX]);

/* The same for a text that is not an argument of its own, such as an item of an array. */
int workspace_path_of(struct call *call, const char *given, char ret_path[static PATH_MAX]);

/* A workspace path as results give it: absolute, and in the escaped form. */
struct shown_path {
	char text[TEXT_ESCAPED_SIZE(2 * PATH_MAX)];
};
struct shown_path workspace_show(const struct call *call, const char *path);

/* Adds a workspace path in that form. False when out of memory. */
bool workspace_add_path(const struct call *call, cJSON *object, const char *key, const char *path);

/* Opens PATH, following the links that stay inside. A failure is the caller's to report. */
int workspace_open(const struct call *call, const char *path, int flags);

/* Opens a regular file for reading, or fails the call. */
int workspace_open_file(struct call *call, const char *path, struct stat *ret_status);

/* Where PATH leads once every link is followed. Its last component need not exist. */
int workspace_resolve(const struct call *call, const char *path, char ret_path[static PATH_MAX]);

/* The same where the folders above it may be missing too. RET_PATH may be PATH. */
int workspace_resolve_existing(const struct call *call, const char *path,
			       char ret_path[static PATH_MAX]);

/* Where PATH leads, and the status of what is there. */
int workspace_resolve_stat(const struct call *call, const char *path,
			   char ret_path[static PATH_MAX], struct stat *ret_status);

/* The status of what PATH leads to. */
int workspace_stat(const struct call *call, const char *path, struct stat *ret_status);

/* The text that the link PATH has on disk. No link may come before its last component. */
int workspace_link_text(const struct call *call, const char *path, char ret_text[static PATH_MAX]);

/* 0 for a regular file, else the errno by which tools report what it is. */
int workspace_require_regular(const struct stat *status);

/* The same for an open file, whose status it gives. */
int workspace_stat_regular(int fd, struct stat *ret_status);

/* The folder that ARGUMENT leads to, with no link in its path; or fails the call. */
int workspace_folder_argument(struct call *call, const char *argument,
			      char ret_path[static PATH_MAX]);

/* Changes to names. Paths are workspace paths, and each function fails the call if it fails. */

/* As workspace_path, but refuses a spelling that can only mean a folder. */
int workspace_file_argument(struct call *call, const char *argument,
			    char ret_path[static PATH_MAX]);

/* PATH with the links above its last component resolved. That need not exist. */
int workspace_resolve_parent(struct call *call, const char *path, char ret_path[static PATH_MAX]);

/* Opens, with O_PATH, the folder of a path that has no link above its last component. */
int workspace_open_parent(struct call *call, const char *path);

/* Makes the folder PATH and those above it, as mkdir -p does. */
int workspace_make_folders(struct call *call, const char *path);

/* Renames FROM itself, even if it is a link. Never replaces anything. */
int workspace_move(struct call *call, const char *from, const char *to);

/* The same, but replaces a file or an empty folder. */
int workspace_move_over(struct call *call, const char *from, const char *to);

int workspace_fail_no_parent(struct call *call, const char *folder);

/* Fails because of ERROR, a negative errno from making the name PATH. */
int workspace_fail_creation(struct call *call, int error, const char *path);

/* The same for a move or a hard link, where either name may be the one at fault. */
int workspace_fail_between(struct call *call, int error, const char *from, const char *to);
