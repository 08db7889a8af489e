/* The paths that a shell command or a script spells out. Nothing is run, and quotes are ignored. */
#pragma once

/*
 * Visits each one that exists, made absolute, after ~ and our variables. With a FOLDER, a path that
 * goes up from an unknown place, as "$dir/../lib.sh" does, is taken to start there.
 */
void command_paths_each(const char *text, const char *folder,
			void (*visit)(const char *path, void *context), void *context);
