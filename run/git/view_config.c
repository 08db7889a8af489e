#include "run/git/view_config.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "policy/git/files.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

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
