#include "launcher/cache/subtree.h"

#include <fcntl.h>

#include "shared/base/error.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* What vanishes meanwhile is passed over. */
/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int descend(int root_fd, char path[static PATH_MAX], subtree_visitor *visit, void *context)
{
	auto_listing struct listing listing = { 0 };
	struct stat status;

	int r = checked(fstatat(root_fd, path, &status, AT_SYMLINK_NOFOLLOW));
	if (r == 0 && S_ISDIR(status.st_mode))
		r = listing_read(root_fd, path, &listing);

	for (int i = 0; r >= 0 && i < listing.count; i++) {
		const int length = path_push(path, listing.entries[i]->d_name);
		if (length < 0)
			return length;

		r = descend(root_fd, path, visit, context);
		path[length] = '\0';
	}
	if (r >= 0)
		r = visit(root_fd, path, &status, context);
	return r == -ENOENT ? 0 : r;
}

int subtree_visit(int root_fd, const char *path, subtree_visitor *visit, void *context)
{
	char buffer[PATH_MAX];

	text_copy(buffer, sizeof(buffer), path);
	return descend(root_fd, buffer, visit, context);
}

static int measure_one(UNUSED int root_fd, UNUSED const char *path, const struct stat *status,
		       void *context)
{
	struct subtree_size *size = context;

	size->files++;
	size->bytes += S_ISREG(status->st_mode) ? status->st_size : 0;
	return 0;
}

int subtree_measure(int root_fd, const char *path, struct subtree_size *ret_size)
{
	*ret_size = (struct subtree_size){ 0 };
	return subtree_visit(root_fd, path, measure_one, ret_size);
}
