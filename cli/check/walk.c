/* One walk from the workspace's root, so that every ignore file above a named path counts. */
#include <fcntl.h>

#include "cli/check/targets.h"
#include "search/ignores.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct walker {
	const struct targets *targets;
	struct access *access;
	struct checked_files *files;
	char absolute[PATH_MAX];
	size_t root_length;
};

static const char *present_path(const struct walker *walker)
{
	const char *rest = walker->absolute + walker->root_length;

	return rest + (*rest == '/');
}

static bool is_named(const struct walker *walker)
{
	return path_map_any_within(&walker->targets->named, present_path(walker));
}

static int note(struct walker *walker, enum file_state state, int failure)
{
	return files_add(walker->files, present_path(walker),
			 (struct checked_file){ .state = state,
						.is_named = is_named(walker),
						.failure = failure });
}

static bool admits_ignore_file(const char *name, const struct stat *status, const void *context)
{
	const struct walker *walker = context;
	char path[PATH_MAX];

	return path_join(path, present_path(walker), name) == 0 &&
	       access_judge(walker->access, path, status) == 0;
}

/* Other people's code, which not every project's ignore files list. */
static bool is_installed(const struct walker *walker, const char *name)
{
	auto_close const int fd =
		file_open_beneath(walker->access->root_fd, present_path(walker), O_PATH);
	struct stat status;

	return text_equal(name, "node_modules") || text_equal(name, "site-packages") ||
	       text_equal(name, "__pycache__") ||
	       (fd >= 0 && file_stat_beneath(fd, "pyvenv.cfg", &status) == 0);
}

static bool is_meant(const struct walker *walker, const struct dirent *entry)
{
	const struct targets *targets = walker->targets;
	const char *path = present_path(walker);

	if (entry->d_type != DT_DIR && entry->d_type != DT_REG)
		return false;
	if (targets->is_for_run && !path_map_any_within(&targets->changed, path))
		return false;
	return is_named(walker) || path_map_nearest(&targets->named, path);
}

static bool is_ignored(const struct walker *walker, const struct ignores *ignores,
		       const struct dirent *entry)
{
	const bool is_folder = entry->d_type == DT_DIR;

	return !is_named(walker) && (ignores_match(ignores, walker->absolute, is_folder) ||
				     (is_folder && is_installed(walker, entry->d_name)));
}

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_folder(struct walker *walker, const struct ignores *outer);

static int visit(struct walker *walker, const struct ignores *ignores, const struct dirent *entry)
{
	struct stat status;

	/* The run may have written the ignore files too, so what they hide of it is told. */
	if (is_ignored(walker, ignores, entry))
		return walker->targets->is_for_run && !text_equal(entry->d_name, ".git")
			       ? note(walker, FILE_IGNORED, 0)
			       : 0;

	int r = file_stat_beneath(walker->access->root_fd, present_path(walker), &status);
	if (r < 0)
		return r == -ENOENT ? 0 : note(walker, FILE_UNREADABLE, r);

	r = access_judge(walker->access, present_path(walker), &status);
	if (r < 0)
		return r == -ENOENT && !is_named(walker) ? 0 : note(walker, FILE_BLOCKED, 0);
	return S_ISDIR(status.st_mode) ? walk_folder(walker, ignores)
				       : note(walker, FILE_WAITING, 0);
}

static int compare_entries(const void *left, const void *right)
{
	return strcmp((*(struct dirent *const *)left)->d_name,
		      (*(struct dirent *const *)right)->d_name);
}

static int read_ignores(struct walker *walker, struct ignores *ignores)
{
	auto_close const int fd = file_open_beneath(walker->access->root_fd, present_path(walker),
						    O_PATH | O_DIRECTORY);
	const struct ignores_gate gate = { admits_ignore_file, walker };

	const int r = fd < 0 ? fd : ignores_read(ignores, fd, &gate);

	return MIN(r, 0);
}

static int walk_folder(struct walker *walker, const struct ignores *outer)
{
	const size_t length = strlen(walker->absolute);
	scoped(ignores_release) struct ignores ignores = { .outer = outer, .offset = length + 1 };
	auto_listing struct listing listing = { 0 };

	int r = listing_read(walker->access->root_fd, present_path(walker), &listing)
			?: read_ignores(walker, &ignores);
	if (r < 0)
		return note(walker, FILE_UNREADABLE, r);
	if (listing.count > 0)
		qsort((void *)listing.entries, (size_t)listing.count, sizeof(struct dirent *),
		      compare_entries);

	for (int i = 0; r == 0 && i < listing.count; i++) {
		if (path_push(walker->absolute, listing.entries[i]->d_name) < 0)
			r = note(walker, FILE_UNREADABLE, -ENAMETOOLONG);
		else if (is_meant(walker, listing.entries[i]))
			r = visit(walker, &ignores, listing.entries[i]);
		walker->absolute[length] = '\0';
	}
	return r;
}
/* NOLINTEND(misc-no-recursion) */

int targets_walk(const struct targets *targets, struct access *access,
		 struct checked_files *ret_files)
{
	const char *workspace = access->config->workspace_root;
	scoped(outer_ignores_release) struct outer_ignores outer = { 0 };
	struct walker walker = { targets, access, ret_files, "", strlen(workspace) };

	text_copy(walker.absolute, sizeof(walker.absolute), workspace);

	const int r = outer_ignores_read(&outer, workspace);
	return r < 0 ? r
		     : walk_folder(&walker, outer.count ? &outer.folders[outer.count - 1] : NULL);
}
