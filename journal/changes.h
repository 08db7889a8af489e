/* A history by path, as people and patches see it. */
#pragma once

#include "journal/history.h"
#include "shared/fs/path_map.h"

/* Workspace paths, each with what lies below it. With none, everything is chosen. */
struct choice {
	char **paths;
	size_t count;

	/* For an undo, which leaves what this refuses. May be NULL. */
	bool (*forbids)(const struct slot *slot, void *context);
	void *context;
};

bool choice_covers(const struct choice *choice, const char *path);

struct path_change {
	struct path_key key;
	struct item *was; /* either may be NULL */
	struct item *now;
	struct path_change *moved_from; /* where NOW was, if that path is simply gone */
	struct path_change *moved_to;
};

struct changes {
	int root_fd; /* the journal's */
	struct path_map map;
	struct path_change **items; /* in order of path */
	size_t count;
};

/* A folder is listed only where it came, went or changed and nothing in it did. */
int changes_list(struct history *history, struct changes *ret_changes);
void changes_release(struct changes *changes);
#define auto_changes scoped(changes_release)

/* Whether PATH is a .git, or lies in one. */
bool path_is_in_git(const char *path);
