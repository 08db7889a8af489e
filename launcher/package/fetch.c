/*
 * Fetching a package into the cache. Bytes are verified before anything reads them as an archive,
 * and where nobody else can change them: so a bundle on disk is copied first.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>

#include "launcher/cache.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/package/archive.h"
#include "launcher/package/internal.h"
#include "launcher/package/npm.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define ARCHIVE "archive"

int package_check_size(const struct package *package, int64_t bytes, struct error *error)
{
	const int64_t max_bytes = package->request.settings->max_bundle_bytes;

	if (bytes <= max_bytes)
		return 0;
	return error_set(error, FAILURE_REFUSED,
			 "the bundle of %s is over %" PRId64
			 " MiB; to allow more, raise max_bundle_size",
			 package->name, max_bytes / (int64_t)MIB);
}

static int copy_file(const struct package *package, int fd, struct error *error)
{
	const off_t size = package->bundle.size;
	ssize_t length = 1;

	for (off_t at = 0; length > 0 && at < size;)
		length = sendfile(fd, package->file_fd, &at, (size_t)(size - at));
	return length < 0 ? error_wrap(error, last_error(), "cannot copy %s into the cache %s",
				       package->name, package->cache.folder)
			  : 0;
}

/* Returns a file of the staged entry with the artifact's verified bytes. */
static int copy_verified(const struct package *package, struct artifact *artifact, const char *name,
			 int64_t max_bytes, struct error *error)
{
	struct registry registry = package_registry(package);
	const bool is_local = package->file_fd >= 0;
	struct digest digest;

	auto_close int fd =
		checked(openat(artifact->held.fd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0400));
	if (fd < 0)
		return error_wrap(error, fd, "cannot write in the cache %s", package->cache.folder);

	int r = is_local ? copy_file(package, fd, error)
			 : registry_download(&registry, artifact->url, fd, max_bytes, error);
	if (r < 0)
		return r;
	if ((r = digest_of_file(fd, &artifact->digest, &digest)) < 0)
		return error_wrap(error, r, "cannot read in the cache %s", package->cache.folder);
	if (digest_equal(&digest, &artifact->digest)) {
		artifact->size = lseek(fd, 0, SEEK_END);
		return take_fd(&fd);
	}
	if (is_local)
		return error_set(error, FAILURE_REFUSED, "%s changed while it was read; try again",
				 package->request.reference.name);
	return error_set(error, FAILURE_REFUSED,
			 "a download of %s has the digest %s, not %s; it was discarded",
			 package->name, digest.text, artifact->digest.text);
}

static int unpack(const struct package *package, int archive_fd, struct error *error)
{
	const struct launcher_settings *settings = package->request.settings;
	auto_close const int folder_fd =
		file_open_beneath(package->bundle.held.fd, CACHE_FILES, O_PATH);
	const struct unpack_request unpacking = {
		.archive_fd = archive_fd,
		.folder_fd = folder_fd,
		.max_bytes = settings->max_unpacked_bytes,
		.max_files = settings->max_files,
		.observer = &package->request.observer,
	};
	struct error cause;

	const int r = archive_unpack(&unpacking, &cause);

	return r < 0 ? error_set(error, r, "cannot unpack %s: %s", package->name, cause.message)
		     : 0;
}

static int fill_from_archive(struct package *package, struct error *error)
{
	const int r = package_check_size(package, package->bundle.size, error);
	if (r < 0)
		return r;

	auto_close const int fd = copy_verified(package, &package->bundle, ARCHIVE,
						package->request.settings->max_bundle_bytes, error);

	unlinkat(package->bundle.held.fd, ARCHIVE, 0);
	if (fd == -EFBIG)
		return package_check_size(package, INT64_MAX, error);
	return fd < 0 ? fd : unpack(package, fd, error);
}

static int fill_from_npm(struct package *package, struct error *error)
{
	char folder[PATH_MAX];
	const struct npm_request request = {
		.settings = package->request.settings,
		.name = json_string(package->entry, "identifier"),
		.version = json_string(package->entry, "version"),
		.file_sha256 = json_string(package->entry, "fileSha256"),
		.folder = folder,
		.folder_fd = package->bundle.held.fd,
		.workspace = package->request.workspace,
		.observer = &package->request.observer,
	};

	if (path_join(folder, package->cache.folder, package->bundle.held.path.text) < 0)
		return error_wrap(error, -ENAMETOOLONG, "cannot use the cache");
	return npm_install(&request, &package->bundle.digest, error);
}

static int fill_bundle(struct package *package, struct error *error)
{
	return package->kind == PACKAGE_NPM ? fill_from_npm(package, error)
					    : fill_from_archive(package, error);
}

static int fill_manifest(struct package *package, struct error *error)
{
	auto_close const int fd = copy_verified(package, &package->manifest, MANIFEST_IN_ENTRY,
						DOCUMENT_MAX_BYTES, error);

	if (fd == -EFBIG)
		return error_set(error, FAILURE_REFUSED, "the manifest of %s is over 10 MiB",
				 package->name);
	return MIN(fd, 0);
}

/* Finding the manifest in an entry, whether that is staged or cached. */

static int read_manifest(struct package *package, const struct artifact *holder, const char *path,
			 struct error *error)
{
	auto_close const int fd = file_open_beneath(holder->held.fd, path, O_RDONLY);
	const ssize_t length =
		fd < 0 ? fd : file_read_all(fd, DOCUMENT_MAX_BYTES, &package->manifest_text);

	if (length == -ENOENT || length == -EISDIR || length == -EFBIG)
		return error_set(error, FAILURE_REFUSED, "%s has no %s of up to 10 MiB at its top",
				 package->name, path_name(path));
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read the manifest of %s",
				  package->name);

	package->manifest_length = (size_t)length;
	package->manifest.size = length;
	return 0;
}

static int parse_manifest(const struct package *package, cJSON **ret_manifest, struct error *error)
{
	struct error cause;

	if (json_parse(package->manifest_text, package->manifest_length, ret_manifest, &cause) < 0)
		return error_set(error, FAILURE_REFUSED, "the manifest of %s: %s", package->name,
				 cause.message);
	return 0;
}

static int inspect_manifest(struct package *package, struct error *error)
{
	auto_json cJSON *manifest = NULL;

	int r = read_manifest(package, &package->manifest, MANIFEST_IN_ENTRY, error);
	if (r < 0)
		return r;
	r = parse_manifest(package, &manifest, error);
	if (r < 0)
		return r;
	return v1_check_manifest(package, manifest, error);
}

static int inspect_mcpb(struct package *package, struct error *error)
{
	auto_json cJSON *manifest = NULL;

	int r = read_manifest(package, &package->bundle, MANIFEST_IN_ENTRY, error);
	if (r == 0)
		r = parse_manifest(package, &manifest, error);
	if (r < 0 || package->file_fd < 0)
		return r;

	if (json_string(manifest, "name"))
		document_copy_string(manifest, "name", package->name, sizeof(package->name));
	document_copy_string(manifest, "version", package->version, sizeof(package->version));
	return 0;
}

/* Leaves the program relative to the package's folder. */
static int inspect_npm(struct package *package, struct error *error)
{
	const char *name = json_string(package->entry, "identifier");
	auto_json cJSON *manifest = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CACHE_FILES "/node_modules/%s/package.json", name);

	int r = read_manifest(package, &package->bundle, path, error);
	if (r < 0)
		return r;
	r = parse_manifest(package, &manifest, error);
	if (r < 0)
		return r;
	return npm_find_program(package->bundle.held.fd, name, manifest, package->program, error);
}

static int inspect_bundle(struct package *package, struct error *error)
{
	if (package->kind == PACKAGE_V1)
		return 0;
	return package->kind == PACKAGE_NPM ? inspect_npm(package, error)
					    : inspect_mcpb(package, error);
}

/* Staging, checking and publishing each artifact. */

/*
 * Moves a staged entry into the cache. If another process was quicker, its entry is used instead;
 * failing that, ours serves from staging/.
 */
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

static int store_in_cache(struct package *package, struct artifact *artifact, struct error *error)
{
	const struct launcher_settings *settings = package->request.settings;
	struct cache_trimming trimming = { .max_bytes = settings->max_cache_bytes };
	struct tree_size size;

	int r = tree_measure(artifact->held.fd, CACHE_FILES, &size);
	if (r == 0 && size.bytes > trimming.max_bytes)
		return error_set(error, FAILURE_REFUSED,
				 "%s is larger than the whole cache may be; raise cache_max_size",
				 package->name);

	auto_json cJSON *record = cache_make_record(package->name, package->version, size.bytes);

	if (r == 0)
		r = publish(package, artifact, record);
	if (r < 0)
		return error_wrap(error, r, "cannot write in the cache %s", package->cache.folder);

	artifact->is_cached = true;
	return cache_trim(&package->cache, &trimming, error);
}

typedef int fetch_step(struct package *package, struct error *error);

/* Fills a staged entry. It is inspected before it is kept, so that a refused one leaves nothing. */
static int fill_staged(struct package *package, struct artifact *artifact, fetch_step *fill,
		       fetch_step *inspect, struct error *error)
{
	UNUSED auto_cache_cleaner const pid_t cleaner =
		cache_cleaner_start(&package->cache, &artifact->held);

	int r = fill(package, error);
	if (r == 0)
		r = inspect(package, error);
	if (r == 0)
		r = store_in_cache(package, artifact, error);
	if (r < 0)
		cache_release(&package->cache, &artifact->held);
	return r;
}

static int fetch_artifact(struct package *package, struct artifact *artifact, fetch_step *fill,
			  fetch_step *inspect, struct error *error)
{
	if (artifact->is_cached) {
		futimens(artifact->held.fd, NULL);
		return inspect(package, error);
	}

	cache_sweep(&package->cache);

	const int r = cache_stage(&package->cache, &artifact->held, error);
	if (r < 0)
		return r;
	return fill_staged(package, artifact, fill, inspect, error);
}

static int fetch_v1_manifest(struct package *package, struct error *error)
{
	if (package->kind != PACKAGE_V1 || package->manifest_text)
		return 0;
	return fetch_artifact(package, &package->manifest, fill_manifest, inspect_manifest, error);
}

static int set_paths(struct package *package, struct error *error)
{
	char program[PATH_MAX];

	text_copy(program, sizeof(program), package->program);
	if (path_join(package->folder, package->cache.folder, package->bundle.held.path.text) < 0 ||
	    path_push(package->folder, CACHE_FILES) < 0 ||
	    (*program && path_join(package->program, package->folder, program) < 0))
		return error_wrap(error, -ENAMETOOLONG, "cannot use the cache");
	return 0;
}

static void drop_artifact(struct package *package, struct artifact *artifact)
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

	int r = fetch_v1_manifest(package, error);
	if (r == 0)
		r = fetch_artifact(package, &package->bundle, fill_bundle, inspect_bundle, error);
	if (r == 0)
		r = set_paths(package, error);

	/* Of a package that failed, the manifest does not stay either. */
	if (r < 0 && !package->bundle.is_cached)
		drop_artifact(package, &package->manifest);
	if (r < 0 || !package->should_note)
		return r;

	if (package->file_fd >= 0)
		file_remember(package);
	else
		remote_remember(package);
	return 0;
}

int package_fetch_manifest(struct package *package, struct error *error)
{
	return package->kind == PACKAGE_V1 ? fetch_v1_manifest(package, error)
					   : package_fetch(package, error);
}

void package_drop_manifest(struct package *package)
{
	drop_artifact(package, package->kind == PACKAGE_V1 ? &package->manifest : &package->bundle);
	cache_sweep(&package->cache);
}
