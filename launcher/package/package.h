/*
 * From a reference to a verified folder, in steps, so that policy can judge between them:
 *
 *   reference_parse   which package is meant
 *   package_resolve   what the registry says of it; no part of it is downloaded
 *   package_fetch     its manifest and its unpacked files
 *
 * They fail with the codes of launcher/failure.h, and leave no thread or child behind.
 */
#pragma once

#include <stdint.h>

#include "launcher/cache.h"
#include "launcher/digest.h"
#include "launcher/observer.h"
#include "launcher/reference.h"
#include "launcher/settings.h"
#include "shared/fs/stamp.h"
#include "shared/json/json.h"

enum package_kind {
	PACKAGE_V1,   /* a manifest and a tar.gz, from a /v1 registry */
	PACKAGE_MCPB, /* a file, or from the official registry */
	PACKAGE_NPM,  /* from the official registry */
};

enum package_freshness {
	PACKAGE_PREFER_CACHE, /* a pinned reference that was resolved lately asks no registry */
	PACKAGE_ASK_REGISTRY, /* but it is still served if the registry is out of reach */
	PACKAGE_NO_CACHE,     /* resolves, downloads and unpacks anew */
};

struct package_request {
	const struct launcher_settings *settings; /* outlives the package */
	struct reference reference;
	enum package_freshness freshness;
	const char *workspace;	  /* from which no program may be taken; NULL for none */
	struct observer observer; /* may be zeroed */
};

struct artifact {
	struct digest digest;
	int64_t size; /* 0 when unknown */
	bool is_cached;
	char *url; /* NULL when it has none */
	struct cache_entry held;
};

/*
 * A package being resolved or fetched. Its strings come from a registry or a manifest, and are ""
 * when unknown.
 */
struct package {
	struct package_request request;

	enum package_kind kind;
	char name[256]; /* a file's name and version are what its manifest claims, once fetched */
	char version[REFERENCE_MAX_VERSION + 1];
	char git_sha[65];
	char status[32];
	char origin[32];	  /* as a /v1 registry says; "local" for a file, else "community" */
	int certification_level;  /* 0 to 3; 0 unless a /v1 registry says more */
	struct artifact manifest; /* has a digest only for PACKAGE_V1 */
	struct artifact bundle;	  /* for npm, the digest is that of its lock file, once fetched */
	cJSON *entry;		  /* the official registry's member of "packages", or NULL */

	/* Once fetched: */
	char *manifest_text; /* followed by a NUL; for npm, the package's package.json */
	size_t manifest_length;
	char folder[PATH_MAX];	/* real, and not to be written; stays until package_free */
	char program[PATH_MAX]; /* for npm, the absolute path of its "bin", within the folder */

	/* Private to launcher/package: */
	struct cache cache;
	bool should_note;
	int file_fd;
	struct stamp file_stamp;
	cJSON *answer; /* the registry's, unless it was recalled */
};

/* Refuses a version that is revoked, quarantined or deleted. */
int package_resolve(const struct package_request *request, struct package **ret_package,
		    struct error *error);

/* Gets at least the manifest. Only PACKAGE_V1 has one apart from its files. */
int package_fetch_manifest(struct package *package, struct error *error);

/* Takes the manifest out of the cache again. The package is then only fit to be freed. */
void package_drop_manifest(struct package *package);

int package_fetch(struct package *package, struct error *error);

/* What pull and info say of a package. NULL when out of memory. */
cJSON *package_describe(const struct package *package);

void package_free(struct package *package);
DEFINE_SCOPED(struct package, package_free)
#define auto_package scoped(package_free_scoped)
