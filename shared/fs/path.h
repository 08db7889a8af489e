/* Paths as strings. A workspace path is relative and tidy; the workspace itself is "". */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <string.h>

/* PATH relative to FOLDER: "" for the folder itself, NULL when it lies elsewhere. */
const char *path_below(const char *path, const char *folder);

/* Appends a component. Returns the former length, to cut it off again, or -ENAMETOOLONG. */
int path_push(char path[static PATH_MAX], const char *name);

/* Removes the last component. "/" and "" stay as they are. */
void path_pop(char *path);

/* Moves CURSOR past the next component and copies that, cut to fit. False at the end. */
bool path_next(const char **cursor, char ret_name[static NAME_MAX + 1]);

int path_join(char ret_path[static PATH_MAX], const char *folder, const char *name);

/* PATH as it is meant in FOLDER: joined to that, unless it is absolute. */
int path_from(char ret_path[static PATH_MAX], const char *folder, const char *path);

/*
 * PATH made absolute, with links resolved as far as it exists and can be looked at. The rest is
 * tidied as text.
 */
int path_resolve(const char *path, char ret_path[static PATH_MAX]);

#define PATH_MAX_LINKS 40 /* as in the kernel */

/*
 * Looks at where path_follow has got to, after the component NAME, which may be "." or "..". REST
 * is empty, or a slash and what is left. Returns 1 with RET_TEXT for a link, else 0 or an error.
 */
typedef int path_step(const char *name, const char *rest, char ret_text[static PATH_MAX],
		      void *context);

/*
 * Moves PATH along the components of WAY as the kernel would, through the links that STEP finds.
 * After an error PATH is where that came. A relative PATH cannot go above its root (-EXDEV).
 */
int path_follow(char path[static PATH_MAX], const char *way, path_step *step, void *context);

static inline const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* A workspace path as system calls and people take it. */
static inline const char *path_or_dot(const char *path)
{
	return *path ? path : ".";
}

static inline bool path_is_dots(const char *name)
{
	return name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]));
}
