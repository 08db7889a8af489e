/* From a tool's path argument to a file in the view. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/call.h"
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

/* Opens PATH, following the links that stay inside. A failure is the caller's to report. */
int workspace_open(const struct call *call, const char *path, int flags);

/* Opens a regular file for reading, or fails the call. */
int workspace_open_file(struct call *call, const char *path, struct stat *ret_status);

/* Where PATH leads once every link is followed. Its last component need not exist. */
int workspace_resolve(const struct call *call, const char *path, char ret_path[static PATH_MAX]);

/* The status of what PATH leads to. */
int workspace_stat(const struct call *call, const char *path, struct stat *ret_status);

/* The text that the link PATH has on disk. No link may come before its last component. */
int workspace_link_text(const struct call *call, const char *path, char ret_text[static PATH_MAX]);

/* 0 for a regular file, else the errno by which tools report what it is. */
int workspace_require_regular(const struct stat *status);
