/* Gives the file FD, which may be an O_PATH descriptor with STATUS, what an item had. */
#pragma once

#include "journal/history.h"

int reinstate_content(int fd, const struct item *item);

/* Owner, extended attributes and mode. Like the times, only as far as this user may set them. */
int reinstate_attributes(int fd, const struct stat *status, const struct item *item);
int reinstate_times(int fd, const struct stat *status, const struct item *item);

int reinstate_mode(int fd, const struct stat *status, mode_t mode);
