/*
 * Views in the kernel's table of mounts. A view's source there is the path of its control socket,
 * so a mountpoint alone leads to the guard and to its state. Nothing here touches a mount, so a
 * dead one is found too.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define VIEW_SUBTYPE "wardfs"
#define VIEW_SOCKET_SUFFIX ".sock"
#define VIEW_AGENT_SUFFIX ".agent"

/* Where a jail has the sockets of its views. */
#define VIEW_SOCKETS_IN_JAIL "/run/wardfs"

struct view_mount {
	char mountpoint[PATH_MAX];
	char control_socket[PATH_MAX];
};

/* The view that holds an absolute, resolved PATH: 1 with RET_VIEW, or 0 when it is in none. */
int mounts_find_view(const char *path, struct view_mount *ret_view);

int mounts_each_view(void (*visit)(const struct view_mount *view, void *context), void *context);

/* Whether we are in the jail that this view was made for. */
bool view_is_jailed(const struct view_mount *view);

/* 1 if anything is mounted at exactly PATH, else 0. */
int mounts_is_mountpoint(const char *path);
