#include "run/git/outside.h"

#include <fcntl.h>

#include "policy/git/config.h"
#include "policy/git/layout.h"
#include "run/home/credentials.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_ALTERNATE_DEPTH 6 /* as in git */
#define MAX_FILES_READ 256

struct outside {
	const struct repository *repository;
	struct layout *layout;
	char git[PATH_MAX];
	char hooks[PATH_MAX]; /* the last core.hooksPath, made absolute; or empty */
	int files_left;	      /* of configs and lists of alternates */
};

/* Also adds the links on the way, without which git would not get there. */
static bool is_reachable(const struct outside *outside, const char *path)
{
	char real[PATH_MAX];

	layout_follow(outside->layout, path, real);
	if (path_resolve(path, real) < 0)
		return false;
	return repository_guards(outside->repository, real) || layout_shows(outside->layout, real);
}

static bool is_missed(const struct outside *outside, const char *path)
{
	return !is_reachable(outside, path) && access(path, F_OK) == 0;
}

static void report_missing(const char *what, const char *path, const char *option)
{
	char real[PATH_MAX];

	if (realpath(path, real))
		log_line("git will miss %s; if you set that up, add --%s %s", what, option, real);
}

/* A folder around the workspace holds the person's other work too. */
static void show(const struct outside *outside, const char *what, const char *path)
{
	char real[PATH_MAX];

	if (!is_missed(outside, path) || !realpath(path, real))
		return;
	if (path_below(outside->repository->config->workspace_root, real) ||
	    !layout_offer(outside->layout, path))
		report_missing(what, path, "allow-read");
}

/* Git takes a worktree without its .git file for deleted, and prunes its index and HEAD. */
static void show_git_file(const char *checkout, void *layout)
{
	char path[PATH_MAX];

	if (path_join(path, checkout, ".git") == 0)
		layout_offer(layout, path);
}

static bool is_object_store(const char *folder)
{
	char path[PATH_MAX];

	return path_join(path, folder, "pack") == 0 && access(path, F_OK) == 0 &&
	       path_join(path, folder, "info") == 0 && access(path, F_OK) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH bounds it */
static void show_alternates(struct outside *outside, const char *store, int depth)
{
	auto_content struct content list = { 0 };
	char path[PATH_MAX];
	char real[PATH_MAX];

	if (depth == MAX_ALTERNATE_DEPTH || outside->files_left-- <= 0 ||
	    path_join(path, store, "info/alternates") < 0 ||
	    git_file_read(AT_FDCWD, path, &list) < 0)
		return;

	for (char *rest = list.bytes, *line; (line = strsep(&rest, "\n"));) {
		if (!*line || *line == '#' || path_from(path, store, line) < 0 ||
		    !realpath(path, real) || !is_object_store(real))
			continue;

		if (repository_is_allowed(outside->repository, real))
			show(outside, "objects that the repository borrows", path);
		else if (is_missed(outside, path))
			report_missing("objects that the repository borrows", path, "allow-git");
		show_alternates(outside, real, depth + 1);
	}
}

static void check_linked_entry(const char *name, const char *target, void *context)
{
	const struct outside *outside = context;
	char folder[PATH_MAX];
	char what[NAME_MAX + 64];

	if (text_equal(name, "hooks") || !is_missed(outside, target) || !realpath(target, folder))
		return;

	snprintf(what, sizeof(what), "\"%s\", which is a link in its directory", name);
	path_pop(folder);
	if (git_layout_is_directory(folder))
		report_missing(what, folder, "allow-git");
	else
		report_missing(what, target, "allow-write");
}

/* An agent may write a hook's sample, whose name has a dot. */
static void show_linked_hook(const char *name, const char *target, void *outside)
{
	struct stat status;

	if (!strchr(name, '.') && stat(target, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & S_IXUSR))
		show(outside, "a hook", target);
}

static void show_linked_hooks_folder(const char *name, const char *target, void *outside)
{
	if (text_equal(name, "hooks"))
		show(outside, "its hooks", target);
}

/* Husky keeps its stubs in a folder named _, and the project's hooks in the folder above. */
static bool is_husky_stubs(const char *folder)
{
	return text_equal(path_name(folder), "_");
}

static void show_hooks(struct outside *outside)
{
	const struct repository *repository = outside->repository;
	char folder[PATH_MAX];
	char real[PATH_MAX];

	strcpy(folder, outside->hooks);
	if (is_husky_stubs(folder))
		path_pop(folder);
	if (*folder)
		show(outside, "its hooks", folder);
	else if (path_join(folder, repository->common, "hooks") == 0)
		repository_each_link(repository->common, show_linked_hooks_folder, outside);

	/* The workspace's root is never protected as a hooks folder. */
	if (realpath(folder, real) && !text_equal(real, repository->config->workspace_root))
		repository_each_link(real, show_linked_hook, outside);
}

static void show_include(const struct outside *outside, const char *path)
{
	auto_content struct content config = { 0 };

	if (!is_missed(outside, path) || git_file_read(AT_FDCWD, path, &config) < 0)
		return;
	if (strcasestr(config.bytes, "extraheader") || credentials_are_in_settings(config.bytes))
		report_missing("an included config that seems to hold a credential", path,
			       "allow-read");
	else
		show(outside, "an included config", path);
}

/* Only the person can set these keys, since the guard lets no agent change them. */
static void follow_key(enum git_path_key key, const char *folder, const char *value, void *context)
{
	struct outside *outside = context;
	char path[PATH_MAX];

	if (key == GIT_KEY_HOOKS_PATH) {
		if (git_config_locate(outside->repository->top, value, path))
			strcpy(outside->hooks, path);
	} else if (outside->files_left-- > 0 && git_config_locate(folder, value, path)) {
		show_include(outside, path);
		git_config_each_path(outside->git, path, follow_key, outside);
	}
}

static void follow_config(struct outside *outside, const char *directory, const char *name)
{
	char path[PATH_MAX];

	if (path_join(path, directory, name) == 0)
		git_config_each_path(outside->git, path, follow_key, outside);
}

/* A jail cannot install husky's stubs, and its installer would fail npm install over that. */
static void skip_husky_unless_installed(const struct outside *outside, struct jail_spec *spec)
{
	char folder[PATH_MAX];
	char stubs[PATH_MAX];

	strcpy(folder, outside->hooks);
	if (is_husky_stubs(folder))
		path_pop(folder);
	else if (path_join(folder, outside->repository->top, ".husky") < 0)
		return;
	if (access(folder, F_OK) < 0 || path_join(stubs, folder, "_") < 0 ||
	    access(stubs, F_OK) == 0)
		return;

	environment_set(&spec->environment, "HUSKY", "0");
	log_line("husky's hooks are not installed here, so commits go unchecked; a jail cannot "
		 "install them, so run npx husky outside");
}

static void report_unusable(const struct outside *outside)
{
	const struct repository *repository = outside->repository;

	if (*repository->doubted && is_missed(outside, repository->doubted))
		report_missing("its directory, which does not point back to this checkout",
			       repository->doubted, "allow-git");
	else if (repository->is_partial && is_missed(outside, repository->common))
		log_line("only this part of the repository is in the jail, so git will not work; "
			 "for all of it, use --workspace %s",
			 repository->top);
}

void outside_lay_out(const struct repository *repository, struct jail_spec *spec)
{
	struct outside outside = { repository, &spec->layout, .files_left = MAX_FILES_READ };
	char path[PATH_MAX];

	if (!repository->is_usable)
		return report_unusable(&outside);
	if (process_find_program("git", repository->config->workspace_root, outside.git) < 0)
		*outside.git = '\0';

	if (git_layout_read_pointer(repository->top, path))
		is_reachable(&outside, path);
	if (!repository->is_partial)
		repository_each_worktree(repository, show_git_file, &spec->layout);
	repository_each_link(repository->common, check_linked_entry, &outside);
	if (path_join(path, repository->common, "objects") == 0)
		show_alternates(&outside, path, 0);

	follow_config(&outside, repository->common, "config");
	follow_config(&outside, repository->directory, "config.worktree");
	show_hooks(&outside);
	skip_husky_unless_installed(&outside, spec);
}
