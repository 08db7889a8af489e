/*
 * One scan of the workspace's names, less its dependency folders, kept current through inotify. It
 * feeds aliases.h and inodes.h. The queue is read before each verdict that matters, so a link made
 * outside protects its target at once. Where inotify fails, the scan is repeated instead.
 */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"

#define TREE_SCAN_MAX_RECORDS 1000000

struct tree_scan {
	int inotify_fd;
	struct path_map folders;
	void *folders_by_watch;
	unsigned folders_epoch;
	unsigned moves;
	bool outdated;	   /* the rules have changed since the last whole scan */
	int failure;	   /* since the last whole scan; the next one clears it */
	int blindness;	   /* why some folder is not watched, or 0 */
	int64_t rescan_ns; /* when, if blind, to scan again */
	arrival_observer *observer;
	void *observer_context;
};

int tree_scan_start(struct policy *policy);
int tree_scan_catch_up(struct policy *policy);
void tree_scan_release(struct tree_scan *tree_scan);
