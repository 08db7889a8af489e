/* Git's configuration. Git itself parses it, from a copy, and follows no include. */
#pragma once

#include "policy/git/files.h"
#include "policy/policy.h"

/* Refuses to let the file at PATH differ but in keys known to run nothing. BEFORE may be NULL. */
int git_config_check(const struct policy *policy, const char *path, const struct content *before,
		     const struct content *after, struct refusal *refusal);

/* Whether it has a hooks path or an include that is relative. */
bool git_config_names_paths(const struct policy *policy, const char *path);

enum git_path_key {
	GIT_KEY_HOOKS_PATH,
	GIT_KEY_INCLUDE,
};

/* Visits those keys of FILE, which lies in FOLDER, without following an include. GIT parses it. */
typedef void git_path_visitor(enum git_path_key key, const char *folder, const char *value,
			      void *context);
void git_config_each_path(const char *git, const char *file, git_path_visitor *visit,
			  void *context);

/* The absolute path that such a VALUE names, if a relative one starts in FOLDER. */
bool git_config_locate(const char *folder, const char *value, char ret_path[static PATH_MAX]);

/* Protects the hooks folder and the included files that the config at a workspace path names. */
int git_config_follow(struct policy *policy, const char *path);

/* The same for the person's own configs, and for a repository that lies around the workspace. */
int git_config_follow_outer(struct policy *policy);
