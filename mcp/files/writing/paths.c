#include "mcp/files/writing/paths.h"

#include <fcntl.h>

#include "control/client.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/stamp.h"
#include "shared/text/text.h"

int paths_fail_no_parent(struct call *call, const char *folder)
{
	return call_fail(call, "DIRECTORY_NOT_FOUND",
			 "make it with create_directory, or correct the path",
			 "Parent directory does not exist: %s", folder);
}

int paths_fail_creation(struct call *call, int error, const char *path)
{
	if (error != -EEXIST)
		return call_fail_errno(call, error, path);
	return call_fail(call, "FILE_EXISTS",
			 "choose another name, or first move or delete what is there",
			 "Destination already exists: %s", path_or_dot(path));
}

int paths_fail_between(struct call *call, int error, const char *from, const char *to)
{
	char both[PATH_MAX + sizeof(" -> ") + PATH_MAX];
	struct denial denial;

	snprintf(both, sizeof(both), "%s -> %s", from, to);
	if (error != -EXDEV)
		return paths_fail_creation(call, error, error == -EEXIST ? to : both);

	/* Links have been resolved by now, so this is no escape. */
	if (control_call_denial(call->control, &denial) > 0)
		return call_deny(call, &denial, both);
	return call_fail(call, "INVALID_OPERATION", "copy it instead",
			 "%.400s: these are on different filesystems", both);
}

int paths_file_argument(struct call *call, const char *argument, char ret_path[static PATH_MAX])
{
	const char *given = call_string(call, argument);

	const int r = workspace_path(call, argument, ret_path);
	if (r == 0 && (text_ends_with(given, "/") || text_ends_with(given, "/.")))
		return call_fail(call, "NOT_A_FILE", "end the path with the name of a file",
				 "the path names a directory");
	return r;
}

int paths_resolve_parent(struct call *call, const char *path, char ret_path[static PATH_MAX])
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	int r = workspace_resolve(call, folder, ret_path);
	if (r == -ENOENT)
		return paths_fail_no_parent(call, ret_path);
	if (r == 0)
		r = path_push(ret_path, path_name(path));
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

int paths_open_parent(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	const int fd = file_open_beneath(call->root_fd, folder, O_PATH | O_DIRECTORY);
	if (fd == -ENOENT)
		return paths_fail_no_parent(call, folder);
	return fd < 0 ? call_fail_errno(call, fd, folder) : fd;
}

/* Opens the folder PATH, which it makes in ABOVE_FD if need be. */
static int enter_folder(const struct call *call, int above_fd, const char *path)
{
	const int fd = workspace_open(call, path, O_PATH | O_DIRECTORY);
	if (fd != -ENOENT)
		return fd;

	const int made = checked(mkdirat(above_fd, path_name(path), 0777));
	if (made < 0 && made != -EEXIST)
		return made;

	/* If the name is taken and still leads nowhere, it is a dangling link. */
	const int again = workspace_open(call, path, O_PATH | O_DIRECTORY);
	return again == -ENOENT ? made ?: again : again;
}

int paths_make_folders(struct call *call, const char *path)
{
	auto_close int fd = workspace_open(call, "", O_PATH | O_DIRECTORY);
	char so_far[PATH_MAX] = "";
	char rest[PATH_MAX];

	text_copy(rest, sizeof(rest), path);
	for (char *cursor = rest; fd >= 0 && cursor;) {
		auto_close const int above_fd = fd;

		path_push(so_far, strsep(&cursor, "/"));
		fd = enter_folder(call, above_fd, so_far);
	}
	if (fd == -ENOTDIR && text_equal(so_far, path))
		return paths_fail_creation(call, -EEXIST, path);
	return fd < 0 ? paths_fail_creation(call, fd, so_far) : 0;
}

struct name_at {
	int folder_fd;
	const char *name;
};

/* For filesystems without RENAME_NOREPLACE, such as NFS: claims the name, then replaces it. */
static int move_onto_claim(struct name_at from, struct name_at to, bool is_folder)
{
	int r = checked(is_folder ? mkdirat(to.folder_fd, to.name, 0700)
				  : mknodat(to.folder_fd, to.name, S_IFREG | 0600, 0));
	if (r < 0)
		return r;

	r = checked(renameat(from.folder_fd, from.name, to.folder_fd, to.name));
	if (r < 0)
		unlinkat(to.folder_fd, to.name, is_folder ? AT_REMOVEDIR : 0);
	return r;
}

/* Between two names of one file, rename does nothing. */
static int move_over(struct name_at from, struct name_at to)
{
	struct stat source;
	struct stat target;

	if (fstatat(from.folder_fd, from.name, &source, AT_SYMLINK_NOFOLLOW) == 0 &&
	    fstatat(to.folder_fd, to.name, &target, AT_SYMLINK_NOFOLLOW) == 0 &&
	    source.st_nlink > 1 && file_id_matches(file_id_of(&source), &target))
		return checked(unlinkat(from.folder_fd, from.name, 0));
	return checked(renameat(from.folder_fd, from.name, to.folder_fd, to.name));
}

static int move_resolved(struct call *call, const char *from, const char *to, bool is_folder,
			 bool replaces)
{
	auto_close const int from_fd = paths_open_parent(call, from);
	auto_close const int to_fd = from_fd < 0 ? from_fd : paths_open_parent(call, to);
	if (to_fd < 0)
		return to_fd;

	const struct name_at source = { from_fd, path_name(from) };
	const struct name_at target = { to_fd, path_name(to) };
	int r = replaces ? move_over(source, target)
			 : checked(renameat2(from_fd, source.name, to_fd, target.name,
					     RENAME_NOREPLACE));
	if (r == -EINVAL && !replaces)
		r = move_onto_claim(source, target, is_folder);
	return r < 0 ? paths_fail_between(call, r, from, to) : 0;
}

static int move(struct call *call, const char *from, const char *to, bool replaces)
{
	char source[PATH_MAX];
	char target[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open(call, from, O_PATH | O_NOFOLLOW);
	if (fd < 0)
		return call_fail_errno(call, fd, from);

	int r = paths_resolve_parent(call, from, source) ?: paths_resolve_parent(call, to, target);
	if (r != 0)
		return r;

	r = file_stat_beneath(call->root_fd, source, &status);
	if (r < 0)
		return call_fail_errno(call, r, from);
	if (!*target || text_equal(source, target))
		return paths_fail_creation(call, -EEXIST, to);
	if (S_ISDIR(status.st_mode) && path_below(target, source))
		return call_fail(call, "INVALID_OPERATION", "choose a destination outside it",
				 "%s: a directory cannot be moved into itself", path_or_dot(from));
	return move_resolved(call, source, target, S_ISDIR(status.st_mode), replaces);
}

int paths_move(struct call *call, const char *from, const char *to)
{
	return move(call, from, to, false);
}

int paths_move_over(struct call *call, const char *from, const char *to)
{
	return move(call, from, to, true);
}
