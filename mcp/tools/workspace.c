/* Parses a tool's paths, resolves their links within the view, and makes folders and moves. */
#include "mcp/tools/workspace.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "control/client.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/fs/stamp.h"

/* Appends the components of TEXT, which it cuts up. */
static enum path_verdict push_components(char path[static PATH_MAX], char *text)
{
	for (const char *name; (name = strsep(&text, "/"));) {
		if (text_equal(name, ".."))
			return PATH_CLIMBS;
		if (!text_equal(name, ".") && path_push(path, name) < 0)
			return PATH_TOO_LONG;
	}
	return PATH_INSIDE;
}

static enum path_verdict parse_path(const char *root, const char *given,
				    char ret_path[static PATH_MAX])
{
	char bytes[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char absolute[PATH_MAX];

	if (json_has_nul(given))
		return PATH_HAS_NUL;
	if (strlen(given) >= sizeof(bytes))
		return PATH_TOO_LONG;

	const char *from_home = path_below(given, "~");
	text_copy(bytes, sizeof(bytes), from_home ?: given);
	text_unescape(bytes);

	if (!from_home && *bytes != '/') {
		*ret_path = '\0';
		return push_components(ret_path, bytes);
	}

	const char *home = from_home ? getenv("HOME") : NULL;
	if (path_resolve(home ?: "/", absolute) < 0)
		return PATH_TOO_LONG;

	const enum path_verdict verdict = push_components(absolute, bytes);
	if (verdict != PATH_INSIDE)
		return verdict;

	const char *inside = path_below(absolute, root);
	if (!inside)
		return PATH_OUTSIDE;
	text_copy(ret_path, PATH_MAX, inside);
	return PATH_INSIDE;
}

enum path_verdict workspace_parse_path(const char *root, const char *given,
				       char ret_path[static PATH_MAX])
{
	const enum path_verdict verdict = parse_path(root, given, ret_path);

	if (verdict != PATH_INSIDE) {
		text_copy(ret_path, PATH_MAX, given);
		text_unescape(ret_path);
	}
	return verdict;
}

static int refuse_climbing(struct call *call, const char *given)
{
	static const struct denial denial = {
		.code = "PATH_TRAVERSAL",
		.rule = "workspaceRoot",
		.reason = "a path may not have a \"..\" component",
		.remedy = "spell the path out from the workspace's root, without \"..\"",
	};

	return call_deny(call, &denial, given);
}

static int refuse_outside(struct call *call, const char *given)
{
	struct denial denial = {
		.code = "WORKSPACE_BOUNDARY_VIOLATION",
		.rule = "workspaceRoot",
		.reason = "outside the workspace",
	};

	snprintf(denial.remedy, sizeof(denial.remedy), "use a path under, or relative to, %s",
		 call->config->workspace_root);
	return call_deny(call, &denial, given);
}

int workspace_path_of(struct call *call, const char *given, char ret_path[static PATH_MAX])
{
	switch (workspace_parse_path(call->config->workspace_root, given, ret_path)) {
	case PATH_INSIDE:
		return 0;
	case PATH_OUTSIDE:
		return refuse_outside(call, ret_path);
	case PATH_CLIMBS:
		return refuse_climbing(call, ret_path);
	case PATH_HAS_NUL:
		return call_fail(call, "VALIDATION_ERROR", "remove it; no file name can hold one",
				 "a path holds a NUL character");
	case PATH_TOO_LONG:
		break;
	}
	return call_fail_errno(call, -ENAMETOOLONG, ret_path);
}

int workspace_path(struct call *call, const char *argument, char ret_path[static PATH_MAX])
{
	return workspace_path_of(call, call_string(call, argument), ret_path);
}

struct shown_path workspace_show(const struct call *call, const char *path)
{
	char absolute[2 * PATH_MAX];
	struct shown_path shown;

	snprintf(absolute, sizeof(absolute), "%s%s%s", call->config->workspace_root,
		 *path ? "/" : "", path);
	text_escape(absolute, shown.text, sizeof(shown.text));
	return shown;
}

bool workspace_add_path(const struct call *call, cJSON *object, const char *key, const char *path)
{
	return cJSON_AddStringToObject(object, key, workspace_show(call, path).text);
}

int workspace_open(const struct call *call, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (unsigned)flags | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
	};
	char resolved[PATH_MAX];
	struct denial denial;

	const int fd = checked(
		(int)syscall(SYS_openat2, call->root_fd, path_or_dot(path), &how, sizeof(how)));
	if (fd != -EAGAIN || control_call_denial(call->control, &denial) != 0)
		return fd;

	/* The kernel gives up on a link with ".." if anything, anywhere, is renamed meanwhile. */
	const int r = workspace_resolve(call, path, resolved);
	return r < 0 ? r : file_open_beneath(call->root_fd, resolved, flags);
}

int workspace_require_regular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return 0;
	return S_ISDIR(status->st_mode) ? -EISDIR : -ENXIO;
}

int workspace_stat_regular(int fd, struct stat *ret_status)
{
	if (fstat(fd, ret_status) < 0)
		return last_error();
	return workspace_require_regular(ret_status);
}

int workspace_open_file(struct call *call, const char *path, struct stat *ret_status)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	auto_close int fd = workspace_open(call, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	const int r = fd < 0 ? fd : workspace_stat_regular(fd, ret_status);

	return r < 0 ? call_fail_errno(call, r, path) : take_fd(&fd);
}

/* 1 with RET_TARGET if PATH is a link, else 0. No link may come before its last component. */
static int read_link(const struct call *call, const char *path, char ret_target[static PATH_MAX])
{
	struct stat status;

	int r = file_stat_beneath(call->root_fd, path, &status);
	if (r < 0 || !S_ISLNK(status.st_mode))
		return r;

	auto_close const int fd = file_open_beneath(call->root_fd, path, O_PATH | O_NOFOLLOW);
	r = fd < 0 ? fd : file_read_link(fd, "", ret_target);
	if (r < 0)
		return r;
	return *ret_target == '/' ? -EXDEV : 1;
}

struct view_way {
	const struct call *call;
	const char *path;
};

/* The last component may be missing. */
static int find_link(const char *name, const char *rest, char ret_target[static PATH_MAX],
		     void *context)
{
	const struct view_way *way = context;
	const int r = path_is_dots(name) ? 0 : read_link(way->call, way->path, ret_target);

	return r == -ENOENT && !*rest ? 0 : r;
}

int workspace_resolve(const struct call *call, const char *path, char ret_path[static PATH_MAX])
{
	char way[PATH_MAX];

	text_copy(way, sizeof(way), path); /* PATH may be RET_PATH */
	*ret_path = '\0';
	return path_follow(ret_path, way, find_link, &(struct view_way){ call, ret_path });
}

int workspace_resolve_existing(const struct call *call, const char *path,
			       char ret_path[static PATH_MAX])
{
	char resolved[PATH_MAX];
	char existing[PATH_MAX];
	int r;

	text_copy(existing, sizeof(existing), path);
	while ((r = workspace_resolve(call, existing, resolved)) == -ENOENT && *existing)
		path_pop(existing);
	if (r < 0)
		return r;
	if (path_push(resolved, path_below(path, existing)) < 0)
		return -ENAMETOOLONG;
	text_copy(ret_path, PATH_MAX, resolved);
	return 0;
}

int workspace_resolve_stat(const struct call *call, const char *path,
			   char ret_path[static PATH_MAX], struct stat *ret_status)
{
	const int r = workspace_resolve(call, path, ret_path);
	if (r < 0)
		return r;
	return file_stat_beneath(call->root_fd, ret_path, ret_status);
}

int workspace_stat(const struct call *call, const char *path, struct stat *ret_status)
{
	char resolved[PATH_MAX];

	return workspace_resolve_stat(call, path, resolved, ret_status);
}

int workspace_link_text(const struct call *call, const char *path, char ret_text[static PATH_MAX])
{
	auto_close const int fd = file_open_beneath(call->root_fd, path, O_PATH | O_NOFOLLOW);

	int r = fd < 0 ? fd : file_read_link(fd, "", ret_text);
	if (r < 0)
		return r;

	/*
	 * Outside a jail the view respells an absolute link as a relative one. Inside, the guard
	 * does not answer, and the text is right already.
	 */
	r = control_link_text(call->control, path, ret_text);
	return r == -EPERM ? 0 : r;
}

int workspace_folder_argument(struct call *call, const char *argument,
			      char ret_path[static PATH_MAX])
{
	char given[PATH_MAX];
	struct stat status = { 0 };

	int r = workspace_path(call, argument, given);
	if (r < 0)
		return r;

	r = workspace_resolve_stat(call, given, ret_path, &status);
	if (r == -ENOENT || r == -ENOTDIR)
		return call_fail(call, "DIRECTORY_NOT_FOUND", "check the name with list_directory",
				 "Directory does not exist: %s", given);
	if (r < 0)
		return call_fail_errno(call, r, given);
	if (!S_ISDIR(status.st_mode))
		return call_fail(call, "DIRECTORY_NOT_FOUND",
				 "name a directory; copy_file and get_file_info take a file",
				 "Not a directory: %s", given);
	return 0;
}

int workspace_fail_no_parent(struct call *call, const char *folder)
{
	return call_fail(call, "DIRECTORY_NOT_FOUND",
			 "make it with create_directory, or correct the path",
			 "Parent directory does not exist: %s", folder);
}

int workspace_fail_creation(struct call *call, int error, const char *path)
{
	if (error != -EEXIST)
		return call_fail_errno(call, error, path);
	return call_fail(call, "FILE_EXISTS",
			 "choose another name, or first move or delete what is there",
			 "Destination already exists: %s", path_or_dot(path));
}

int workspace_fail_between(struct call *call, int error, const char *from, const char *to)
{
	char both[PATH_MAX + sizeof(" -> ") + PATH_MAX];
	struct denial denial;

	snprintf(both, sizeof(both), "%s -> %s", from, to);
	if (error != -EXDEV)
		return workspace_fail_creation(call, error, error == -EEXIST ? to : both);

	/* Links have been resolved by now, so this is no escape. */
	if (control_call_denial(call->control, &denial) > 0)
		return call_deny(call, &denial, both);
	return call_fail(call, "INVALID_OPERATION", "copy it instead",
			 "%.400s: these are on different filesystems", both);
}

int workspace_file_argument(struct call *call, const char *argument, char ret_path[static PATH_MAX])
{
	const char *given = call_string(call, argument);

	const int r = workspace_path(call, argument, ret_path);
	if (r == 0 && (text_ends_with(given, "/") || text_ends_with(given, "/.")))
		return call_fail(call, "NOT_A_FILE", "end the path with the name of a file",
				 "the path names a directory");
	return r;
}

int workspace_resolve_parent(struct call *call, const char *path, char ret_path[static PATH_MAX])
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	int r = workspace_resolve(call, folder, ret_path);
	if (r == -ENOENT)
		return workspace_fail_no_parent(call, ret_path);
	if (r == 0)
		r = path_push(ret_path, path_name(path));
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

int workspace_open_parent(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	const int fd = file_open_beneath(call->root_fd, folder, O_PATH | O_DIRECTORY);
	if (fd == -ENOENT)
		return workspace_fail_no_parent(call, folder);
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
	return again == -ENOENT && made < 0 ? made : again;
}

int workspace_make_folders(struct call *call, const char *path)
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
		return workspace_fail_creation(call, -EEXIST, path);
	return fd < 0 ? workspace_fail_creation(call, fd, so_far) : 0;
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
	auto_close const int from_fd = workspace_open_parent(call, from);
	auto_close const int to_fd = from_fd < 0 ? from_fd : workspace_open_parent(call, to);
	if (to_fd < 0)
		return to_fd;

	const struct name_at source = { from_fd, path_name(from) };
	const struct name_at target = { to_fd, path_name(to) };
	int r = replaces ? move_over(source, target)
			 : checked(renameat2(from_fd, source.name, to_fd, target.name,
					     RENAME_NOREPLACE));
	if (r == -EINVAL && !replaces)
		r = move_onto_claim(source, target, is_folder);
	return r < 0 ? workspace_fail_between(call, r, from, to) : 0;
}

static int move(struct call *call, const char *from, const char *to, bool replaces)
{
	char source[PATH_MAX];
	char target[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open(call, from, O_PATH | O_NOFOLLOW);
	if (fd < 0)
		return call_fail_errno(call, fd, from);

	int r = workspace_resolve_parent(call, from, source);
	if (r != 0)
		return r;
	r = workspace_resolve_parent(call, to, target);
	if (r != 0)
		return r;

	r = file_stat_beneath(call->root_fd, source, &status);
	if (r < 0)
		return call_fail_errno(call, r, from);
	if (!*target || text_equal(source, target))
		return workspace_fail_creation(call, -EEXIST, to);
	if (S_ISDIR(status.st_mode) && path_below(target, source))
		return call_fail(call, "INVALID_OPERATION", "choose a destination outside it",
				 "%s: a directory cannot be moved into itself", path_or_dot(from));
	return move_resolved(call, source, target, S_ISDIR(status.st_mode), replaces);
}

int workspace_move(struct call *call, const char *from, const char *to)
{
	return move(call, from, to, false);
}

int workspace_move_over(struct call *call, const char *from, const char *to)
{
	return move(call, from, to, true);
}
