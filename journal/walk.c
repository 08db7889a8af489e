#include "journal/walk.h"

#include "shared/base/macros.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct walk {
	int root_fd;
	int (*visit)(const char *path, const struct dirent *entry, void *context);
	void *context;
	char path[PATH_MAX];
};

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int descend(struct walk *walk)
{
	auto_listing struct listing listing = { 0 };
	int r = listing_read(walk->root_fd, walk->path, &listing) == -ENOMEM ? -ENOMEM : 0;

	for (int i = 0; r >= 0 && i < listing.count; i++) {
		const int length = path_push(walk->path, listing.entries[i]->d_name);
		if (length < 0)
			continue;

		r = walk->visit(walk->path, listing.entries[i], walk->context);
		if (r == 0 && listing.entries[i]->d_type == DT_DIR)
			r = descend(walk);
		walk->path[length] = '\0';
	}
	return MIN(r, 0);
}

int walk_tree(int root_fd, const char *path,
	      int (*visit)(const char *path, const struct dirent *entry, void *context),
	      void *context)
{
	struct walk walk = { root_fd, visit, context, "" };

	text_copy(walk.path, sizeof(walk.path), path);
	return descend(&walk);
}
