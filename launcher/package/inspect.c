/* Finding the manifest in an entry, whether that is staged or cached. */
#include <fcntl.h>

#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/npm/install.h"
#include "launcher/package/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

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

int inspect_manifest(struct package *package, struct error *error)
{
	auto_json cJSON *manifest = NULL;

	return read_manifest(package, &package->manifest, MANIFEST_IN_ENTRY, error)
		       ?: parse_manifest(package, &manifest, error)
		       ?: v1_check_manifest(package, manifest, error);
}

static int inspect_mcpb(struct package *package, struct error *error)
{
	auto_json cJSON *manifest = NULL;

	const int r = read_manifest(package, &package->bundle, MANIFEST_IN_ENTRY, error)
			      ?: parse_manifest(package, &manifest, error);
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
	return read_manifest(package, &package->bundle, path, error)
		       ?: parse_manifest(package, &manifest, error)
		       ?: npm_find_program(package->bundle.held.fd, name, manifest, package->program,
					   error);
}

int inspect_bundle(struct package *package, struct error *error)
{
	if (package->kind == PACKAGE_V1)
		return 0;
	return package->kind == PACKAGE_NPM ? inspect_npm(package, error)
					    : inspect_mcpb(package, error);
}
