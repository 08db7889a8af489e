/* Resolving a reference to digests, without fetching anything. */
#include <fcntl.h>
#include <inttypes.h>

#include "launcher/cache.h"
#include "launcher/cache_notes.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/package/internal.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* A bundle on disk. It is hashed again only when its inode, size or times have changed. */

struct file_key {
	char text[128];
};

static struct file_key file_key_of(const struct package *package)
{
	const struct stamp *stamp = &package->file_stamp;
	struct stat status = { 0 };
	struct file_key key;

	fstat(package->file_fd, &status);
	snprintf(key.text, sizeof(key.text), "file %ju %ju %" PRId64 " %" PRId64 " %" PRId64,
		 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, stamp->size,
		 stamp->modified_ns, stamp->changed_ns);
	return key;
}

/* A change within the same tick of the filesystem's clock would leave the stamp as it is. */
static bool is_settled(const struct stamp *stamp)
{
	const bool is_coarse = stamp->changed_ns % NS_PER_SECOND == 0;

	return clock_wall_ns() - stamp->changed_ns >
	       (is_coarse ? 2 * NS_PER_SECOND : 20 * NS_PER_MS);
}

static int open_file(struct package *package, struct error *error)
{
	const char *path = package->request.reference.name;
	struct stat status;

	package->file_fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (package->file_fd < 0 || fstat(package->file_fd, &status) < 0)
		return error_set(error, FAILURE_USAGE, "cannot open %s: %m", path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, FAILURE_USAGE,
				 "%s is no file; make a bundle of a folder with mcpb pack", path);

	package->file_stamp = stamp_of(&status);
	package->bundle.size = status.st_size;
	return package_check_size(package, status.st_size, error);
}

int file_resolve(struct package *package, struct error *error)
{
	const char *path = package->request.reference.name;

	package->kind = PACKAGE_MCPB;
	text_escape(path_name(path), package->name, sizeof(package->name));
	strcpy(package->origin, "local");

	int r = open_file(package, error);
	if (r < 0)
		return r;

	package_recall_digest(package, file_key_of(package).text);
	if (package_hold_cached(package))
		return 0;

	package->should_note = is_settled(&package->file_stamp);
	r = digest_of_file(package->file_fd, NULL, &package->bundle.digest);
	if (r < 0)
		return error_wrap(error, r, "cannot read %s", path);

	package_hold_cached(package);
	return 0;
}

void file_remember(const struct package *package)
{
	package_note_digest(package, file_key_of(package).text);
}

/*
 * A package in a registry. The answer about a pinned reference is noted, and stands in for the
 * registry while it is recent or the registry is unavailable, but only if all that it names is in
 * the cache. A version that is seen to be withdrawn leaves the cache, so no note can serve it.
 */

struct remote_key {
	char text[PATH_MAX];
};

/* Any other status is refused: revoked, quarantined, deleted, and those yet to be invented. */
static const char *const usable_statuses[] = {
	"", "active", "deprecated", "draft", "ingested", "published", "scanned", NULL,
};

static const struct registry_api *api_of(const struct package *package)
{
	return package->request.reference.kind == REFERENCE_V1 ? &registry_api_v1
							       : &registry_api_official;
}

static struct remote_key key_of(const struct package *package, const char *version)
{
	struct remote_key key;

	snprintf(key.text, sizeof(key.text), "%s %s@%s", package_registry(package).url,
		 package->name, version);
	return key;
}

/* Several servers, and several versions of one, may share an npm package. */
static struct remote_key npm_key_of(const struct package *package)
{
	struct remote_key key;

	snprintf(key.text, sizeof(key.text), "npm %s@%s %s",
		 json_string(package->entry, "identifier"), json_string(package->entry, "version"),
		 json_string(package->entry, "fileSha256") ?: "");
	return key;
}

/* All that decides what runs. A /v1 manifest has the command, so it counts too. */
static struct remote_key content_of(const struct package *package)
{
	struct remote_key key;

	if (package->kind == PACKAGE_NPM)
		return npm_key_of(package);
	snprintf(key.text, sizeof(key.text), "%s %s", package->bundle.digest.text,
		 package->manifest.digest.text);
	return key;
}

static int read_answer(struct package *package, const cJSON *answer, struct error *error)
{
	const struct registry_api *api = api_of(package);

	package_clear(package);
	text_escape(api->status_in(answer) ?: "", package->status, sizeof(package->status));

	const int r = api->read(package, answer, error);

	if (r == 0 && package->kind == PACKAGE_NPM)
		package_recall_digest(package, npm_key_of(package).text);
	return r;
}

static bool read_note(struct package *package, const cJSON *note)
{
	struct error ignored;

	return note && read_answer(package, json_member(note, "answer"), &ignored) == 0 &&
	       package_hold_cached(package);
}

static bool is_recent(const struct package *package, const cJSON *note)
{
	const int64_t age = time(NULL) - document_count(note, "time");

	return package->request.freshness == PACKAGE_PREFER_CACHE && age >= 0 &&
	       age < package->request.settings->recheck_ns / NS_PER_SECOND;
}

/*
 * Removes a version's entry, which voids every note of it. Its own note is removed first, in case a
 * full disk keeps the entry.
 */
static void withdraw(const struct package *package, const char *version)
{
	const struct remote_key key = key_of(package, version);
	auto_json cJSON *note = cache_note_read(&package->cache, key.text);
	const struct cache_path path = cache_note_entry(note);

	cache_note_remove(&package->cache, key.text);
	cache_withdraw(&package->cache, &path);
}

/* The answer about a withdrawn version may no longer name its files. */
static int refuse_withdrawn(struct package *package, struct error *error)
{
	const char *asked = package->request.reference.version;
	const struct cache_path path = package_path_of(package, &package->bundle);

	withdraw(package, asked);
	withdraw(package, package->version);
	cache_withdraw(&package->cache, &path);
	return error_set(error, FAILURE_REFUSED,
			 "%s@%s is %s in its registry, so it is not used; choose another version",
			 package->name, *package->version ? package->version : asked,
			 package->status);
}

static int refuse_changed(const struct package *package, const char *version, struct error *error)
{
	auto_json cJSON *note = cache_note_read(&package->cache, key_of(package, version).text);
	const char *before = json_string(note, "content");

	if (!before || package->request.freshness == PACKAGE_NO_CACHE ||
	    text_equal(before, content_of(package).text))
		return 0;
	return error_set(
		error, FAILURE_REFUSED,
		"%s@%s has other content than when it was pulled; if you trust the change, "
		"pull it with --no-cache",
		package->name, version);
}

static int take_answer(struct package *package, struct error *error)
{
	int r = read_answer(package, package->answer, error);

	if (text_find_word(usable_statuses, package->status) < 0)
		return refuse_withdrawn(package, error);
	if (r < 0)
		return r;

	package->should_note = true;
	package_hold_cached(package);
	r = refuse_changed(package, package->version, error);
	if (r < 0)
		return r;
	return refuse_changed(package, package->request.reference.version, error);
}

static bool may_warn(const struct package *package)
{
	return package->request.settings->log_level <= LOG_LEVEL_WARN;
}

static int look_up(struct package *package, struct registry *registry, struct error *error)
{
	const struct reference *reference = &package->request.reference;
	const struct remote_key key = key_of(package, reference->version);
	const bool is_pinned = reference_is_pinned(reference);
	auto_json cJSON *note = is_pinned ? cache_note_read(&package->cache, key.text) : NULL;
	const bool is_cached = read_note(package, note);
	char path[PATH_MAX];

	if (is_cached && is_recent(package, note))
		return 0;

	registry->has_fallback = is_cached;
	api_of(package)->path_of(reference, path);

	const int r = registry_ask(registry, path, NULL, &package->answer, error);
	if (r == 0)
		return take_answer(package, error);
	if (registry->status == 404 || registry->status == 410)
		withdraw(package, reference->version);
	if (r != FAILURE_NETWORK || !is_cached || !registry_is_unavailable(registry))
		return r;

	if (may_warn(package))
		log_line("using the cached %s@%s: %s", package->name, package->version,
			 error->message);
	return 0;
}

int remote_resolve(struct package *package, struct error *error)
{
	struct registry registry = package_registry(package);

	text_copy(package->name, sizeof(package->name), package->request.reference.name);
	if (!registry.url)
		return error_set(error, FAILURE_USAGE,
				 "no registry is set for %s; set %s in %s, or pass --registry URL",
				 package->name,
				 registry.takes_variable ? "registry_url" : "official_registry_url",
				 registry.settings->config_file);

	const int r = look_up(package, &registry, error);

	if (r == 0 && strcasecmp(package->status, "deprecated") == 0 && may_warn(package))
		log_line("%s@%s is deprecated", package->name, package->version);
	return r;
}

void remote_remember(const struct package *package)
{
	struct reference reference = package->request.reference;
	auto_json cJSON *note = cJSON_CreateObject();

	if (package->kind == PACKAGE_NPM)
		package_note_digest(package, npm_key_of(package).text);
	if (!cJSON_AddStringToObject(note, "entry",
				     package_path_of(package, &package->bundle).text) ||
	    !cJSON_AddStringToObject(note, "content", content_of(package).text) ||
	    !cJSON_AddNumberToObject(note, "time", (double)time(NULL)) ||
	    !cJSON_AddItemReferenceToObject(note, "answer", package->answer))
		return;

	if (reference_is_pinned(&reference) && !text_equal(reference.version, package->version))
		cache_note_write(&package->cache, key_of(package, reference.version).text, note);

	text_copy(reference.version, sizeof(reference.version), package->version);
	if (reference_is_pinned(&reference))
		cache_note_write(&package->cache, key_of(package, reference.version).text, note);
}
