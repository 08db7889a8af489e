/*
 * Writing into a folder that a jail keeps. An agent has arranged what is there, so no link is
 * followed and no existing file is opened. Whatever is in the way is renamed aside.
 * PATH is relative to the kept folder, ROOT; the folders on its way are made.
 */
#pragma once

#include <stdbool.h>

int kept_make_mountpoint(const char *root, const char *path, bool is_folder);
int kept_make_link(const char *root, const char *path, const char *text);

/* Writes a file, unless there is one. */
int kept_seed(const char *root, const char *path, const char *content);

/* Writes a file anew. */
int kept_replace(const char *root, const char *path, const char *content);

bool kept_has_file(const char *root, const char *path);
