#include "run/git/repository.h"

#include <fcntl.h>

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
	if (!repository->is_for_stranger && read_variable("GIT_DIR", repository->directory))
		return true;
	if (!has_git_entry(top) && git_layout_is_directory(top)) {
		strcpy(repository->directory, top);
		return true;
	}
	if (!has_git_entry(top) && (repository->is_for_stranger || !climb_to_checkout(top)))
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
