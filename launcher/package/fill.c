/*
 * Filling a staged entry. Bytes are verified before anything reads them as an archive, and where
 * nobody else can change them: so a bundle on disk is copied first.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>

#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/npm/install.h"
#include "launcher/package/internal.h"
#include "launcher/unpack/archive.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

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
static int acquire(const struct package *package, struct artifact *artifact, const char *name,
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
	const struct unpacking unpacking = {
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

	auto_close const int fd = acquire(package, &package->bundle, ARCHIVE,
					  package->request.settings->max_bundle_bytes, error);

	unlinkat(package->bundle.held.fd, ARCHIVE, 0);
	if (fd == -EFBIG)
		return package_check_size(package, INT64_MAX, error);
	return fd < 0 ? fd : unpack(package, fd, error);
}

static int fill_from_npm(struct package *package, struct error *error)
{
	char folder[PATH_MAX];
	const struct npm_order order = {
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
	return npm_install(&order, &package->bundle.digest, error);
}

int fill_bundle(struct package *package, struct error *error)
{
	return package->kind == PACKAGE_NPM ? fill_from_npm(package, error)
					    : fill_from_archive(package, error);
}

int fill_manifest(struct package *package, struct error *error)
{
	auto_close const int fd =
		acquire(package, &package->manifest, MANIFEST_IN_ENTRY, DOCUMENT_MAX_BYTES, error);

	if (fd == -EFBIG)
		return error_set(error, FAILURE_REFUSED, "the manifest of %s is over 10 MiB",
				 package->name);
	return MIN(fd, 0);
}
