/*
 * Mount points for a sandbox that runs inside the jail. Claude Code and Codex start a bubblewrap
 * for each shell command, which covers their settings with mounts and makes an empty file or folder
 * wherever one is missing. Policy protects many of those paths, and on disk an empty .mcp.json or
 * .git/config.lock would break the person's own tools.
 *
 * So a mount point exists in its view alone. It is a node that the guard holds, named in the node
 * table and backed by a sealed memfd. The disk, the journal and other views never see it, and
 * however the run ends there is nothing to clean up.
 *
 * - It can be looked up, read and removed, but not written, moved or linked. No listing shows it.
 * - Whatever gets its name on disk takes its place.
 * - A folder becomes a real one when it is changed or filled, if policy allows that.
 * - With MAX_MOUNT_POINTS in use, further ones are judged and made like any other file.
 *
 * Guarded by guard->lock.
 */
#pragma once

#include "fuse/core/nodes.h"

#define MAX_MOUNT_POINTS 1024

struct guard;
struct place;
struct request;

struct mount_point {
	struct node *node; /* NULL for a free slot */
	int fd;
	mode_t mode;
};

/* Whether the request's new name, at PLACE, is to be a mount point. FLAGS are those of an open. */
bool mount_point_is_wanted(struct request *rq, const struct place *place, mode_t mode, int flags);

/* Makes the request's name one. Call it only after mount_point_is_wanted. */
int mount_point_make(struct request *rq, mode_t mode, struct fuse_entry_param *ret_entry);

/* The mount point that NAME is in FOLDER, or NULL. Ask only about a name that the disk lacks. */
struct node *mount_point_find(const struct node *folder, const char *name);

/* Answers the request's lookup with NODE. */
int mount_point_look_up(struct request *rq, const struct node *node,
			struct fuse_entry_param *ret_entry);

/* Returns a new descriptor of NODE's memfd. */
int mount_point_open(struct guard *guard, const struct node *node, struct stat *ret_status);

/* Turns the status of NODE's memfd into its own. */
void mount_point_present(const struct guard *guard, const struct node *node, struct stat *status);

/* Refuses a change to the mount point at PLACE, by the rule that protects its path if one does. */
int mount_point_refuse(struct request *rq, const struct place *place);

void mount_point_remove(struct guard *guard, const struct node *node);

/* Removes NODE for an unlink or rmdir of the request's name, which is recorded as such. */
void mount_point_unlink(struct request *rq, const struct node *node);

/*
 * If FOLDER is a mount point, makes it on disk and has the request start over (REQUEST_PARKED), so
 * that policy judges the tree as it then is.
 */
int mount_point_make_real(struct request *rq, struct node *folder);

void mount_points_release(struct guard *guard);
