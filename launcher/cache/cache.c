#include "launcher/cache/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>

#include "launcher/cache/proof.h"
#include "launcher/cache/subtree.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/fs/stamp.h"
#include "shared/text/text.h"

#define FORMAT_LINK "format"
#define FORMAT "1"
#define MAX_TRIES 8

/* Gives "" for an empty folder, and -ENOENT for one that holds something else. */
static int read_format(int folder_fd, char ret_format[static PATH_MAX])
{
	auto_listing struct listing listing = { 0 };

	/* The link is made first, so it is there if the listing has anything of ours. */
	const bool is_empty = listing_read(folder_fd, "", &listing) >= 0 && listing.count == 0;

	if (file_read_link(folder_fd, FORMAT_LINK, ret_format) >= 0)
		return 0;
	*ret_format = '\0';
	return is_empty ? 0 : -ENOENT;
}

bool cache_is_foreign(const char *folder)
{
	auto_close const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char format[PATH_MAX];

	return fd >= 0 && read_format(fd, format) < 0;
}

static int check_folder(const struct cache *cache, struct error *error)
{
	char format[PATH_MAX];
	struct stat status;

	if (fstat(cache->fd, &status) < 0 || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_set(error, FAILURE_USAGE,
				 "others can write to the cache %s; choose a cache_dir of your own",
				 cache->folder);
	if (read_format(cache->fd, format) < 0)
		return error_set(error, FAILURE_USAGE,
				 "%s is no cache of wardfs; choose another cache_dir",
				 cache->folder);
	if (*format && !text_equal(format, FORMAT))
		return error_set(error, FAILURE_USAGE,
				 "the cache %s has format %.20s, and this wardfs knows " FORMAT
				 "; update wardfs, or choose another cache_dir",
				 cache->folder, format);
	return 0;
}

static int open_folder(struct cache *cache, struct error *error)
{
	cache->fd = checked(open(cache->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (cache->fd == -ENOENT)
		return 0;
	if (cache->fd < 0)
		return error_wrap(error, cache->fd, "cannot open the cache %s", cache->folder);
	return check_folder(cache, error);
}

int cache_open(const char *cache_dir, struct cache *ret_cache, struct error *error)
{
	char path[PATH_MAX];

	ret_cache->fd = -EBADF;

	int r = path_join(path, cache_dir, CACHE_FOLDER);
	if (r >= 0)
		r = path_resolve(path, ret_cache->folder);
	if (r < 0)
		return error_wrap(error, r, "cannot use the cache %.200s", cache_dir);
	return open_folder(ret_cache, error);
}

void cache_close(struct cache *cache)
{
	close_scoped(&cache->fd);
	cache->fd = -EBADF;
}

static int unless_present(int result)
{
	return result < 0 && errno != EEXIST ? last_error() : 0;
}

static int cache_create(struct cache *cache, struct error *error)
{
	static const char *const parts[] = { CACHE_ENTRIES, CACHE_NOTES, CACHE_CHECKER_VIEW };
	int r = 0;

	if (cache->fd < 0) {
		r = folder_make_all(AT_FDCWD, cache->folder, 0700);
		if (r >= 0 && (r = open_folder(cache, error)) < 0)
			return r;
	}
	r = r < 0 ? r : unless_present(symlinkat(FORMAT, cache->fd, FORMAT_LINK));
	for (size_t i = 0; r == 0 && i < COUNT_OF(parts); i++)
		r = unless_present(mkdirat(cache->fd, parts[i], 0700));
	return r < 0 ? error_wrap(error, r, "cannot make the cache %s", cache->folder) : 0;
}

struct cache_path cache_path_of(const char *type, const struct digest *digest)
{
	struct cache_path path;

	snprintf(path.text, sizeof(path.text), CACHE_ENTRIES "/%s-%s", type, digest->text);

	/* A package's folder may go into PATH or PYTHONPATH. */
	char *colon = strchr(path.text, ':');
	if (colon)
		*colon = '-';
	return path;
}

struct cache_path cache_spare_path(void)
{
	struct cache_path path;
	unsigned char bytes[12] = { 0 };

	(void)!getrandom(bytes, sizeof(bytes), 0);
	hex_encode(bytes, sizeof(bytes), stpcpy(path.text, CACHE_CHECKER_VIEW "/"));
	return path;
}

int cache_hold(const struct cache *cache, const struct cache_path *path, int lock,
	       struct cache_entry *ret_entry)
{
	struct stat locked;
	struct stat named;

	auto_close int fd =
		cache->fd < 0 ? -ENOENT
			      : file_open_beneath(cache->fd, path->text, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;
	if (flock(fd, lock) < 0 || fstat(fd, &locked) < 0)
		return last_error();

	/* It may have been removed while we waited. */
	if (fstatat(cache->fd, path->text, &named, 0) < 0 ||
	    !file_id_matches(file_id_of(&locked), &named))
		return -ENOENT;

	*ret_entry = (struct cache_entry){ *path, take_fd(&fd) };
	return 0;
}

int cache_stage(struct cache *cache, struct cache_entry *ret_entry, struct error *error)
{
	int r = cache_create(cache, error);
	if (r < 0)
		return r;

	/* Until it is locked it looks abandoned, and may be swept away. */
	r = -ENOENT;
	for (int i = 0; r == -ENOENT && i < MAX_TRIES; i++) {
		const struct cache_path path = cache_spare_path();

		r = checked(mkdirat(cache->fd, path.text, 0700))
			    ?: cache_hold(cache, &path, LOCK_SH, ret_entry);
	}
	r = r ?: checked(mkdirat(ret_entry->fd, CACHE_FILES, 0755));
	return r < 0 ? error_wrap(error, r, "cannot write in the cache %s", cache->folder) : 0;
}

int cache_publish(const struct cache *cache, struct cache_entry *entry,
		  const struct cache_path *path, const cJSON *record)
{
	int r = document_write(entry->fd, CACHE_RECORD, record) ?: proof_write(entry->fd);
	if (r == 0)
		r = checked(renameat(cache->fd, entry->path.text, cache->fd, path->text));
	if (r == 0)
		entry->path = *path;
	return r == -ENOTEMPTY ? -EEXIST : r;
}

void cache_release(const struct cache *cache, struct cache_entry *entry)
{
	if (entry->fd >= 0 && text_after(entry->path.text, CACHE_CHECKER_VIEW "/")) {
		/* From within first: npm's longest paths fit only below the entry itself. */
		folder_remove_all(entry->fd, CACHE_FILES);
		folder_remove_all(cache->fd, entry->path.text);
	}
	close_scoped(&entry->fd);
	*entry = CACHE_ENTRY_NONE;
}
