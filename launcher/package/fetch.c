/* Bringing a package into the cache. */
#include "launcher/cache/janitor.h"
#include "launcher/cache/subtree.h"
#include "launcher/cache/upkeep.h"
#include "launcher/failure.h"
#include "launcher/package/internal.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* If another process was quicker, its entry is as good; failing that, ours serves from staging. */
static int publish(struct package *package, struct artifact *artifact, const cJSON *record)
{
	const struct cache_path path = package_path_of(package, artifact);
	const bool must_be_fresh = package->request.freshness == PACKAGE_NO_CACHE;
	struct cache_entry theirs;

	if (must_be_fresh)
		cache_remove(&package->cache, &path);

	const int r = cache_publish(&package->cache, &artifact->held, &path, record);
	if (r != -EEXIST)
		return r;

	if (!must_be_fresh && cache_use(&package->cache, &path, &theirs)) {
		cache_release(&package->cache, &artifact->held);
		artifact->held = theirs;
	}
	return 0;
}

static int keep(struct package *package, struct artifact *artifact, struct error *error)
{
	struct trimming trimming = { .max_bytes = package->request.settings->max_cache_bytes };
	struct subtree_size size;

	int r = subtree_measure(artifact->held.fd, CACHE_FILES, &size);
	if (r == 0 && size.bytes > trimming.max_bytes)
		return error_set(error, FAILURE_REFUSED,
				 "%s is larger than the whole cache may be; raise cache_max_size",
				 package->name);

	auto_json cJSON *record = cached_record(package->name, package->version, size.bytes);

	r = r ?: publish(package, artifact, record);
	if (r < 0)
		return error_wrap(error, r, "cannot write in the cache %s", package->cache.folder);

	artifact->is_cached = true;
	return cache_trim(&package->cache, &trimming, error);
}

typedef int fetch_step(struct package *package, struct error *error);

/* It is inspected before it is kept, so that one which is refused leaves nothing. */
static int make(struct package *package, struct artifact *artifact, fetch_step *fill,
		fetch_step *inspect, struct error *error)
{
	UNUSED auto_janitor const pid_t janitor = janitor_start(&package->cache, &artifact->held);

	int r = fill(package, error) ?: inspect(package, error);
	if (r == 0)
		r = keep(package, artifact, error);
	if (r < 0)
		cache_release(&package->cache, &artifact->held);
	return r;
}

static int bring(struct package *package, struct artifact *artifact, fetch_step *fill,
		 fetch_step *inspect, struct error *error)
{
	if (artifact->is_cached) {
		futimens(artifact->held.fd, NULL);
		return inspect(package, error);
	}

	cache_sweep(&package->cache);
	return cache_stage(&package->cache, &artifact->held, error)
		       ?: make(package, artifact, fill, inspect, error);
}

static int bring_manifest(struct package *package, struct error *error)
{
	if (package->kind != PACKAGE_V1 || package->manifest_text)
		return 0;
	return bring(package, &package->manifest, fill_manifest, inspect_manifest, error);
}

static int locate(struct package *package, struct error *error)
{
	char program[PATH_MAX];

	text_copy(program, sizeof(program), package->program);
	if (path_join(package->folder, package->cache.folder, package->bundle.held.path.text) < 0 ||
	    path_push(package->folder, CACHE_FILES) < 0 ||
	    (*program && path_join(package->program, package->folder, program) < 0))
		return error_wrap(error, -ENAMETOOLONG, "cannot use the cache");
	return 0;
}

static void drop(struct package *package, struct artifact *artifact)
{
	const struct cache_path path = artifact->held.path;

	if (!artifact->is_cached)
		return;
	cache_release(&package->cache, &artifact->held);
	artifact->is_cached = false;
	cache_remove(&package->cache, &path);
}

int package_fetch(struct package *package, struct error *error)
{
	if (*package->folder)
		return 0;

	int r = bring_manifest(package, error)
			?: bring(package, &package->bundle, fill_bundle, inspect_bundle, error)
			?: locate(package, error);

	/* Of a package that failed, the manifest does not stay either. */
	if (r < 0 && !package->bundle.is_cached)
		drop(package, &package->manifest);
	if (r == 0 && package->is_worth_noting)
		(package->file_fd >= 0 ? file_remember : remote_remember)(package);
	return r;
}

int package_fetch_manifest(struct package *package, struct error *error)
{
	return package->kind == PACKAGE_V1 ? bring_manifest(package, error)
					   : package_fetch(package, error);
}

void package_drop_manifest(struct package *package)
{
	drop(package, package->kind == PACKAGE_V1 ? &package->manifest : &package->bundle);
	cache_sweep(&package->cache);
}
