#include "launcher/npm/install.h"

#include <fcntl.h>

#include "launcher/cache/cache.h"
#include "launcher/cache/subtree.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/npm/lock.h"
#include "launcher/npm/run.h"
#include "launcher/unpack/archive.h"
#include "launcher/version.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_NAME 214
#define LOCK_FILE CACHE_FILES "/package-lock.json"

static const char *skip_word(const char *text)
{
	const size_t length = strspn(text, TEXT_ALPHANUMERIC "._-");

	return length && *text != '.' ? text + length : NULL;
}

int npm_check_wanted(const char *name, const char *version, struct error *error)
{
	const char *end = skip_word(name + (*name == '@'));

	if (end && *name == '@')
		end = *end == '/' ? skip_word(end + 1) : NULL;
	if (!end || *end || end - name > MAX_NAME || !version_is_exact(version))
		return error_set(error, FAILURE_REFUSED,
				 "the registry's \"%.200s@%.80s\" is no npm package at an exact "
				 "version",
				 name, version);
	return 0;
}

static int write_project(const struct npm_order *order, struct error *error)
{
	auto_json cJSON *project = cJSON_CreateObject();
	cJSON *dependencies = cJSON_AddObjectToObject(project, "dependencies");
	const int r =
		cJSON_AddStringToObject(dependencies, order->name, order->version)
			? document_write(order->folder_fd, CACHE_FILES "/package.json", project)
			: -ENOMEM;

	return r < 0 ? error_wrap(error, r, "cannot write in %s", order->folder) : 0;
}

static int seal_file(int root_fd, const char *path, const struct stat *status, UNUSED void *context)
{
	if (S_ISDIR(status->st_mode))
		return 0;
	return S_ISREG(status->st_mode) ? checked(fchmodat(root_fd, path, UNPACKED_FILE_MODE, 0))
					: FAILURE_REFUSED;
}

/* Holds what npm made to the rules for any other package. */
static int seal(const struct npm_order *order, struct error *error)
{
	struct subtree_size size = { 0 };

	const int r = subtree_visit(order->folder_fd, CACHE_FILES, seal_file, NULL)
			      ?: subtree_measure(order->folder_fd, CACHE_FILES, &size);
	if (r == FAILURE_REFUSED)
		return error_set(error, r, "%s, as installed, has a link or a device", order->name);
	if (r < 0)
		return error_wrap(error, r, "cannot check what npm installed");
	if (size.bytes > order->settings->max_unpacked_bytes ||
	    size.files > order->settings->max_files)
		return error_set(error, FAILURE_REFUSED,
				 "%s, as installed, is past max_unpacked_size or max_files",
				 order->name);
	return 0;
}

/* npm files each download under the SHA-512 that it checked. */
static int check_tarball(const struct npm_order *order, const cJSON *lock, struct error *error)
{
	struct digest digest = { "" };
	char hex[DIGEST_HEX_SIZE];
	char path[PATH_MAX];

	if (!order->file_sha256 || !*order->file_sha256)
		return 0;
	if (lock_find_sha512(lock, order->name, hex)) {
		snprintf(path, sizeof(path),
			 NPM_DOWNLOADS "/_cacache/content-v2/sha512/%.2s/%.2s/%s", hex, hex + 2,
			 hex + 4);

		auto_close const int fd = file_open_beneath(order->folder_fd, path, O_RDONLY);

		digest_of_file(fd, NULL, &digest);
	}
	if (strcasecmp(text_after(digest.text, "sha256:") ?: "", order->file_sha256) != 0)
		return error_set(error, FAILURE_REFUSED,
				 "the tarball of %s does not have the registry's fileSha256",
				 order->name);
	return 0;
}

static int verify(const struct npm_order *order, struct digest *ret_digest, struct error *error)
{
	auto_close const int fd = file_open_beneath(order->folder_fd, LOCK_FILE, O_RDONLY);
	auto_json cJSON *lock = NULL;

	if (fd < 0 || digest_of_file(fd, NULL, ret_digest) < 0 ||
	    document_read(order->folder_fd, LOCK_FILE, &lock, error) < 0)
		return error_set(error, -ECHILD, "npm left no lock file that can be read");
	return lock_check(lock, error) ?: check_tarball(order, lock, error) ?: seal(order, error);
}

int npm_install(const struct npm_order *order, struct digest *ret_digest, struct error *error)
{
	const int r = write_project(order, error)
			      ?: npm_run_install(order, error) ?: verify(order, ret_digest, error);

	folder_remove_all(order->folder_fd, NPM_DOWNLOADS);
	return r;
}

/* As npx chooses: the one that is named like the package, or the only one. */
static const char *bin_of(const cJSON *manifest, const char *name)
{
	const cJSON *bin = json_member(manifest, "bin");
	const char *only = cJSON_GetStringValue(cJSON_IsObject(bin) ? bin->child : bin);
	const cJSON *each;

	cJSON_ArrayForEach(each, bin) {
		if (only && !text_equal(cJSON_GetStringValue(each) ?: "", only))
			only = NULL;
	}
	return json_string(bin, path_name(name)) ?: only;
}

int npm_find_program(int folder_fd, const char *name, const cJSON *manifest,
		     char ret_path[static PATH_MAX], struct error *error)
{
	const char *bin = bin_of(manifest, name);
	struct stat status;

	if (!bin)
		return error_set(error, FAILURE_REFUSED,
				 "the npm package %s has no single \"bin\" to run", name);

	auto_close const int files_fd = file_open_beneath(folder_fd, CACHE_FILES, O_PATH);

	snprintf(ret_path, PATH_MAX, "node_modules/%s/%s", name, text_after(bin, "./") ?: bin);
	if (file_stat_beneath(files_fd, ret_path, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(error, FAILURE_REFUSED,
				 "the \"bin\" of %s is %.200s, which is no file of the package",
				 name, bin);
	return 0;
}
