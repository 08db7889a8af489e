/* The views of a run: the workspace, and the git directories that it uses outside. */
#pragma once

#include "fuse/view.h"
#include "jail/jail.h"
#include "run/git/subfolder.h"
#include "run/grants.h"

struct run_view {
	struct config *config;
	struct view_plan plan;
	struct view view;
	struct view_access access;
	bool spawned;
};

struct run_views {
	struct run_view each[1 + REPOSITORY_MAX_FOLDERS]; /* the workspace's comes first */
	size_t count;
	bool is_for_server;	   /* a launched one, which gets no socket to the guards; set before
				      loading */
	struct shown_paths *shown; /* shared with the guards */
	struct repository repository;
	struct subfolder subfolder;
	bool is_git_read_only; /* since its work tree is not in the jail */
};

/* What a command asks of its views. */
struct run_request {
	const char *command_name; /* "run" or "launch", for the audit */
	const struct run_grants *grants;
	/* Loads the settings for the workspace if FOLDER is NULL, and else for that git directory.
	 */
	int (*load_config)(const void *context, const char *folder, struct config **ret_config,
			   struct error *error);
	const void *context;
};

int run_views_load(struct run_views *views, const struct run_request *request, struct error *error);

/* Calls the agent after PROGRAM in every view, unless the person has named it. */
int run_views_name_agent(struct run_views *views, const char *program, struct error *error);

/* Gives a jail what git needs of the repository, beyond the views, and says what it lacks. */
int run_views_lay_out_repository(struct run_views *views, struct jail_spec *spec,
				 struct error *error);

/* Keeps a jail from reaching their folders, the state or the person's config in any other way. */
void run_views_guard(const struct run_views *views, struct layout *layout);

/* Before any thread is started. */
int run_views_spawn(struct run_views *views, struct error *error);

int run_views_open(struct run_views *views, struct error *error);

/* As jail_open, with the views in it and serving. RET_JAIL may be set on failure too. */
int run_views_open_jail(struct run_views *views, struct jail_spec *spec, struct jail **ret_jail,
			struct error *error);

/* Returns once the audit is in SQLite. */
int run_views_close(struct run_views *views, bool summarize, struct error *error);

void run_views_release(struct run_views *views);
