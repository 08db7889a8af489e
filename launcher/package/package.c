#include "launcher/cache/notes.h"
#include "launcher/cache/upkeep.h"
#include "launcher/package/internal.h"
#include "shared/text/text.h"

struct registry package_registry(const struct package *package)
{
	const struct launcher_settings *settings = package->request.settings;
	const bool is_v1 = package->request.reference.kind == REFERENCE_V1;

	return (struct registry){
		.settings = settings,
		.url = is_v1 ? settings->registry_url : settings->official_registry_url,
		.takes_variable = is_v1,
		.observer = package->request.observer,
	};
}

struct cache_path package_path_of(const struct package *package, const struct artifact *artifact)
{
	if (artifact == &package->manifest)
		return cache_path_of("manifest", &artifact->digest);
	return cache_path_of(package->kind == PACKAGE_NPM ? "npm" : "bundle", &artifact->digest);
}

static bool hold(struct package *package, struct artifact *artifact)
{
	const struct cache_path path = package_path_of(package, artifact);

	if (package->request.freshness != PACKAGE_NO_CACHE && *artifact->digest.text &&
	    !artifact->is_cached)
		artifact->is_cached = cache_use(&package->cache, &path, &artifact->held);
	return artifact->is_cached;
}

bool package_hold_cached(struct package *package)
{
	const bool has_manifest = package->kind != PACKAGE_V1 || hold(package, &package->manifest);

	return hold(package, &package->bundle) && has_manifest;
}

void package_recall_digest(struct package *package, const char *key)
{
	auto_json cJSON *note = note_read(&package->cache, key);

	digest_parse(json_string(note, "digest") ?: "", &package->bundle.digest);
}

void package_note_digest(const struct package *package, const char *key)
{
	auto_json cJSON *note = cJSON_CreateObject();

	if (cJSON_AddStringToObject(note, "digest", package->bundle.digest.text) &&
	    cJSON_AddStringToObject(note, "entry", package_path_of(package, &package->bundle).text))
		note_write(&package->cache, key, note);
}

static void clear_artifact(const struct cache *cache, struct artifact *artifact)
{
	cache_release(cache, &artifact->held);
	free(artifact->url);
	*artifact = (struct artifact){ .held = CACHE_ENTRY_NONE };
}

void package_clear(struct package *package)
{
	clear_artifact(&package->cache, &package->manifest);
	clear_artifact(&package->cache, &package->bundle);
	cJSON_Delete(take_ptr(&package->entry));
}

int package_resolve(const struct package_request *request, struct package **ret_package,
		    struct error *error)
{
	auto_package struct package *package = calloc(1, sizeof(*package));
	if (!package)
		return error_wrap(error, -ENOMEM, "cannot look up the package");

	package->request = *request;
	package->manifest.held = package->bundle.held = CACHE_ENTRY_NONE;
	package->file_fd = -EBADF;

	int r = cache_open(request->settings->cache_dir, &package->cache, error);
	if (r == 0)
		r = request->reference.kind == REFERENCE_FILE ? file_resolve(package, error)
							      : remote_resolve(package, error);
	if (r == 0)
		*ret_package = take_ptr(&package);
	return r;
}

void package_free(struct package *package)
{
	package_clear(package);
	cache_close(&package->cache);
	close_scoped(&package->file_fd);
	cJSON_Delete(package->answer);
	free(package->manifest_text);
	free(package);
}
