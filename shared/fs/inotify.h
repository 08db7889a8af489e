#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/inotify.h>

/*
 * Watches the folder that FD refers to, and returns the watch. -EREMOTE means a network or FUSE
 * filesystem, where changes can be made without this kernel's knowledge.
 */
int inotify_watch_folder(int inotify_fd, int fd, uint32_t mask);

/* Its two halves, for those to whom this kernel's changes are better than none. */
bool inotify_is_remote(int fd);
int inotify_watch_locally(int inotify_fd, int fd, uint32_t mask);

/* Hands over every event that is queued on a non-blocking descriptor. */
void inotify_drain(int inotify_fd, void (*handle)(const struct inotify_event *event, void *context),
		   void *context);

/* What to tell a person about a failure to watch. */
const char *inotify_advice(int code);

/* Closes INOTIFY_FD, unless it is negative, without the 10 to 20 ms that this usually takes. */
void inotify_discard(int inotify_fd);
