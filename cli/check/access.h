/*
 * The command's way to the workspace. Reading needs no mount, so that it works where there is no
 * FUSE: policy is asked about each file instead. Fixes and programs go through a view, which is the
 * enclosing one if the workspace lies in any.
 */
#pragma once

#include "checks/checks.h"
#include "policy/policy.h"
#include "run/workspace_view.h"

struct access {
	const struct config *config;
	int root_fd;	       /* for reading */
	struct policy *policy; /* NULL in a view, whose guard is asked */
	pthread_mutex_t policy_lock;

	struct workspace_view view;
	int control;	  /* the main thread's connection to the guard */
	int spawn_result; /* a failure counts only once the view is needed */
	struct error spawn_error;
};

#define ACCESS_INIT                                                                \
	{                                                                          \
		.root_fd = -EBADF, .view = WORKSPACE_VIEW_INIT, .control = -EBADF, \
		.policy_lock = PTHREAD_MUTEX_INITIALIZER                           \
	}

/* Joins the enclosing view, if there is one. In a jail, CONFIG takes on the run's settings. */
int access_open(struct access *access, struct config *config, struct error *error);

/* Call it next, before any thread is started. */
int access_start(struct access *access, bool may_write, bool runs_programs, struct error *error);

/* 0 if PATH may be read, -ENOENT if it is hidden, or else -EACCES. For the main thread. */
int access_judge(struct access *access, const char *path, const struct stat *status);

/*
 * Opens a file for reading, in any thread. It is judged anew, since another may have taken its name
 * after the walk: -EPERM if policy refuses that one.
 */
int access_open_file(struct access *access, const char *path, struct stat *ret_status);

/* Readies the view and the connection to its guard, unless that is done. */
int access_open_view(struct access *access, struct error *error);

/* Opens the view for the programs. If that fails, each of them reports it. */
struct check_host access_host(struct access *access);

/* Returns once the audit is in SQLite. */
void access_close(struct access *access);
#define auto_access scoped(access_close)
