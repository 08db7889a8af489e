/*
 * The repository that a workspace belongs to, and the git directories outside the workspace that a
 * run has to guard with views of their own.
 *
 * An agent may have written any pointer in an earlier run. So a folder gets a view only if it
 * points back, if it lies in a checkout around the workspace that tracks it, or if the person named
 * it: in GIT_DIR, or with --allow-git.
 */
#pragma once

#include <limits.h>

#include "shared/config/config.h"
#include "shared/fs/path_map.h"

#define REPOSITORY_MAX_FOLDERS 3

/* Paths are absolute and real, and empty where there is no such thing. */
struct repository {
	/* What the caller knows. */
	const struct config *config; /* the workspace's */
	struct path_map allowed;     /* the folders of --allow-git */
	bool is_for_server; /* a launched one, which gets only a git directory that points back */

	char top[PATH_MAX];	  /* of the checkout */
	char directory[PATH_MAX]; /* holds HEAD and the index */
	char common[PATH_MAX];	  /* holds the history */
	bool is_partial;	  /* the workspace is a subfolder of TOP */
	bool is_usable;		  /* the jail gets DIRECTORY and COMMON */
	char doubted[PATH_MAX];	  /* a git directory that is pointed to, but not believed */
	char stray_top[PATH_MAX]; /* what core.worktree or GIT_WORK_TREE names outside the workspace
				   */

	char folders[REPOSITORY_MAX_FOLDERS][PATH_MAX]; /* to be given views; COMMON's is first */
	size_t folder_count;
};

/* Also makes GIT_DIR and GIT_WORK_TREE absolute, since the guards and the jail start elsewhere. */
void repository_find(struct repository *repository);
void repository_release(struct repository *repository);

/* Whether a real PATH is in the workspace, or in one of the folders. */
bool repository_guards(const struct repository *repository, const char *path);

bool repository_is_allowed(const struct repository *repository, const char *path);

/* Visits each symbolic link in FOLDER, with the path that it holds, made absolute. */
void repository_each_link(const char *folder,
			  void (*visit)(const char *name, const char *target, void *context),
			  void *context);

/* Visits the checkout of each linked worktree whose record and .git file point to each other. */
void repository_each_worktree(const struct repository *repository,
			      void (*visit)(const char *checkout, void *context), void *context);

/* The settings of a view of a git directory, narrowed to what git needs there. */

/* CONFIG was loaded for one of the repository's folders. */
int view_config_narrow(const struct repository *repository, struct config *config);

/* Makes a real PATH read-only in the view that CONFIG is for, if it lies there. */
int view_config_protect(struct config *config, const char *path);

/* Turns TEXT into a glob that matches it. Each special character then matches any. */
void view_config_disarm_glob(char *text);
