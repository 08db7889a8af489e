/*
 * How `wardfs check` reaches the workspace. Reading needs no mount, so that it works where there is
 * no FUSE: policy is asked about each file instead. Fixes and programs go through a view, which is
 * the enclosing one if the workspace lies in any.
 */
#pragma once

#include "checks/checks.h"
#include "policy/policy.h"
#include "run/workspace_view.h"

struct check_access {
	const struct config *config;
	int root_fd;	       /* for reading */
	struct policy *policy; /* NULL in a view, whose guard is asked */
	pthread_mutex_t policy_lock;

	struct workspace_view view;
	int control;	  /* the main thread's connection to the guard */
	int spawn_result; /* a failure counts only once the view is needed */
	struct error spawn_error;
};

#define CHECK_ACCESS_INIT                                                          \
	{                                                                          \
		.root_fd = -EBADF, .view = WORKSPACE_VIEW_INIT, .control = -EBADF, \
		.policy_lock = PTHREAD_MUTEX_INITIALIZER                           \
	}

/* Joins the enclosing view, if there is one. In a jail, CONFIG takes on the run's settings. */
int check_access_open(struct check_access *access, struct config *config, struct error *error);

/* Call it next, before any thread is started. */
int check_access_start(struct check_access *access, bool may_write, bool runs_programs,
		       struct error *error);

/* 0 if PATH may be read, -ENOENT if it is hidden, or else -EACCES. For the main thread. */
int check_access_judge(struct check_access *access, const char *path, const struct stat *status);

/*
 * Opens a file for reading, in any thread. It is judged anew, since another may have taken its name
 * after the walk: -EPERM if policy refuses that one.
 */
int check_access_open_file(struct check_access *access, const char *path, struct stat *ret_status);

/* Readies the view and the connection to its guard, unless that is done. */
int check_access_open_view(struct check_access *access, struct error *error);

/* Opens the view for the programs. If that fails, each of them reports it. */
struct check_host check_access_host(struct check_access *access);

/* Returns once the audit is in SQLite. */
void check_access_close(struct check_access *access);
#define auto_check_access scoped(check_access_close)
