/*
 * Verified packages, by their digests. Format 1, in CACHE_DIR/wardfs:
 *
 *   format                     a link whose text is the format's number
 *   entries/TYPE-DIGEST/       record.json, and the content in files/; its mtime is its last use
 *     proof, durable           links: "CHECKSUM BOOT", and that this was checked; see proof.h
 *   notes/HASH                 what a reference last led to; see notes.h
 *   staging/RANDOM/            an entry that is being made or removed
 *
 * An entry comes and goes by one rename, so it is whole whenever a process dies. Whoever uses or
 * makes one holds a shared flock on its folder; whoever removes one needs the exclusive flock, and
 * never waits for it. So what nobody holds in staging/ was abandoned.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "launcher/digest.h"
#include "shared/json/json.h"

#define CACHE_FOLDER "wardfs"
#define CACHE_ENTRIES "entries"
#define CACHE_NOTES "notes"
#define CACHE_CHECKER_VIEW "staging"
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

/* A name in staging/ that is not in use. */
struct cache_path cache_spare_path(void);

/* LOCK is as for flock. -ENOENT if there is no such entry, -EWOULDBLOCK if LOCK_NB met a holder. */
int cache_hold(const struct cache *cache, const struct cache_path *path, int lock,
	       struct cache_entry *ret_entry);

/* Starts a new entry, with an empty files/. */
int cache_stage(struct cache *cache, struct cache_entry *ret_entry, struct error *error);

/* Gives a staged entry its RECORD and its PATH. -EEXIST leaves it whole, but in staging/. */
int cache_publish(const struct cache *cache, struct cache_entry *entry,
		  const struct cache_path *path, const cJSON *record);

/* Lets go of an entry, and removes it if it is still in staging/. */
void cache_release(const struct cache *cache, struct cache_entry *entry);
