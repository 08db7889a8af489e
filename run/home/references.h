/*
 * The files that the person's settings name, such as a hook's script. They come into the jail
 * read-only, since a hook that cannot start stops nothing. What stays outside is listed.
 *
 * A hook may also name just what it is to keep the agent from. So of what a script names, only
 * other scripts come, and files beside it; and no file that looks like a credential comes at all.
 */
#pragma once

#include <sys/stat.h>

#include "run/home/home.h"
#include "shared/text/text_list.h"

struct references {
	struct layout *layout;
	const struct home *home;
	struct path_map copied; /* by each spelling, the paths at which the jail has a copy */
	struct path_map seen;	/* real paths */
	struct text_list missing;
};

int references_note_copy(struct references *references, const char *path);

/* A file or a folder that is loaded or run as a whole. A relative PATH starts in FOLDER. */
void references_add_path(struct references *references, const char *folder, const char *path);

/* What a command line, or one argument, names. */
void references_add_command(struct references *references, const char *command);

/* The same for settings that are not the person's own: it only lists what is missing. */
void references_check_command(struct references *references, const char *command);

/* The Markdown files that the one at a real PATH imports, as with @~/notes/rules.md. */
void references_add_imports(struct references *references, const char *path);

bool references_is_program(const char *path, const struct stat *status);

void references_release(struct references *references);
