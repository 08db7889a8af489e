/*
 * Writing into a kept folder: a host folder that is a jail's from run to run, such as its private
 * home. An agent has arranged what is there, so no link is followed and no existing file is written
 * to. Whatever is in the way is renamed aside. PATH is relative to the kept folder, ROOT; the
 * folders on its way are made.
 */
#pragma once

#include "shared/fs/file.h"

int kept_make_mountpoint(const char *root, const char *path, bool is_folder);
int kept_make_link(const char *root, const char *path, const char *text);

/* Writes a file, unless there is one. */
int kept_seed(const char *root, const char *path, const char *content);

/* Both write a file anew. */
int kept_write(const char *root, const char *path, const struct file_content *content);
int kept_replace(const char *root, const char *path, const char *text);

/* These make and rename nothing on the way. */
int kept_stat(const char *root, const char *path, struct stat *ret_status);
ssize_t kept_read(const char *root, const char *path, size_t max_bytes, char **ret_bytes);
void kept_remove(const char *root, const char *path);

/* Renames a file to its name and a tilde. */
void kept_back_up(const char *root, const char *path);

/* Moves a folder out, to a host path that is free. */
int kept_move_out(const char *root, const char *path, const char *destination);

/* A name for the host folder behind a jail's PLACE: plain enough for a mount's options. */
struct kept_name {
	char text[48];
};
struct kept_name kept_name_for(const char *place);
