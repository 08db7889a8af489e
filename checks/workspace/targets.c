/*
 * Turns named paths, and the changes of a run, into a list of files, with regard to ignore files.
 */
#include "checks/workspace/targets.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "journal/changes.h"
#include "search/ignores.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int add_key(struct path_map *map, const char *path)
{
	return path_map_put(map, path, sizeof(struct path_key)) ? 0 : -ENOMEM;
}

int check_targets_add_changes(struct check_targets *targets, struct history *history)
{
	auto_changes struct change_list changes = { 0 };

	int r = history_explore_moved(history);
	if (r == 0)
		r = changes_list(history, &changes);

	targets->is_for_run = true;
	for (size_t i = 0; r == 0 && i < changes.count; i++) {
		const struct path_change *change = changes.items[i];

		if (change->now && !item_is_folder(change->now))
			r = add_key(&targets->changed, change->key.path);
	}
	return r;
}

int check_targets_add_path(struct check_targets *targets, const char *typed, const char *workspace,
			   struct error *error)
{
	char path[PATH_MAX];
	char joined[PATH_MAX];
	struct stat status;

	int r = *typed ? path_resolve(typed, path) : -ENOENT;
	/* With --workspace, a relative path that is not in it from here is meant from its root. */
	if (r == 0 && !path_below(path, workspace) && *typed != '/' && !text_after(typed, "..")) {
		r = path_join(joined, workspace, typed);
		if (r == 0)
			r = path_resolve(joined, path);
	}
	if (r == 0 && !path_below(path, workspace))
		return error_set(error, -EXDEV,
				 "%s is outside the workspace %s; name its workspace with "
				 "--workspace",
				 typed, workspace);

	if (r == 0)
		r = checked(stat(path, &status));
	if (r == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return error_set(error, -EINVAL, "%s is neither a file nor a folder", typed);
	if (r == 0)
		r = add_key(&targets->named, path_below(path, workspace));
	return r < 0 ? error_wrap(error, r, "cannot check \"%s\"", typed) : 0;
}

void check_targets_release(struct check_targets *targets)
{
	path_map_clear(&targets->named);
	path_map_clear(&targets->changed);
}

/* One walk from the workspace's root, so that every ignore file above a named path counts. */

struct target_walker {
	const struct check_targets *targets;
	struct check_access *access;
	struct checked_files *files;
	char absolute[PATH_MAX];
	size_t root_length;
};

static const char *current_path(const struct target_walker *walker)
{
	const char *rest = walker->absolute + walker->root_length;

	return rest + (*rest == '/');
}

static bool is_named(const struct target_walker *walker)
{
	return path_map_any_within(&walker->targets->named, current_path(walker));
}

static int add_current(struct target_walker *walker, enum file_state state, int failure)
{
	return checked_files_add(walker->files, current_path(walker),
				 (struct checked_file){ .state = state,
							.is_named = is_named(walker),
							.failure = failure });
}

static bool admits_ignore_file(const char *name, const struct stat *status, const void *context)
{
	const struct target_walker *walker = context;
	char path[PATH_MAX];

	return path_join(path, current_path(walker), name) == 0 &&
	       check_access_judge(walker->access, path, status) == 0;
}

/* Other people's code, which not every project's ignore files list. */
static bool is_installed(const struct target_walker *walker, const char *name)
{
	auto_close const int fd =
		file_open_beneath(walker->access->root_fd, current_path(walker), O_PATH);
	struct stat status;

	return text_equal(name, "node_modules") || text_equal(name, "site-packages") ||
	       text_equal(name, "__pycache__") ||
	       (fd >= 0 && file_stat_beneath(fd, "pyvenv.cfg", &status) == 0);
}

static bool is_target(const struct target_walker *walker, const struct dirent *entry)
{
	const struct check_targets *targets = walker->targets;
	const char *path = current_path(walker);

	if (entry->d_type != DT_DIR && entry->d_type != DT_REG)
		return false;
	if (targets->is_for_run && !path_map_any_within(&targets->changed, path))
		return false;
	return is_named(walker) || path_map_nearest(&targets->named, path);
}

static bool is_ignored(const struct target_walker *walker, const struct ignores *ignores,
		       const struct dirent *entry)
{
	const bool is_folder = entry->d_type == DT_DIR;

	return !is_named(walker) && (ignores_match(ignores, walker->absolute, is_folder) ||
				     (is_folder && is_installed(walker, entry->d_name)));
}

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_folder(struct target_walker *walker, const struct ignores *outer);

static int visit_entry(struct target_walker *walker, const struct ignores *ignores,
		       const struct dirent *entry)
{
	struct stat status;

	/* The run may have written the ignore files too, so what they hide of it is told. */
	if (is_ignored(walker, ignores, entry))
		return walker->targets->is_for_run && !text_equal(entry->d_name, ".git")
			       ? add_current(walker, FILE_IGNORED, 0)
			       : 0;

	int r = file_stat_beneath(walker->access->root_fd, current_path(walker), &status);
	if (r < 0)
		return r == -ENOENT ? 0 : add_current(walker, FILE_UNREADABLE, r);

	r = check_access_judge(walker->access, current_path(walker), &status);
	if (r < 0)
		return r == -ENOENT && !is_named(walker) ? 0 : add_current(walker, FILE_BLOCKED, 0);
	return S_ISDIR(status.st_mode) ? walk_folder(walker, ignores)
				       : add_current(walker, FILE_WAITING, 0);
}

static int compare_entries(const void *left, const void *right)
{
	return strcmp((*(struct dirent *const *)left)->d_name,
		      (*(struct dirent *const *)right)->d_name);
}

static int read_ignores(struct target_walker *walker, struct ignores *ignores)
{
	auto_close const int fd = file_open_beneath(walker->access->root_fd, current_path(walker),
						    O_PATH | O_DIRECTORY);
	const struct ignores_gate gate = { admits_ignore_file, walker };

	const int r = fd < 0 ? fd : ignores_read(ignores, fd, &gate);

	return MIN(r, 0);
}

static int walk_folder(struct target_walker *walker, const struct ignores *outer)
{
	const size_t length = strlen(walker->absolute);
	scoped(ignores_release) struct ignores ignores = { .outer = outer, .offset = length + 1 };
	auto_listing struct listing listing = { 0 };

	int r = listing_read(walker->access->root_fd, current_path(walker), &listing);
	if (r == 0)
		r = read_ignores(walker, &ignores);
	if (r < 0)
		return add_current(walker, FILE_UNREADABLE, r);
	if (listing.count > 0)
		qsort((void *)listing.entries, (size_t)listing.count, sizeof(struct dirent *),
		      compare_entries);

	for (int i = 0; r == 0 && i < listing.count; i++) {
		if (path_push(walker->absolute, listing.entries[i]->d_name) < 0)
			r = add_current(walker, FILE_UNREADABLE, -ENAMETOOLONG);
		else if (is_target(walker, listing.entries[i]))
			r = visit_entry(walker, &ignores, listing.entries[i]);
		walker->absolute[length] = '\0';
	}
	return r;
}
/* NOLINTEND(misc-no-recursion) */

int check_targets_walk(const struct check_targets *targets, struct check_access *access,
		       struct checked_files *ret_files)
{
	const char *workspace = access->config->workspace_root;
	scoped(outer_ignores_release) struct outer_ignores outer = { 0 };
	struct target_walker walker = { targets, access, ret_files, "", strlen(workspace) };

	text_copy(walker.absolute, sizeof(walker.absolute), workspace);

	const int r = outer_ignores_read(&outer, workspace);
	return r < 0 ? r
		     : walk_folder(&walker, outer.count ? &outer.folders[outer.count - 1] : NULL);
}
