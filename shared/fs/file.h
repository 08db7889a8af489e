#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

/*
 * Opens PATH under FOLDER_FD, close-on-exec. The kernel refuses every symbolic link on the way
 * (ELOOP) and every way out (EXDEV), whatever is swapped meanwhile. O_PATH | O_NOFOLLOW opens a
 * final link itself. "" is the folder.
 */
int file_open_beneath(int folder_fd, const char *path, int flags);

/* The folder that holds PATH, reached in the same way and opened with O_PATH. */
int file_open_parent(int folder_fd, const char *path);

/* The status of PATH itself, reached in the same way. */
int file_stat_beneath(int folder_fd, const char *path, struct stat *ret_status);

/* The text of a symbolic link. With "" for PATH, FD is the link itself, opened with O_PATH. */
int file_read_link(int fd, const char *path, char ret_text[static PATH_MAX]);

/* A name for what FD refers to, for the calls that take no descriptor or no O_PATH one. */
struct fd_path {
	char text[32];
};
struct fd_path file_path_of(int fd);

/* Opens anew what FD refers to, even if it has no name left. */
int file_reopen(int fd, int flags);

/* Reads to the end and adds a NUL. Returns the length, or -EFBIG past MAX_BYTES. */
ssize_t file_read_all(int fd, size_t max_bytes, char **ret_bytes);

/* The same for the regular file at PATH, through any links. -EINVAL for another kind of file. */
ssize_t file_read_path(const char *path, size_t max_bytes, char **ret_bytes);

/* Returns how much it read, which is less than LENGTH only at the file's end. */
ssize_t file_read_at(int fd, void *bytes, size_t length, off_t offset);

int file_write_all(int fd, const void *bytes, size_t length);

struct file_content {
	const char *bytes;
	size_t length;
	mode_t mode;
	const struct timespec *modified; /* NULL for now */
	bool is_durable;		 /* it is on the disk before it has its name */
};

/* Gives NAME that content at once, by a rename. A link of that name is replaced, not followed. */
int file_replace(int folder_fd, const char *name, const struct file_content *content);

/*
 * Gives the new file TO_FD the extended attributes of the file at FROM, which it is to replace.
 * That includes having no ACL, whatever the folder passes on. Those named security.* are left out:
 * the system sets them itself, and they may vouch for the old content.
 */
int xattrs_hand_over(const char *from, int to_fd);
