#include "mcp/files/toolset.h"
#include "mcp/workspace.h"
#include "shared/base/digest.h"
#include "shared/base/path.h"

#define CHUNK_BYTES (256 * KIB)

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

static int digest_file(struct call *call, int fd, off_t size, EVP_MD_CTX *digest)
{
	auto_free char *chunk = malloc(CHUNK_BYTES);
	if (!chunk)
		return -ENOMEM;

	for (off_t done = 0;;) {
		const ssize_t got = read(fd, chunk, CHUNK_BYTES);
		if (got <= 0)
			return checked((int)got);
		if (!EVP_DigestUpdate(digest, chunk, (size_t)got))
			return -EIO;

		done += got;
		const int r = call_progress(call, done, size);
		if (r < 0)
			return r;
	}
}

static int checksum_file(struct call *call, const char *path, const char *algorithm,
			 char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned length;
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *digest = EVP_MD_CTX_new();
	if (!digest)
		return -ENOMEM;
	if (!EVP_DigestInit(digest, EVP_get_digestbyname(algorithm)))
		return call_fail(call, "VALIDATION_ERROR", "choose another algorithm",
				 "this system's OpenSSL does not offer %s", algorithm);

	const int r = digest_file(call, fd, status.st_size, digest);
	if (r < 0)
		return call_fail_errno(call, r, path);
	if (!EVP_DigestFinal(digest, bytes, &length))
		return -EIO;

	hex_encode(bytes, length, ret_hex);
	return 0;
}

static int compute_checksum(struct call *call)
{
	const char *algorithm = call_string(call, "algorithm");
	char path[PATH_MAX];
	char absolute[PATH_MAX];
	char checksum[DIGEST_HEX_SIZE];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	r = path_join(absolute, call->config->workspace_root, path);
	if (r < 0)
		return call_fail_errno(call, r, path);

	r = checksum_file(call, path, algorithm, checksum);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !json_add_escaped(result, "path", absolute) ||
	    !cJSON_AddStringToObject(result, "algorithm", algorithm) ||
	    !cJSON_AddStringToObject(result, "checksum", checksum))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_compute_checksum = {
	.name = "fs_compute_checksum",
	.description = "Compute a file's checksum, in hexadecimal.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = compute_checksum,
};
