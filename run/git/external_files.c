#include "run/git/external_files.h"

#include <fcntl.h>

#include "policy/git/layout.h"
#include "policy/git_config.h"
#include "run/home/credentials.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_ALTERNATE_DEPTH 6 /* as in git */
#define MAX_FILES_READ 256

struct external_files {
	const struct repository *repository;
	struct layout *layout;
	char git[PATH_MAX];
	char hooks[PATH_MAX]; /* the last core.hooksPath, made absolute; or empty */
	int files_left;	      /* of configs and lists of alternates */
};

/* Also adds the links on the way, without which git would not get there. */
static bool is_reachable(const struct external_files *external, const char *path)
{
	char real[PATH_MAX];

	layout_follow(external->layout, path, real);
	if (path_resolve(path, real) < 0)
		return false;
	return repository_guards(external->repository, real) ||
	       layout_shows(external->layout, real);
}

static bool is_missed(const struct external_files *external, const char *path)
{
	return !is_reachable(external, path) && access(path, F_OK) == 0;
}

static void report_missing(const char *what, const char *path, const char *option)
{
	char real[PATH_MAX];

	if (realpath(path, real))
		log_line("git will miss %s; if you set that up, add --%s %s", what, option, real);
}

/* A folder around the workspace holds the person's other work too. */
static void show(const struct external_files *external, const char *what, const char *path)
{
	char real[PATH_MAX];

	if (!is_missed(external, path) || !realpath(path, real))
		return;
	if (path_below(external->repository->config->workspace_root, real) ||
	    !layout_offer(external->layout, path))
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
static void show_alternates(struct external_files *external, const char *store, int depth)
{
	auto_content struct content list = { 0 };
	char path[PATH_MAX];
	char real[PATH_MAX];

	if (depth == MAX_ALTERNATE_DEPTH || external->files_left-- <= 0 ||
	    path_join(path, store, "info/alternates") < 0 ||
	    git_file_read(AT_FDCWD, path, &list) < 0)
		return;

	for (char *rest = list.bytes, *line; (line = strsep(&rest, "\n"));) {
		if (!*line || *line == '#' || path_from(path, store, line) < 0 ||
		    !realpath(path, real) || !is_object_store(real))
			continue;

		if (repository_is_allowed(external->repository, real))
			show(external, "objects that the repository borrows", path);
		else if (is_missed(external, path))
			report_missing("objects that the repository borrows", path, "allow-git");
		show_alternates(external, real, depth + 1);
	}
}

static void check_linked_entry(const char *name, const char *target, void *context)
{
	const struct external_files *external = context;
	char folder[PATH_MAX];
	char what[NAME_MAX + 64];

	if (text_equal(name, "hooks") || !is_missed(external, target) || !realpath(target, folder))
		return;

	snprintf(what, sizeof(what), "\"%s\", which is a link in its directory", name);
	path_pop(folder);
	if (git_layout_is_directory(folder))
		report_missing(what, folder, "allow-git");
	else
		report_missing(what, target, "allow-write");
}

/* An agent may write a hook's sample, whose name has a dot. */
static void show_linked_hook(const char *name, const char *target, void *external)
{
	struct stat status;

	if (!strchr(name, '.') && stat(target, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_mode & S_IXUSR))
		show(external, "a hook", target);
}

static void show_linked_hooks_folder(const char *name, const char *target, void *external)
{
	if (text_equal(name, "hooks"))
		show(external, "its hooks", target);
}

/* Husky keeps its stubs in a folder named _, and the project's hooks in the folder above. */
static bool is_husky_stubs(const char *folder)
{
	return text_equal(path_name(folder), "_");
}

static void show_hooks(struct external_files *external)
{
	const struct repository *repository = external->repository;
	char folder[PATH_MAX];
	char real[PATH_MAX];

	strcpy(folder, external->hooks);
	if (is_husky_stubs(folder))
		path_pop(folder);
	if (*folder)
		show(external, "its hooks", folder);
	else if (path_join(folder, repository->common, "hooks") == 0)
		repository_each_link(repository->common, show_linked_hooks_folder, external);

	/* The workspace's root is never protected as a hooks folder. */
	if (realpath(folder, real) && !text_equal(real, repository->config->workspace_root))
		repository_each_link(real, show_linked_hook, external);
}

static void show_include(const struct external_files *external, const char *path)
{
	auto_content struct content config = { 0 };

	if (!is_missed(external, path) || git_file_read(AT_FDCWD, path, &config) < 0)
		return;
	if (strcasestr(config.bytes, "extraheader") || credentials_are_in_settings(config.bytes))
		report_missing("an included config that seems to hold a credential", path,
			       "allow-read");
	else
		show(external, "an included config", path);
}

/* Only the person can set these keys, since the guard lets no agent change them. */
static void follow_key(enum git_path_key key, const char *folder, const char *value, void *context)
{
	struct external_files *external = context;
	char path[PATH_MAX];

	if (key == GIT_KEY_HOOKS_PATH) {
		if (git_config_locate(external->repository->top, value, path))
			strcpy(external->hooks, path);
	} else if (external->files_left-- > 0 && git_config_locate(folder, value, path)) {
		show_include(external, path);
		git_config_each_path(external->git, path, follow_key, external);
	}
}

static void follow_config(struct external_files *external, const char *directory, const char *name)
{
	char path[PATH_MAX];

	if (path_join(path, directory, name) == 0)
		git_config_each_path(external->git, path, follow_key, external);
}

/* A jail cannot install husky's stubs, and its installer would fail npm install over that. */
static void skip_husky_unless_installed(const struct external_files *external,
					struct jail_spec *spec)
{
	char folder[PATH_MAX];
	char stubs[PATH_MAX];

	strcpy(folder, external->hooks);
	if (is_husky_stubs(folder))
		path_pop(folder);
	else if (path_join(folder, external->repository->top, ".husky") < 0)
		return;
	if (access(folder, F_OK) < 0 || path_join(stubs, folder, "_") < 0 ||
	    access(stubs, F_OK) == 0)
		return;

	environment_set(&spec->environment, "HUSKY", "0");
	log_line("husky's hooks are not installed here, so commits go unchecked; a jail cannot "
		 "install them, so run npx husky outside");
}

static void report_unusable(const struct external_files *external)
{
	const struct repository *repository = external->repository;

	if (*repository->doubted && is_missed(external, repository->doubted))
		report_missing("its directory, which does not point back to this checkout",
			       repository->doubted, "allow-git");
	else if (repository->is_partial && is_missed(external, repository->common))
		log_line("only this part of the repository is in the jail, so git will not work; "
			 "for all of it, use --workspace %s",
			 repository->top);
}

void external_files_lay_out(const struct repository *repository, struct jail_spec *spec)
{
	struct external_files external = { repository, &spec->layout,
					   .files_left = MAX_FILES_READ };
	char path[PATH_MAX];

	if (!repository->is_usable)
		return report_unusable(&external);
	if (process_find_program("git", repository->config->workspace_root, external.git) < 0)
		*external.git = '\0';

	if (git_layout_read_pointer(repository->top, path))
		is_reachable(&external, path);
	if (!repository->is_partial)
		repository_each_worktree(repository, show_git_file, &spec->layout);
	repository_each_link(repository->common, check_linked_entry, &external);
	if (path_join(path, repository->common, "objects") == 0)
		show_alternates(&external, path, 0);

	follow_config(&external, repository->common, "config");
	follow_config(&external, repository->directory, "config.worktree");
	show_hooks(&external);
	skip_husky_unless_installed(&external, spec);
}
