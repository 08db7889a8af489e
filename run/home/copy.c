#include "run/home/copy.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int copy_locate(const struct layout *layout, const char *originals, const char *place,
		struct copy *ret_copy)
{
	const struct mount *holder = layout_holder(layout, place);

	if (!holder || holder->kind != MOUNT_KEPT)
		return -EPERM;
	ret_copy->kept = holder->source;
	ret_copy->originals = originals;
	text_copy(ret_copy->path, PATH_MAX, path_below(place, holder->key.path));
	text_copy(ret_copy->original, PATH_MAX, kept_name_for(place).text);
	return 0;
}

int copy_locate_child(const struct copy *folder, const char *name, struct copy *ret_copy)
{
	ret_copy->kept = folder->kept;
	ret_copy->originals = folder->originals;
	if (path_join(ret_copy->path, folder->path, name) < 0)
		return -ENAMETOOLONG;
	return path_join(ret_copy->original, folder->original, name);
}

/* An original's time of modification is the time of the last change to its source. */
bool copy_is_current(const struct copy *copy, const struct stat *source)
{
	struct stat status;

	return kept_stat(copy->originals, copy->original, &status) == 0 &&
	       timespec_to_ns(status.st_mtim) == timespec_to_ns(source->st_ctim) &&
	       kept_stat(copy->kept, copy->path, &status) == 0;
}

static bool has_content(const char *root, const char *path, const char *bytes, size_t length)
{
	auto_free char *present = NULL;

	return kept_read(root, path, length, &present) == (ssize_t)length &&
	       memcmp(present, bytes, length) == 0;
}

/* An empty file, or an empty object, may be a mountpoint that an earlier jail left. */
static bool has_jails_changes(const struct copy *copy)
{
	auto_free char *bytes = NULL;
	const ssize_t length = kept_read(copy->kept, copy->path, COPY_MAX_BYTES, &bytes);

	return length > 0 && !text_equal(bytes, "{}\n") &&
	       !has_content(copy->originals, copy->original, bytes, (size_t)length);
}

int copy_update(const struct copy *copy, const char *bytes, size_t length,
		const struct stat *source)
{
	const struct file_content content = { .bytes = bytes,
					      .length = length,
					      .mode = (source->st_mode & ACCESSPERMS) | S_IRUSR,
					      .modified = &source->st_ctim };

	if (copy_is_current(copy, source) &&
	    has_content(copy->originals, copy->original, bytes, length))
		return 0;
	if (!has_content(copy->kept, copy->path, bytes, length) && has_jails_changes(copy))
		kept_back_up(copy->kept, copy->path);

	const int r = kept_write(copy->kept, copy->path, &content);

	return r < 0 ? r : kept_write(copy->originals, copy->original, &content);
}

int copy_update_link(const struct copy *copy, const char *target)
{
	struct stat status;

	if (kept_stat(copy->originals, copy->original, &status) == 0 && !S_ISLNK(status.st_mode))
		copy_forget(copy);

	const int r = kept_make_link(copy->kept, copy->path, target);

	return r < 0 ? r : kept_make_link(copy->originals, copy->original, target);
}

int copy_list_originals(const struct copy *folder, struct listing *ret_listing)
{
	auto_close const int fd = checked(open(folder->originals, O_PATH | O_CLOEXEC));

	return fd < 0 ? fd : listing_read(fd, folder->original, ret_listing);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as what was copied */
void copy_forget(const struct copy *copy)
{
	auto_listing struct listing listing = { 0 };
	struct stat status;
	struct copy child;

	if (kept_stat(copy->originals, copy->original, &status) < 0)
		return;

	copy_list_originals(copy, &listing);
	for (int i = 0; i < listing.count; i++) {
		if (copy_locate_child(copy, listing.entries[i]->d_name, &child) == 0)
			copy_forget(&child);
	}
	if (has_jails_changes(copy))
		kept_back_up(copy->kept, copy->path);
	kept_remove(copy->kept, copy->path);
	kept_remove(copy->originals, copy->original);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as what was copied */
void copy_each_changed(const struct copy *copy, const char *place, int64_t since_ns,
		       void (*visit)(const char *place, void *context), void *context)
{
	auto_listing struct listing listing = { 0 };
	struct stat original;
	struct stat status;
	struct copy child;
	char path[PATH_MAX];

	if (kept_stat(copy->originals, copy->original, &original) < 0 ||
	    kept_stat(copy->kept, copy->path, &status) < 0)
		return;
	if (S_ISREG(original.st_mode) && timespec_to_ns(status.st_ctim) >= since_ns &&
	    timespec_to_ns(status.st_mtim) != timespec_to_ns(original.st_mtim) &&
	    has_jails_changes(copy))
		visit(place, context);

	if (S_ISDIR(original.st_mode))
		copy_list_originals(copy, &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (copy_locate_child(copy, name, &child) == 0 && path_join(path, place, name) == 0)
			copy_each_changed(&child, path, since_ns, visit, context);
	}
}
