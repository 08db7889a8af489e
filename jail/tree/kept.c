/* Every path is walked by descriptor from the kept folder's root, one component at a time. */
#include "jail/tree/kept.h"

#include <fcntl.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

struct entry_name {
	char text[NAME_MAX + 1];
};

static struct entry_name unused_name(const char *name)
{
	struct entry_name unused;

	snprintf(unused.text, sizeof(unused.text), "%.200s.%08x", name, arc4random());
	return unused;
}

/* 1 if NAME has that TYPE, or 0 once the name is free. */
static int keep_only(int folder_fd, const char *name, mode_t type)
{
	struct stat status;

	if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : last_error();
	if ((status.st_mode & S_IFMT) == type)
		return 1;
	return checked(renameat(folder_fd, name, folder_fd, unused_name(name).text));
}

/* Returns FD. An agent may have closed the folder to its owner. */
static int make_usable(int fd)
{
	if (fd >= 0)
		folder_open_to_owner(fd);
	return fd;
}

/* Opens the folder NAME, which is made if need be. */
static int enter_folder(int folder_fd, const char *name)
{
	int r = keep_only(folder_fd, name, S_IFDIR);
	if (r == 0)
		r = checked(mkdirat(folder_fd, name, 0700));
	if (r < 0 && r != -EEXIST)
		return r;
	return make_usable(file_open_beneath(folder_fd, name, O_PATH | O_DIRECTORY));
}

static int open_root(const char *root)
{
	return make_usable(checked(open(root, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
}

static int open_parent(const char *root, const char *path)
{
	int fd = open_root(root);
	char name[NAME_MAX + 1];

	while (fd >= 0 && path_next(&path, name) && *path) {
		auto_close const int above = fd;

		fd = enter_folder(above, name);
	}
	return fd;
}

static int create(int folder_fd, const char *name, const char *content)
{
	auto_close const int fd =
		checked(openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

	return fd < 0 ? fd : file_write_all(fd, content, strlen(content));
}

/* Another run of the workspace may be starting too, and get there first. */
static int unless_exists(int result)
{
	return result == -EEXIST ? 0 : MIN(result, 0);
}

int kept_seed(const char *root, const char *path, const char *content)
{
	auto_close const int fd = open_parent(root, path);
	const char *name = path_name(path);

	if (fd < 0)
		return fd;

	int r = keep_only(fd, name, S_IFREG);
	if (r == 0)
		r = create(fd, name, content);
	return unless_exists(r);
}

int kept_write(const char *root, const char *path, const struct file_content *content)
{
	auto_close const int fd = open_parent(root, path);
	if (fd < 0)
		return fd;

	const int r = keep_only(fd, path_name(path), S_IFREG);

	return r < 0 ? r : file_replace(fd, path_name(path), content);
}

int kept_replace(const char *root, const char *path, const char *text)
{
	return kept_write(
		root, path,
		&(struct file_content){ .bytes = text, .length = strlen(text), .mode = 0600 });
}

static int find_parent(const char *root, const char *path)
{
	auto_close const int fd = open_root(root);

	return fd < 0 ? fd : file_open_parent(fd, path);
}

int kept_stat(const char *root, const char *path, struct stat *ret_status)
{
	auto_close const int fd = open_root(root);

	return fd < 0 ? fd : file_stat_beneath(fd, path, ret_status);
}

ssize_t kept_read(const char *root, const char *path, size_t max_bytes, char **ret_bytes)
{
	auto_close const int root_fd = open_root(root);
	auto_close const int fd = root_fd < 0 ? root_fd : file_open_beneath(root_fd, path, O_PATH);

	return fd < 0 ? fd : file_read_path(file_path_of(fd).text, max_bytes, ret_bytes);
}

void kept_remove(const char *root, const char *path)
{
	auto_close const int fd = find_parent(root, path);

	if (fd >= 0 && unlinkat(fd, path_name(path), 0) < 0)
		unlinkat(fd, path_name(path), AT_REMOVEDIR);
}

void kept_back_up(const char *root, const char *path)
{
	auto_close const int fd = find_parent(root, path);
	struct entry_name backup;

	snprintf(backup.text, sizeof(backup.text), "%.254s~", path_name(path));
	if (fd >= 0)
		renameat(fd, path_name(path), fd, backup.text);
}

int kept_move_out(const char *root, const char *path, const char *destination)
{
	auto_close const int fd = find_parent(root, path);
	struct stat status;

	const int r = fd < 0 ? fd : checked(renameat(fd, path_name(path), AT_FDCWD, destination));
	if (r < 0)
		return r;

	/* Looked at only now, since a live jail could have swapped it for a link. */
	if (lstat(destination, &status) == 0 && S_ISDIR(status.st_mode))
		return 0;
	renameat(AT_FDCWD, destination, fd, path_name(path));
	unlink(destination);
	return -ENOTDIR;
}

int kept_make_mountpoint(const char *root, const char *path, bool is_folder)
{
	/* The file stays, and a later run may find nothing mounted on it. */
	if (!is_folder)
		return kept_seed(root, path, text_ends_with(path, ".json") ? "{}\n" : "");

	auto_close const int parent_fd = open_parent(root, path);
	auto_close const int fd =
		parent_fd < 0 ? parent_fd : enter_folder(parent_fd, path_name(path));

	return MIN(fd, 0);
}

int kept_make_link(const char *root, const char *path, const char *text)
{
	auto_close const int fd = open_parent(root, path);
	const char *name = path_name(path);
	const struct entry_name draft = unused_name(name);

	if (fd < 0)
		return fd;

	const int r = keep_only(fd, name, S_IFLNK);
	if (r < 0)
		return r;
	if (symlinkat(text, fd, draft.text) < 0)
		return last_error();
	return checked(renameat(fd, draft.text, fd, name));
}

struct kept_name kept_name_for(const char *place)
{
	const char *label = path_name(place) + strspn(path_name(place), ".");
	const size_t length = strspn(label, TEXT_ALPHANUMERIC "-_");
	char hash[DIGEST_HEX_SIZE];
	struct kept_name name;

	sha256_hex(place, strlen(place), hash);
	snprintf(name.text, sizeof(name.text), "%.*s-%.16s", (int)MIN(length, 24), label, hash);
	return name;
}
