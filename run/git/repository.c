#include "run/git/repository.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "policy/git/files.h"
#include "policy/git/layout.h"
#include "policy/rules.h"
#include "run/git/subfolder.h"
#include "shared/config/places.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

bool repository_guards(const struct repository *repository, const char *path)
{
	for (size_t i = 0; i < repository->folder_count; i++) {
		if (path_below(path, repository->folders[i]))
			return true;
	}
	return path_below(path, repository->config->workspace_root);
}

bool repository_is_allowed(const struct repository *repository, const char *path)
{
	return path_map_nearest(&repository->allowed, path);
}

static void list_folder(const char *folder, struct listing *ret_listing)
{
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		listing_read(fd, "", ret_listing);
}

void repository_each_link(const char *folder,
			  void (*visit)(const char *name, const char *target, void *context),
			  void *context)
{
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];
	char text[PATH_MAX];

	list_folder(folder, &listing);
	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];

		if (entry->d_type == DT_LNK && path_join(path, folder, entry->d_name) == 0 &&
		    file_read_link(AT_FDCWD, path, text) == 0 && path_from(path, folder, text) == 0)
			visit(entry->d_name, path, context);
	}
}

void repository_each_worktree(const struct repository *repository,
			      void (*visit)(const char *checkout, void *context), void *context)
{
	auto_listing struct listing listing = { 0 };
	char records[PATH_MAX];
	char checkout[PATH_MAX];
	char path[PATH_MAX];

	if (path_join(records, repository->common, "worktrees") < 0)
		return;

	list_folder(records, &listing);
	for (int i = 0; i < listing.count; i++) {
		if (path_join(path, records, listing.entries[i]->d_name) == 0 &&
		    git_layout_checkout(path, checkout) && git_layout_confirm(checkout, path) &&
		    text_equal(path, repository->common))
			visit(checkout, context);
	}
}

/* Plans a view of a git directory, unless it has one. Returns whether the jail will reach it. */
static bool admit(struct repository *repository, const char *folder, bool is_believed)
{
	if (repository_guards(repository, folder))
		return true;
	if (!git_layout_is_directory(folder))
		return false;
	if ((!is_believed && !repository_is_allowed(repository, folder)) ||
	    repository->folder_count == REPOSITORY_MAX_FOLDERS) {
		text_copy(repository->doubted, PATH_MAX, folder);
		return false;
	}
	text_copy(repository->folders[repository->folder_count++], PATH_MAX, folder);
	return true;
}

/* Android's repo and git-new-workdir link objects, refs and config into other git directories. */
static void admit_link_target(const char *name, const char *target, void *context)
{
	struct repository *repository = context;
	char folder[PATH_MAX];

	if (text_equal(name, "hooks") || path_resolve(target, folder) < 0)
		return;

	path_pop(folder);
	if (repository_is_allowed(repository, folder))
		admit(repository, folder, false);
}

static bool read_variable(const char *name, char ret_path[static PATH_MAX])
{
	const char *value = getenv(name);
	char real[PATH_MAX];

	if (!value || !realpath(value, real))
		return false;

	setenv(name, real, true);
	strcpy(ret_path, real);
	return true;
}

static bool has_git_entry(const char *folder)
{
	char path[PATH_MAX];

	return path_join(path, folder, ".git") == 0 && access(path, F_OK) == 0;
}

/* A checkout at the home or above is for dotfiles, and no project. */
static bool climb_to_checkout(char folder[static PATH_MAX])
{
	char home[PATH_MAX] = "/";
	struct error ignored;

	places_resolve("~", NULL, home, &ignored);
	do {
		path_pop(folder);
		if (!*path_name(folder) || path_below(home, folder))
			return false;
	} while (!has_git_entry(folder));
	return true;
}

/* Looks for the git directory as git does. Returns whether it is where no pointer led. */
static bool discover(struct repository *repository)
{
	const char *workspace = repository->config->workspace_root;
	char *top = repository->top;
	char found[PATH_MAX];

	text_copy(top, PATH_MAX, workspace);
	if (!repository->is_for_server && read_variable("GIT_DIR", repository->directory))
		return true;
	if (!has_git_entry(top) && git_layout_is_directory(top)) {
		strcpy(repository->directory, top);
		return true;
	}
	if (!has_git_entry(top) && (repository->is_for_server || !climb_to_checkout(top)))
		return false;
	if (!git_layout_directory(top, found))
		return false;

	strcpy(repository->directory, found);
	repository->is_partial = !text_equal(top, workspace);
	return path_below(found, top);
}

static void find_stray_top(struct repository *repository)
{
	const char *workspace = repository->config->workspace_root;
	char named[PATH_MAX];

	if (text_equal(repository->directory, workspace))
		return;
	if (!read_variable("GIT_WORK_TREE", named) &&
	    (!text_equal(repository->directory, repository->common) ||
	     !git_layout_checkout(repository->directory, named)))
		return;
	if (!path_below(named, workspace) && !text_equal(named, repository->top))
		strcpy(repository->stray_top, named);
}

/* To hide or block .git is to keep the history from the agent, wherever it lies. */
static bool is_git_withheld(const struct config *config)
{
	scoped(rules_free_scoped) struct rules *rules = NULL;
	struct error ignored;

	if (rules_compile(config, &rules, &ignored) < 0)
		return true;
	return rule_protection(rules_walk(rules, ".git", true).firm) >= PROTECTION_BLOCKED;
}

/* An agent can remove a nested repository's .git, but cannot make the outer one track its place. */
static bool may_use_outer_repository(const struct repository *repository)
{
	if (repository->config->profile == PROFILE_STRICT &&
	    !repository_is_allowed(repository, repository->common))
		return false;
	return subfolder_is_tracked(repository);
}

void repository_find(struct repository *repository)
{
	const char *directory = repository->directory;
	char confirmed[PATH_MAX];

	bool is_believed = discover(repository);
	if (!*directory)
		return;

	git_layout_common(directory, repository->common);
	if (!is_believed || !text_equal(directory, repository->common))
		is_believed = git_layout_confirm(repository->top, confirmed) &&
			      text_equal(confirmed, repository->common);

	find_stray_top(repository);
	if (is_git_withheld(repository->config) ||
	    (repository->is_partial && !may_use_outer_repository(repository)))
		return;

	repository->is_usable = admit(repository, repository->common, is_believed) &&
				admit(repository, directory, false);
	if (repository->is_usable)
		repository_each_link(repository->common, admit_link_target, repository);
}

void repository_release(struct repository *repository)
{
	path_map_clear(&repository->allowed);
}

#define MAX_SEARCH_DEPTH 4
#define UNSEARCHED "@(objects|refs|logs|lfs|modules|rr-cache|annex)"

/* What git and its usual extensions keep in a git directory, or in a worktree's record. */
/* clang-format off */
static const char *const git_names[] = {
	"HEAD", "HEAD.*", "*_HEAD", "*_HEAD.lock", "*_MSG", "*_EDITMSG", "AUTO_MERGE*", "BISECT_*",
	"MERGE_*", "NOTES_*", "EDIT_DESCRIPTION", "annex", "branches", "commondir", "config",
	"config.*", "description", "gc.*", "git-crypt", "gitdir", "hooks", "index", "index.*",
	"info", "lfs", "locked", "logs", "lost-found", "modules", "next-index-*", "objects",
	"packed-refs*", "rebase-apply", "rebase-merge", "refs", "reftable", "remotes", "rr-cache",
	"sequencer", "shallow", "shallow.*", "shallow_*", "sharedindex*", "svn",
};
/* clang-format on */

void view_config_disarm_glob(char *text)
{
	while ((text = strpbrk(text, "*[\\{$")))
		*text = '?';
}

static int add_path(const struct config *config, struct config_list *list, const char *path)
{
	const char *inside = path_below(path, config->workspace_root);
	char pattern[PATH_MAX];

	if (!inside)
		return 0;
	if (path_join(pattern, ".", inside) < 0)
		return -ENAMETOOLONG;

	view_config_disarm_glob(pattern);
	return config_list_add(list, pattern, CONFIG_SOURCE_REPOSITORY);
}

int view_config_protect(struct config *config, const char *path)
{
	return add_path(config, &config->read_only_paths, path);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_SEARCH_DEPTH bounds it */
static bool holds_checkout(int root_fd, char folder[static PATH_MAX], int depth)
{
	auto_listing struct listing listing = { 0 };
	bool found = false;

	if (git_is_checkout(root_fd, folder))
		return true;
	if (depth == MAX_SEARCH_DEPTH || listing_read(root_fd, folder, &listing) < 0)
		return false;

	for (int i = 0; !found && i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];

		if (entry->d_type != DT_DIR ||
		    fnmatch(UNSEARCHED, entry->d_name, FNM_EXTMATCH) == 0 ||
		    path_push(folder, entry->d_name) < 0)
			continue;
		found = holds_checkout(root_fd, folder, depth + 1);
		path_pop(folder);
	}
	return found;
}

/*
 * A bare repository's folder often holds its worktrees, and may gain one during the run. The
 * records cannot tell, since an agent can remove them.
 */
static bool may_hold_checkouts(const struct repository *repository, const char *folder)
{
	auto_close const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!text_equal(repository->directory, repository->common) &&
	    !text_equal(path_name(folder), ".git"))
		return true;
	return holds_checkout(fd, (char[PATH_MAX]){ "" }, 0);
}

struct narrowing {
	struct config *config;
	int result;
};

/* The workspace's own folder must show too, for its view to be mounted there. */
static void show_only_git_file(const char *checkout, void *context)
{
	struct narrowing *narrowing = context;
	struct config *config = narrowing->config;
	char path[PATH_MAX];

	if (narrowing->result == 0)
		narrowing->result = path_join(path, checkout, ".git");
	if (narrowing->result == 0)
		narrowing->result = add_path(config, &config->allowed_subdirectories, path);
	if (narrowing->result == 0)
		narrowing->result = view_config_protect(config, path);
}

static int show_only_git_names(const struct repository *repository, struct config *config)
{
	struct config_list *shown = &config->allowed_subdirectories;
	struct narrowing narrowing = { config, 0 };
	char pattern[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(git_names); i++) {
		snprintf(pattern, sizeof(pattern), "worktrees/*/%s", git_names[i]);
		if (config_list_add(shown, git_names[i], CONFIG_SOURCE_REPOSITORY) < 0 ||
		    config_list_add(shown, pattern, CONFIG_SOURCE_REPOSITORY) < 0)
			return -ENOMEM;
	}
	if (!text_equal(repository->directory, repository->common))
		narrowing.result = add_path(config, shown, repository->directory);

	show_only_git_file(repository->config->workspace_root, &narrowing);
	repository_each_worktree(repository, show_only_git_file, &narrowing);
	return narrowing.result;
}

/* From a subfolder git has a HEAD and an index of its own, and sees no other checkout. */
static int protect_checkouts(struct config *config)
{
	static const char *const names[] = { "/HEAD", "/index", "/worktrees" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (config_list_add(&config->read_only_paths, names[i], CONFIG_SOURCE_REPOSITORY) <
		    0)
			return -ENOMEM;
	}
	return 0;
}

int view_config_narrow(const struct repository *repository, struct config *config)
{
	/* The person's list names folders of the workspace. */
	config_list_clear(&config->allowed_subdirectories);
	config->read_only |= repository->config->read_only;

	if (repository->is_partial && protect_checkouts(config) < 0)
		return -ENOMEM;
	if (may_hold_checkouts(repository, config->workspace_root))
		return show_only_git_names(repository, config);
	return 0;
}
