/*
 * Getting a package under the person's policy, which judges each step before the next is taken, so
 * that nothing it refuses is downloaded. A refusal is FAILURE_REFUSED.
 */
#pragma once

#include "launcher/package/manifest.h"

/* Resolves a package that policy admits. RET_PACKAGE may be set on failure too. */
int admission_resolve(const struct package_request *request, struct package **ret_package,
		      struct error *error);

/* Fetches and reads its manifest. A package that cannot be launched does not stay in the cache. */
int admission_read_manifest(struct package *package, struct manifest **ret_manifest,
			    struct error *error);

/* The same, and then the files if policy admits it. RET_MANIFEST may be set on failure too. */
int admission_fetch(struct package *package, struct manifest **ret_manifest, struct error *error);
