/* What the steps of package.h share. */
#pragma once

#include "launcher/package/package.h"
#include "launcher/registry/registry.h"

#define MANIFEST_IN_ENTRY CACHE_FILES "/manifest.json"

/* The API of one kind of registry. */
struct registry_api {
	/* The path at which to ask about a reference. */
	void (*path_of)(const struct reference *reference, char ret_path[static PATH_MAX]);
	/* Fills the package's kind, version, status and artifacts. */
	int (*read)(struct package *package, const cJSON *answer, struct error *error);
	/* Says whether the version is withdrawn, even if the rest cannot be read. */
	const char *(*status_in)(const cJSON *answer);
};

extern const struct registry_api registry_api_v1;
extern const struct registry_api registry_api_official;

/* Checks that a /v1 manifest is about this package and this bundle. */
int v1_check_manifest(const struct package *package, const cJSON *manifest, struct error *error);

/*
 * The registry that a package's reference belongs to. Its url is NULL if the person has set none.
 */
struct registry package_registry(const struct package *package);

/* Where an artifact of this package belongs in the cache. */
struct cache_path package_path_of(const struct package *package, const struct artifact *artifact);

/* Holds those of its artifacts that are cached. Returns whether all are. */
bool package_hold_cached(struct package *package);

/* Forgets what a registry's answer said. */
void package_clear(struct package *package);

/* X_resolve finds out what a reference means; X_remember notes that once the package is cached. */
int remote_resolve(struct package *package, struct error *error);
void remote_remember(const struct package *package);
int file_resolve(struct package *package, struct error *error);
void file_remember(const struct package *package);

/* Takes the bundle's digest from the note under KEY, if there is one; and makes such a note. */
void package_recall_digest(struct package *package, const char *key);
void package_note_digest(const struct package *package, const char *key);

/* Refuses a bundle of this many BYTES if that is past the limit. */
int package_check_size(const struct package *package, int64_t bytes, struct error *error);
