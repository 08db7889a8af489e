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
