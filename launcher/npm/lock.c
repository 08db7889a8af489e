#include "launcher/npm/lock.h"

#include <limits.h>

#include "launcher/failure.h"
#include "shared/text/text.h"

#define SHA512_BYTES 64
#define SHA512_BASE64_LENGTH 88

/* A range, a tag, or an alias for another package of the registry; no URL, path or repository. */
static bool is_from_registry(const char *wanted)
{
	return text_after(wanted, "npm:") ||
	       (!strpbrk(wanted, ":/\\") && *wanted != '.' && !text_ends_with(wanted, ".tgz") &&
		!text_ends_with(wanted, ".tar") && !text_ends_with(wanted, ".tar.gz"));
}

static int check_dependencies(const cJSON *package, struct error *error)
{
	static const char *const lists[] = { "dependencies", "optionalDependencies",
					     "peerDependencies" };
	const cJSON *wanted;

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		cJSON_ArrayForEach(wanted, json_member(package, lists[i])) {
			if (!is_from_registry(cJSON_GetStringValue(wanted) ?: ""))
				return error_set(error, FAILURE_REFUSED,
						 "%.200s takes %.200s from git, a file or a URL, "
						 "which no registry vouches for",
						 package->string, wanted->string ?: "a package");
		}
	}
	return 0;
}

static int check_package(const cJSON *package, struct error *error)
{
	const char *source = json_string(package, "resolved") ?: "https:";

	/* The project is ours, and a bundled package came within one that has a digest. */
	if (!package->string || !*package->string || cJSON_IsTrue(json_member(package, "inBundle")))
		return 0;
	if (!json_string(package, "integrity") ||
	    !(text_after(source, "https:") || text_after(source, "http:")))
		return error_set(error, FAILURE_REFUSED,
				 "%.200s did not come from a registry with a digest",
				 package->string);
	return check_dependencies(package, error);
}

int lock_check(const cJSON *lock, struct error *error)
{
	const cJSON *packages = json_member(lock, "packages");
	const cJSON *package;

	if (!cJSON_IsObject(packages))
		return error_set(error, -ENOPKG, "this npm is too old; install version 7 or later");

	cJSON_ArrayForEach(package, packages) {
		const int r = check_package(package, error);
		if (r < 0)
			return r;
	}
	return 0;
}

bool lock_find_sha512(const cJSON *lock, const char *name, char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char sum[SHA512_BASE64_LENGTH];
	char key[PATH_MAX];

	snprintf(key, sizeof(key), "node_modules/%s", name);

	const cJSON *package = json_member(json_member(lock, "packages"), key);
	const char *base64 = text_after(json_string(package, "integrity") ?: "", "sha512-") ?: "";

	if (strlen(base64) < SHA512_BASE64_LENGTH ||
	    EVP_DecodeBlock(sum, (const unsigned char *)base64, SHA512_BASE64_LENGTH) <
		    SHA512_BYTES)
		return false;
	hex_encode(sum, SHA512_BYTES, ret_hex);
	return true;
}
