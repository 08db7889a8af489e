/* The package cache: its folder, the life of an entry, and listing and trimming. */
#include "launcher/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "launcher/cache_notes.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/tree.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/fs/stamp.h"
#include "shared/text/text.h"

struct tree_measurement {
	int root_fd;
	struct tree_size *size;
};

static int measure_entry(const struct walk_entry *entry, void *context)
{
	const struct tree_measurement *measurement = context;
	struct stat status;

	measurement->size->files++;
	if (entry->type != DT_REG)
		return 0;
	/* npm moves files about while it is measured. */
	if (fstatat(measurement->root_fd, entry->path, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : last_error();
	measurement->size->bytes += status.st_size;
	return 0;
}

int tree_measure(int root_fd, const char *path, struct tree_size *ret_size)
{
	struct tree_measurement measurement = { root_fd, ret_size };
	const struct folder_visitor visitor = { .visit = measure_entry, .context = &measurement };

	*ret_size = (struct tree_size){ .files = 1 };
	return folder_walk(root_fd, path, &visitor);
}

/*
 * Checksums tell whether an entry came through a power cut. Nothing waits for the disk: syncfs
 * would also wait for every other program's writes, and an fsync of each file takes many seconds.
 * Within the boot that made an entry, the kernel shows it whole. The first use in a later boot
 * reads what reached the disk, and compares that with the checksum, once.
 */

#define PROOF_LINK "proof"
#define DURABLE_LINK "durable"
#define BOOT_ID_BYTES 36
#define WORD_DIGITS 16

struct boot_id {
	char id[BOOT_ID_BYTES + 1]; /* "" if it is not known */
};

static struct boot_id this_boot(void)
{
	auto_close const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct boot_id boot = { "" };

	file_read_at(fd, boot.id, BOOT_ID_BYTES, 0);
	return boot;
}

struct tree_checksum {
	int entry_fd;
	uint64_t sum; /* a sum, since folders are listed in no order */
};

static int checksum_add(const struct walk_entry *entry, void *context)
{
	struct tree_checksum *checksum = context;
	struct digest digest = { "" };
	char line[sizeof(digest.text) + PATH_MAX];

	if (entry->type == DT_REG) {
		auto_close const int fd =
			file_open_beneath(checksum->entry_fd, entry->path, O_RDONLY);
		if (fd < 0)
			return fd;

		const int r = digest_of_file(fd, NULL, &digest);
		if (r < 0)
			return r;
	}
	snprintf(line, sizeof(line), "%s %s", digest.text, entry->path);
	digest = digest_of_bytes(line, strlen(line), NULL);
	if (!*digest.text)
		return -ENOMEM;
	checksum->sum += strtoull(digest.text + strlen(digest.text) - WORD_DIGITS, NULL, 16);
	return 0;
}

/* Sums up the paths and contents of files/ and all below it. It shows accidents, not attacks. */
static int checksum_files(int entry_fd, uint64_t *ret_sum)
{
	struct tree_checksum checksum = { .entry_fd = entry_fd };
	const struct folder_visitor visitor = { .visit = checksum_add, .context = &checksum };

	if (faccessat(entry_fd, CACHE_FILES, F_OK, 0) < 0)
		return last_error();
	int r = checksum_add(&(struct walk_entry){ .path = CACHE_FILES, .type = DT_DIR },
			     &checksum);
	if (r == 0)
		r = folder_walk(entry_fd, CACHE_FILES, &visitor);
	*ret_sum = checksum.sum;
	return r;
}

/* Records the checksum of an entry whose files are complete. */
static int checksum_record(int entry_fd)
{
	char text[WORD_DIGITS + 1 + sizeof(struct boot_id)];
	uint64_t sum = 0;

	const int r = checksum_files(entry_fd, &sum);
	if (r < 0)
		return r;

	snprintf(text, sizeof(text), "%" PRIx64 " %s", sum, this_boot().id);
	return checked(symlinkat(text, entry_fd, PROOF_LINK));
}

static bool checksum_verify(int entry_fd)
{
	char text[PATH_MAX];
	uint64_t sum = 0;

	if (file_read_link(entry_fd, DURABLE_LINK, text) >= 0)
		return true;
	if (file_read_link(entry_fd, PROOF_LINK, text) < 0)
		return false;

	char *rest;
	const uint64_t expected = strtoull(text, &rest, 16);
	const char *made_in = text_after(rest, " ") ?: "";
	const struct boot_id boot = this_boot();
	const bool knows_boots = *boot.id && *made_in;

	if (knows_boots && text_equal(made_in, boot.id))
		return true;
	if (checksum_files(entry_fd, &sum) < 0 || sum != expected)
		return false;
	if (knows_boots)
		(void)!symlinkat("yes", entry_fd, DURABLE_LINK);
	return true;
}

/* The folder, and staging, holding and publishing entries. */

#define FORMAT_LINK "format"
#define FORMAT "1"
#define MAX_TRIES 8

/* Reads the cache's format: "" for an empty folder, -ENOENT for one that is no cache. */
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
	static const char *const parts[] = { CACHE_ENTRIES, CACHE_NOTES, CACHE_STAGING };

	int r = 0;

	if (cache->fd < 0) {
		r = folder_make_all(AT_FDCWD, cache->folder, 0700);
		if (r >= 0 && (r = open_folder(cache, error)) < 0)
			return r;
	}
	if (r >= 0)
		r = unless_present(symlinkat(FORMAT, cache->fd, FORMAT_LINK));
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

/* A name in staging/ that is not in use. */
static struct cache_path cache_spare_path(void)
{
	struct cache_path path;
	unsigned char bytes[12] = { 0 };

	(void)!getrandom(bytes, sizeof(bytes), 0);
	hex_encode(bytes, sizeof(bytes), stpcpy(path.text, CACHE_STAGING "/"));
	return path;
}

/* LOCK is as for flock. -ENOENT if there is no such entry, -EWOULDBLOCK if LOCK_NB met a holder. */
static int cache_hold(const struct cache *cache, const struct cache_path *path, int lock,
		      struct cache_entry *ret_entry)
{
	struct stat locked;
	struct stat named;

	if (cache->fd < 0)
		return -ENOENT;

	auto_close int fd = file_open_beneath(cache->fd, path->text, O_RDONLY | O_DIRECTORY);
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

		r = checked(mkdirat(cache->fd, path.text, 0700));
		if (r == 0)
			r = cache_hold(cache, &path, LOCK_SH, ret_entry);
	}
	if (r == 0)
		r = checked(mkdirat(ret_entry->fd, CACHE_FILES, 0755));
	return r < 0 ? error_wrap(error, r, "cannot write in the cache %s", cache->folder) : 0;
}

int cache_publish(const struct cache *cache, struct cache_entry *entry,
		  const struct cache_path *path, const cJSON *record)
{
	int r = document_write(entry->fd, CACHE_RECORD, record);
	if (r == 0)
		r = checksum_record(entry->fd);
	if (r == 0)
		r = checked(renameat(cache->fd, entry->path.text, cache->fd, path->text));
	if (r == 0)
		entry->path = *path;
	return r == -ENOTEMPTY ? -EEXIST : r;
}

void cache_release(const struct cache *cache, struct cache_entry *entry)
{
	if (entry->fd >= 0 && text_after(entry->path.text, CACHE_STAGING "/")) {
		/* From within first: npm's longest paths fit only below the entry itself. */
		folder_remove_all(entry->fd, CACHE_FILES);
		folder_remove_all(cache->fd, entry->path.text);
	}
	close_scoped(&entry->fd);
	*entry = CACHE_ENTRY_NONE;
}

pid_t cache_cleaner_start(const struct cache *cache, const struct cache_entry *staged)
{
	struct cache_entry abandoned;
	const pid_t pid = fork();

	if (pid != 0)
		return pid;

	/* Out of reach of Ctrl-C, it waits for the lock that its parent holds. */
	setsid();
	close(staged->fd);
	if (cache_hold(cache, &staged->path, LOCK_EX, &abandoned) == 0)
		cache_release(cache, &abandoned);
	_exit(EXIT_SUCCESS);
}

void cache_cleaner_stop(const pid_t *cleaner)
{
	if (*cleaner > 0 && kill(*cleaner, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(*cleaner, NULL, 0));
}

/* Listing and removing entries. */

static struct cache_path path_in(const char *folder, const struct dirent *entry)
{
	struct cache_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", folder, entry->d_name);
	return path;
}

cJSON *cache_make_record(const char *package, const char *version, int64_t bytes)
{
	auto_json cJSON *record = cJSON_CreateObject();

	if (!cJSON_AddStringToObject(record, "package", package) ||
	    !cJSON_AddStringToObject(record, "version", version) ||
	    !cJSON_AddNumberToObject(record, "bytes", (double)bytes))
		return NULL;
	return take_ptr(&record);
}

/* An entry whose record is damaged is listed all the same, so that it can be removed. */
static bool read_item(const struct cache *cache, const struct dirent *entry,
		      struct cache_item *ret_item)
{
	auto_json cJSON *record = NULL;
	char algorithm[8];
	char hex[DIGEST_HEX_SIZE];
	char text[PATH_MAX];
	struct error ignored;
	struct stat status;

	ret_item->path = path_in(CACHE_ENTRIES, entry);
	if (sscanf(entry->d_name, "%15[a-z]-%7[a-z0-9]-%128s", ret_item->type, algorithm, hex) !=
		    3 ||
	    fstatat(cache->fd, ret_item->path.text, &status, 0) < 0)
		return false;

	path_join(text, ret_item->path.text, CACHE_RECORD);
	document_read(cache->fd, text, &record, &ignored);
	document_copy_string(record, "package", ret_item->package, sizeof(ret_item->package));
	document_copy_string(record, "version", ret_item->version, sizeof(ret_item->version));
	ret_item->bytes = document_count(record, "bytes");
	ret_item->used_ns = timespec_to_ns(status.st_mtim);
	snprintf(text, sizeof(text), "%s:%s", algorithm, hex);
	return digest_parse(text, &ret_item->digest);
}

static int compare_use(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct cache_item *)b)->used_ns,
			    ((const struct cache_item *)a)->used_ns);
}

int cache_inventory_read(const struct cache *cache, struct cache_inventory *ret_inventory,
			 struct error *error)
{
	auto_listing struct listing listing = { 0 };
	if (cache->fd < 0)
		return 0;

	const int r = listing_read(cache->fd, CACHE_ENTRIES, &listing);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_wrap(error, r, "cannot list %s", cache->folder);

	struct cache_item *items = calloc((size_t)listing.count + 1, sizeof(*items));
	if (!items)
		return error_wrap(error, -ENOMEM, "cannot list %s", cache->folder);

	*ret_inventory = (struct cache_inventory){ .items = items };
	for (int i = 0; i < listing.count; i++) {
		if (read_item(cache, listing.entries[i], &items[ret_inventory->count]))
			ret_inventory->bytes += items[ret_inventory->count++].bytes;
	}
	qsort(items, ret_inventory->count, sizeof(*items), compare_use);
	return 0;
}

void cache_inventory_release(struct cache_inventory *inventory)
{
	free(inventory->items);
}

int cache_remove(const struct cache *cache, const struct cache_path *path)
{
	const struct cache_path spare = cache_spare_path();
	struct cache_entry entry = CACHE_ENTRY_NONE;

	int r = cache_hold(cache, path, LOCK_EX | LOCK_NB, &entry);
	if (r == 0)
		r = checked(renameat(cache->fd, path->text, cache->fd, spare.text));
	if (r == 0)
		entry.path = spare;
	cache_release(cache, &entry);
	return r;
}

bool cache_use(const struct cache *cache, const struct cache_path *path,
	       struct cache_entry *ret_entry)
{
	if (cache_hold(cache, path, LOCK_SH, ret_entry) < 0)
		return false;
	if (checksum_verify(ret_entry->fd))
		return true;

	cache_release(cache, ret_entry);
	cache_remove(cache, path);
	return false;
}

void cache_withdraw(const struct cache *cache, const struct cache_path *path)
{
	if (text_after(path->text, CACHE_ENTRIES "/") &&
	    renameat(cache->fd, path->text, cache->fd, cache_spare_path().text) == 0)
		cache_sweep(cache);
}

void cache_sweep(const struct cache *cache)
{
	auto_listing struct listing listing = { 0 };

	if (cache->fd < 0 || listing_read(cache->fd, CACHE_STAGING, &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		const struct cache_path path = path_in(CACHE_STAGING, listing.entries[i]);
		struct cache_entry entry;

		if (cache_hold(cache, &path, LOCK_EX | LOCK_NB, &entry) == 0)
			cache_release(cache, &entry);
	}
	cache_notes_prune(cache);
}

int cache_trim_item(struct cache_trimming *trimming, const struct cache *cache,
		    const struct cache_item *item)
{
	const int r = cache_remove(cache, &item->path);
	if (r < 0)
		return r;

	trimming->removed++;
	trimming->freed_bytes += item->bytes;
	trimming->left_bytes -= item->bytes;
	return 0;
}

int cache_trim(const struct cache *cache, struct cache_trimming *trimming, struct error *error)
{
	auto_cache_inventory struct cache_inventory inventory = { 0 };
	const int64_t now_ns = clock_wall_ns();

	const int r = cache_inventory_read(cache, &inventory, error);
	if (r < 0)
		return r;

	trimming->left_bytes = inventory.bytes;
	for (size_t i = inventory.count; i-- > 0;) {
		const struct cache_item *item = &inventory.items[i];
		const bool is_stale =
			trimming->max_idle_ns && now_ns - item->used_ns > trimming->max_idle_ns;

		if (is_stale || trimming->left_bytes > trimming->max_bytes)
			cache_trim_item(trimming, cache, item);
	}
	cache_sweep(cache);
	return 0;
}
