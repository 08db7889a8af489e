/*
 * The cache of verified packages, by their digests. Format 1, in CACHE_DIR/wardfs:
 *
 *   format                     a link whose text is the format's number
 *   entries/TYPE-DIGEST/       record.json, and the content in files/; its mtime is its last use
 *     proof, durable           links: "CHECKSUM BOOT", and that this was checked; see cache.c
 *   notes/HASH                 what a reference last resolved to; see cache_notes.h
 *   staging/RANDOM/            an entry that is being made or removed
 *
 * An entry comes and goes by one rename, so it is whole whenever a process dies. Whoever uses or
 * makes one holds a shared flock on its folder; whoever removes one needs the exclusive flock, and
 * never waits for it. So what nobody holds in staging/ was abandoned.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "launcher/digest.h"
#include "shared/json/json.h"

#define CACHE_FOLDER "wardfs"
#define CACHE_ENTRIES "entries"
#define CACHE_NOTES "notes"
#define CACHE_STAGING "staging"
#define CACHE_FILES "files"
#define CACHE_RECORD "record.json"

struct cache {
	char folder[PATH_MAX]; /* real */
	int fd;		       /* -ENOENT while there is none, which reads as empty */
};

struct cache_path {
	char text[192]; /* within the cache */
};

struct cache_entry {
	struct cache_path path;
	int fd; /* locked; negative when nothing is held */
};

#define CACHE_ENTRY_NONE ((struct cache_entry){ .fd = -EBADF })

int cache_open(const char *cache_dir, struct cache *ret_cache, struct error *error);
void cache_close(struct cache *cache);

/* Whether something other than a cache is at FOLDER, so that none can be made there. */
bool cache_is_foreign(const char *folder);

/* TYPE is "manifest", "bundle" or "npm": equal bytes that are used differently stay apart. */
struct cache_path cache_path_of(const char *type, const struct digest *digest);

/* Starts a new entry in staging/, with an empty files/. */
int cache_stage(struct cache *cache, struct cache_entry *ret_entry, struct error *error);

/* Gives a staged entry its RECORD and its PATH. -EEXIST leaves it whole, but in staging/. */
int cache_publish(const struct cache *cache, struct cache_entry *entry,
		  const struct cache_path *path, const cJSON *record);

/* Unlocks an entry, and removes it if it is still in staging/. */
void cache_release(const struct cache *cache, struct cache_entry *entry);

/*
 * Forks a child that removes a staged entry as soon as this process dies, however that happens.
 * Negative if the fork fails, which leaves the work to a later sweep.
 */
pid_t cache_cleaner_start(const struct cache *cache, const struct cache_entry *staged);

void cache_cleaner_stop(const pid_t *cleaner);
#define auto_cache_cleaner scoped(cache_cleaner_stop)

struct cache_item {
	struct cache_path path;
	char type[16];
	struct digest digest;
	char package[256];
	char version[256];
	int64_t bytes;
	int64_t used_ns;
};

/* The most recently used come first. */
struct cache_inventory {
	struct cache_item *items;
	size_t count;
	int64_t bytes;
};

int cache_inventory_read(const struct cache *cache, struct cache_inventory *ret_inventory,
			 struct error *error);
void cache_inventory_release(struct cache_inventory *inventory);
#define auto_cache_inventory scoped(cache_inventory_release)

/* An entry's record.json, for cache_publish. NULL when out of memory. */
cJSON *cache_make_record(const char *package, const char *version, int64_t bytes);

/* Removes an entry. -EWOULDBLOCK while someone holds it. */
int cache_remove(const struct cache *cache, const struct cache_path *path);

/* Holds an entry for its use. One that a power cut damaged is removed, and counts as missing. */
bool cache_use(const struct cache *cache, const struct cache_path *path,
	       struct cache_entry *ret_entry);

/* Removes an entry even if it is held. Its holders keep its files until they let go. */
void cache_withdraw(const struct cache *cache, const struct cache_path *path);

/* Removes what dead processes left, and the notes that lead nowhere. */
void cache_sweep(const struct cache *cache);

struct cache_trimming {
	int64_t max_bytes;
	int64_t max_idle_ns; /* 0 for any time */

	size_t removed;
	int64_t freed_bytes;
	int64_t left_bytes;
};

/* As cache_remove, and counts the entry in TRIMMING. */
int cache_trim_item(struct cache_trimming *trimming, const struct cache *cache,
		    const struct cache_item *item);

/* Removes the least recently used entries that nobody holds, and sweeps. */
int cache_trim(const struct cache *cache, struct cache_trimming *trimming, struct error *error);

struct tree_size {
	int64_t bytes;
	int64_t files; /* folders count */
};

/* Counts the folder PATH and all below it. No link is followed. */
int tree_measure(int root_fd, const char *path, struct tree_size *ret_size);
