/*
 * One scan of the workspace's names, less its dependency folders, kept current through inotify. It
 * finds the links that matter (links.h) and the blocked inodes. The queue is read before each
 * verdict that matters, so a link made outside protects its target at once. Where inotify fails,
 * the scan is repeated instead.
 */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"
#include "shared/fs/stamp.h"

/* The inodes that have a blocked name, so that their other hard links are refused too. */

struct blocked_name {
	struct path_key key;
	struct file_id id;
	struct blocked_name *same_inode; /* a ring */
};

struct inodes {
	struct path_map names;
	void *by_id; /* one of each ring */
};

int inodes_note(struct inodes *inodes, const char *path, const struct stat *status);
void inodes_note_gone(struct inodes *inodes, const char *path);
void inodes_release(struct inodes *inodes);

/* One of the ring of that file's names, or NULL. */
const struct blocked_name *inodes_find(const struct inodes *inodes, const struct stat *status);

void inodes_strengthen(struct policy *policy, const struct subject *subject,
		       struct verdict *verdict);

#define TREE_SCAN_MAX_RECORDS 1000000

struct tree_scan {
	int inotify_fd;
	struct path_map folders;
	void *folders_by_watch;
	unsigned folders_epoch;
	unsigned moves;
	bool outdated;	   /* the rules have changed since the last whole scan */
	int failure;	   /* since the last whole scan; the next one clears it */
	int watch_failure; /* why some folder is not watched, or 0 */
	int64_t rescan_ns; /* when to scan again, after such a failure */
	arrival_observer *observer;
	void *observer_context;
};

int tree_scan_start(struct policy *policy);
int tree_scan_catch_up(struct policy *policy);
void tree_scan_release(struct tree_scan *tree_scan);
