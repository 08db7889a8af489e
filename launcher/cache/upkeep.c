#include "launcher/cache/upkeep.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "launcher/cache/notes.h"
#include "launcher/cache/proof.h"
#include "launcher/document.h"
#include "shared/base/clock.h"
#include "shared/base/tree.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static struct cache_path path_in(const char *folder, const struct dirent *entry)
{
	struct cache_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", folder, entry->d_name);
	return path;
}

cJSON *cached_record(const char *package, const char *version, int64_t bytes)
{
	auto_json cJSON *record = cJSON_CreateObject();

	if (!cJSON_AddStringToObject(record, "package", package) ||
	    !cJSON_AddStringToObject(record, "version", version) ||
	    !cJSON_AddNumberToObject(record, "bytes", (double)bytes))
		return NULL;
	return take_ptr(&record);
}

/* One whose record is damaged is listed all the same, so that it can be removed. */
static bool describe(const struct cache *cache, const struct dirent *entry, struct cached *ret_item)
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
	return TREE_COMPARE(((const struct cached *)b)->used_ns,
			    ((const struct cached *)a)->used_ns);
}

int inventory_take(const struct cache *cache, struct inventory *ret_inventory, struct error *error)
{
	auto_listing struct listing listing = { 0 };
	const int r = cache->fd < 0 ? -ENOENT : listing_read(cache->fd, CACHE_ENTRIES, &listing);

	if (r < 0)
		return r == -ENOENT ? 0 : error_wrap(error, r, "cannot list %s", cache->folder);

	struct cached *items = calloc((size_t)listing.count + 1, sizeof(*items));
	if (!items)
		return error_wrap(error, -ENOMEM, "cannot list %s", cache->folder);

	*ret_inventory = (struct inventory){ .items = items };
	for (int i = 0; i < listing.count; i++) {
		if (describe(cache, listing.entries[i], &items[ret_inventory->count]))
			ret_inventory->bytes += items[ret_inventory->count++].bytes;
	}
	qsort(items, ret_inventory->count, sizeof(*items), compare_use);
	return 0;
}

void inventory_release(struct inventory *inventory)
{
	free(inventory->items);
}

int cache_remove(const struct cache *cache, const struct cache_path *path)
{
	const struct cache_path spare = cache_spare_path();
	struct cache_entry entry = CACHE_ENTRY_NONE;

	const int r = cache_hold(cache, path, LOCK_EX | LOCK_NB, &entry)
			      ?: checked(renameat(cache->fd, path->text, cache->fd, spare.text));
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
	if (proof_holds(ret_entry->fd))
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

	if (cache->fd < 0 || listing_read(cache->fd, CACHE_CHECKER_VIEW, &listing) < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		const struct cache_path path = path_in(CACHE_CHECKER_VIEW, listing.entries[i]);
		struct cache_entry entry;

		if (cache_hold(cache, &path, LOCK_EX | LOCK_NB, &entry) == 0)
			cache_release(cache, &entry);
	}
	notes_prune(cache);
}

int trimming_remove(struct trimming *trimming, const struct cache *cache, const struct cached *item)
{
	const int r = cache_remove(cache, &item->path);
	if (r < 0)
		return r;

	trimming->removed++;
	trimming->freed_bytes += item->bytes;
	trimming->left_bytes -= item->bytes;
	return 0;
}

int cache_trim(const struct cache *cache, struct trimming *trimming, struct error *error)
{
	auto_inventory struct inventory inventory = { 0 };
	const int64_t now_ns = clock_wall_ns();

	const int r = inventory_take(cache, &inventory, error);
	if (r < 0)
		return r;

	trimming->left_bytes = inventory.bytes;
	for (size_t i = inventory.count; i-- > 0;) {
		const struct cached *item = &inventory.items[i];
		const bool is_stale =
			trimming->max_idle_ns && now_ns - item->used_ns > trimming->max_idle_ns;

		if (is_stale || trimming->left_bytes > trimming->max_bytes)
			trimming_remove(trimming, cache, item);
	}
	cache_sweep(cache);
	return 0;
}
