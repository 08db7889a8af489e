/* Makes the folders, fills them from several threads, then gives them their modes and times. */
#include <fcntl.h>

#include "mcp/copy/file.h"
#include "mcp/copy/tree.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct run {
	struct tree_copy *copy;
	struct meter *meter;
};

/* 1 if it was made, 0 if it is there already. */
static int make_folder(const struct call *call, const char *path, mode_t mode)
{
	struct stat status;

	auto_close const int fd = file_open_parent(call->root_fd, path);
	if (fd < 0)
		return fd;

	const char *name = path_or_dot(path_name(path));
	if (mkdirat(fd, name, mode) == 0)
		return 1;
	if (errno != EEXIST || fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return last_error();
	return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

static int make_parents(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		text_copy(folder, (size_t)(slash - path) + 1, path);

		const int r = make_folder(call, folder, ACCESSPERMS);
		if (r < 0)
			return call_fail_errno(call, r, folder);
	}
	return 0;
}

static int report(struct call *call, struct tree_copy *copy, const struct tree_copy_item *item,
		  const char *path, int error)
{
	return *item->path ? skips_add_error(&copy->skips, call, path, error)
			   : call_fail_errno(call, error, path);
}

/* Takes the type from everything in the folder at INDEX, so that no later stage acts on it. */
static void drop_entries(struct tree_copy *copy, size_t index)
{
	const char *folder = copy->items[index].path;

	while (++index < copy->item_count && path_below(copy->items[index].path, folder))
		copy->items[index].mode = 0;
}

static int make_folder_item(struct call *call, const struct run *run, size_t index)
{
	struct tree_copy_item *item = &run->copy->items[index];
	char path[PATH_MAX];

	if (!S_ISDIR(item->mode))
		return 0;

	const int r = path_join(path, run->copy->destination, item->path)
			      ?: make_folder(call, path, (item->mode & ACCESSPERMS) | S_IRWXU);
	item->is_made = r > 0;
	if (r >= 0)
		return meter_advance(run->meter, 1);

	drop_entries(run->copy, index);
	return report(call, run->copy, item, path, r);
}

static int copy_file_item(struct call *call, size_t index, void *context)
{
	const struct run *run = context;
	struct tree_copy *copy = run->copy;
	const struct tree_copy_item *item = &copy->items[index];
	char source[PATH_MAX];
	char destination[PATH_MAX];
	struct file_copy file = {
		.source = source,
		.destination = destination,
		.type = item->mode & S_IFMT,
		.replaces = item->replaces,
		.keeps_metadata = copy->keeps_metadata,
		.meter = run->meter,
	};

	if (!S_ISREG(item->mode) && !S_ISLNK(item->mode))
		return 0;
	if (path_join(source, copy->source, item->path) < 0 ||
	    path_join(destination, copy->destination, item->path) < 0)
		return -ENAMETOOLONG;

	const int r = file_copy_run(call, &file);
	if (r < 0)
		return report(call, copy, item, file.culprit, r);

	copy->files_copied++;
	copy->bytes_copied += file.size;
	return meter_advance(run->meter, 1);
}

static int set_folder_metadata(const struct call *call, const char *path,
			       const struct tree_copy_item *item)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, item->modified };

	auto_close const int fd = file_open_beneath(call->root_fd, path, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;
	return checked(futimens(fd, times))
		       ?: checked(fchmod(fd, item->mode & ALLPERMS & ~S_ISUID));
}

static int finish_folder_item(struct call *call, struct tree_copy *copy,
			      const struct tree_copy_item *item)
{
	char path[PATH_MAX];

	if (!item->is_made || !copy->keeps_metadata)
		return 0;

	const int r = path_join(path, copy->destination, item->path)
			      ?: set_folder_metadata(call, path, item);
	return r < 0 ? report(call, copy, item, path, r) : 0;
}

int tree_copy_run(struct call *call, struct tree_copy *copy, struct meter *meter)
{
	struct run run = { copy, meter };
	int r = make_parents(call, copy->destination);

	for (size_t i = 0; r == 0 && i < copy->item_count; i++)
		r = make_folder_item(call, &run, i);

	r = r ?: crew_run(call, copy->item_count, copy_file_item, &run);

	/* Innermost first, since a folder's mode may bar the way to those in it. */
	for (size_t i = copy->item_count; r == 0 && i > 0; i--)
		r = finish_folder_item(call, copy, &copy->items[i - 1]);
	return r;
}
