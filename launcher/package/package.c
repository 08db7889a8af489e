/* A package's life, and the helpers that its steps share. */
#include "launcher/package/package.h"

#include <stdio.h>

#include "launcher/cache.h"
#include "launcher/cache_notes.h"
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
	auto_json cJSON *note = cache_note_read(&package->cache, key);

	digest_parse(json_string(note, "digest") ?: "", &package->bundle.digest);
}

void package_note_digest(const struct package *package, const char *key)
{
	auto_json cJSON *note = cJSON_CreateObject();

	if (cJSON_AddStringToObject(note, "digest", package->bundle.digest.text) &&
	    cJSON_AddStringToObject(note, "entry", package_path_of(package, &package->bundle).text))
		cache_note_write(&package->cache, key, note);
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

/* TEXT has been escaped. */
static bool add_known(cJSON *object, const char *key, const char *text)
{
	return *text ? cJSON_AddStringToObject(object, key, text)
		     : cJSON_AddNullToObject(object, key);
}

static bool add_artifact(cJSON *object, const char *part, const struct artifact *artifact)
{
	char digest[32];
	char size[32];
	char cached[32];

	snprintf(digest, sizeof(digest), "%s_digest", part);
	snprintf(size, sizeof(size), "%s_size", part);
	snprintf(cached, sizeof(cached), "%s_cached", part);
	return add_known(object, digest, artifact->digest.text) &&
	       (artifact->size ? cJSON_AddNumberToObject(object, size, (double)artifact->size)
			       : cJSON_AddNullToObject(object, size)) &&
	       cJSON_AddBoolToObject(object, cached, artifact->is_cached);
}

cJSON *package_describe(const struct package *package)
{
	static const char *const kinds[] = {
		[PACKAGE_V1] = "v1", [PACKAGE_MCPB] = "mcpb", [PACKAGE_NPM] = "npm"
	};
	auto_json cJSON *object = cJSON_CreateObject();
	struct artifact manifest = package->manifest;

	/* The other kinds have their manifests within. */
	manifest.is_cached |= package->kind != PACKAGE_V1 && package->bundle.is_cached;

	const bool is_whole =
		cJSON_AddStringToObject(object, "package", package->name) &&
		add_known(object, "version", package->version) &&
		cJSON_AddStringToObject(object, "kind", kinds[package->kind]) &&
		cJSON_AddStringToObject(object, "origin", package->origin) &&
		add_known(object, "git_sha", package->git_sha) &&
		add_known(object, "status", package->status) &&
		cJSON_AddNumberToObject(object, "certification_level",
					package->certification_level) &&
		add_artifact(object, "manifest", &manifest) &&
		add_artifact(object, "bundle", &package->bundle) &&
		json_add_escaped(object, "folder", *package->folder ? package->folder : NULL);

	return is_whole ? take_ptr(&object) : NULL;
}
