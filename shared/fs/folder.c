#include "shared/fs/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/base/error.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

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

	const int r = path_join(copy, path, "");
	if (r != 0)
		return r;
	return make_chain(root_fd, copy, mode);
}

struct pruning {
	folder_keeper *keeps;
	void *context;
	char path[PATH_MAX];
};

static int prune_within(int fd, struct pruning *pruning);

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int prune_entry(int folder_fd, const char *name, struct pruning *pruning)
{
	if (pruning->keeps && pruning->keeps(folder_fd, name, pruning->path, pruning->context))
		return 0;
	if (unlinkat(folder_fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return last_error();

	auto_close const int fd = file_open_beneath(folder_fd, name, O_PATH | O_DIRECTORY);
	if (fd < 0)
		return fd;

	const int r = prune_within(fd, pruning);
	if (r < 0)
		return r;
	if (unlinkat(folder_fd, name, AT_REMOVEDIR) < 0 && !(errno == ENOTEMPTY && pruning->keeps))
		return last_error();
	return 0;
}

/* Goes on past a failure, and returns the first. */
/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int prune_within(int fd, struct pruning *pruning)
{
	auto_listing struct listing listing = { 0 };

	folder_open_to_owner(fd);
	int failure = listing_read(fd, "", &listing);

	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		const int length = path_push(pruning->path, name);
		const int r = length < 0 ? length : prune_entry(fd, name, pruning);

		if (length >= 0)
			pruning->path[length] = '\0';
		if (failure == 0)
			failure = r;
	}
	return failure;
}

int folder_prune(int fd, const char *path, folder_keeper *keeps, void *context)
{
	struct pruning pruning = { .keeps = keeps, .context = context };

	text_copy(pruning.path, sizeof(pruning.path), path);
	return prune_within(fd, &pruning);
}

int folder_remove_all(int root_fd, const char *path)
{
	struct pruning pruning = { 0 };

	return prune_entry(root_fd, path, &pruning);
}

void folder_open_to_owner(int fd)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
		chmod(file_path_of(fd).text, (status.st_mode & ALLPERMS) | S_IRWXU);
}

struct folder_walk {
	int root_fd;
	const struct folder_visitor *visitor;
	char path[PATH_MAX];
};

static int walk_failed(const struct folder_walk *walk, int code)
{
	const struct folder_visitor *visitor = walk->visitor;

	if (code == -ENOENT)
		return 0;
	return visitor->fail ? visitor->fail(walk->path, code, visitor->context) : code;
}

static int walk_entries(struct folder_walk *walk, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_entry(struct folder_walk *walk, const struct walk_entry *entry)
{
	const struct folder_visitor *visitor = walk->visitor;

	int r = visitor->visit(entry, visitor->context);
	if (r != 0 || entry->type != DT_DIR)
		return MIN(r, 0);

	r = walk_entries(walk, entry->depth + 1);
	if (r < 0 || !visitor->leave)
		return r;
	return visitor->leave(entry, visitor->context);
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int walk_entries(struct folder_walk *walk, int depth)
{
	auto_listing struct listing listing = { 0 };

	int r = listing_read(walk->root_fd, walk->path, &listing);
	if (r < 0)
		return walk_failed(walk, r);

	for (int i = 0; r >= 0 && i < listing.count; i++) {
		const struct dirent *child = listing.entries[i];
		const int length = path_push(walk->path, child->d_name);

		if (length < 0) {
			r = walk_failed(walk, length);
			continue;
		}
		r = walk_entry(walk, &(struct walk_entry){ walk->path, child->d_name, child->d_type,
							   depth, child->d_ino });
		walk->path[length] = '\0';
	}
	return MIN(r, 0);
}

int folder_walk(int root_fd, const char *path, const struct folder_visitor *visitor)
{
	struct folder_walk walk = { .root_fd = root_fd, .visitor = visitor };

	if (path_join(walk.path, path, "") < 0)
		return -ENAMETOOLONG;
	return walk_entries(&walk, 1);
}
