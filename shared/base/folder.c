#include "shared/base/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/base/error.h"
#include "shared/base/file.h"
#include "shared/base/path.h"

static int is_child(const struct dirent *entry)
{
	return !path_is_dots(entry->d_name);
}

int listing_read(int root_fd, const char *path, struct listing *ret_listing)
{
	auto_close const int opened =
		*path ? file_open_beneath(root_fd, path, O_PATH | O_DIRECTORY) : -EBADF;
	const int fd = *path ? opened : root_fd;
	if (fd < 0)
		return fd;

	const int count = scandirat(fd, ".", &ret_listing->entries, is_child, NULL);
	if (count < 0)
		return last_error();
	ret_listing->count = count;

	for (int i = 0; i < count; i++) {
		struct dirent *entry = ret_listing->entries[i];
		struct stat status;

		if (entry->d_type == DT_UNKNOWN &&
		    fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			entry->d_type = IFTODT(status.st_mode);
	}
	return 0;
}

void listing_release(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

static int make_one(int root_fd, const char *path, mode_t mode)
{
	struct stat status;

	if (mkdirat(root_fd, path, mode) == 0)
		return 1;
	if (errno != EEXIST || fstatat(root_fd, path, &status, 0) < 0)
		return last_error();
	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int make_chain(int root_fd, char *path, mode_t mode)
{
	char *slash = strrchr(path, '/');
	int made = make_one(root_fd, path, mode);

	if (made != -ENOENT || !slash || slash == path)
		return made;

	*slash = '\0';
	const int above = make_chain(root_fd, path, mode);

	*slash = '/';
	made = above < 0 ? above : make_one(root_fd, path, mode);
	return made < 0 ? made : above + made;
}

int folder_make_all(int root_fd, const char *path, mode_t mode)
{
	char copy[PATH_MAX];

	return path_join(copy, path, "") ?: make_chain(root_fd, copy, mode);
}
