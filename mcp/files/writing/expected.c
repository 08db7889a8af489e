#include "mcp/files/writing/expected.h"

#include <openssl/sha.h>
#include <strings.h>

#include "shared/base/digest.h"

#define MIN_DIGITS 8
#define MAX_DIGITS (2 * SHA256_DIGEST_LENGTH)
#define CHUNK_BYTES (256 * KIB)

static int check_form(struct call *call, const char *expected)
{
	const size_t digits = strspn(expected, "0123456789abcdefABCDEF");

	if (!expected[digits] && digits >= MIN_DIGITS && digits <= (size_t)MAX_DIGITS)
		return 0;
	return call_fail(call, "VALIDATION_ERROR", "take it from fs_compute_checksum",
			 "\"" EXPECTED_ARGUMENT "\" must be a SHA-256 in hexadecimal, or at least "
			 "its first %d digits",
			 MIN_DIGITS);
}

static int compare(struct call *call, const char *path, const char *actual, const char *expected)
{
	if (strncasecmp(actual, expected, strlen(expected)) == 0)
		return 0;
	return call_fail(call, "CHECKSUM_MISMATCH",
			 "the file has changed: read it again, and redo your change on that",
			 "%.300s: its SHA-256 is now %s", path, actual);
}

int expected_check_bytes(struct call *call, const char *path, const char *bytes, size_t length,
			 const char *expected)
{
	char actual[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	const int r = check_form(call, expected) ?: digest_hex(EVP_sha256(), bytes, length, actual);
	return r ?: compare(call, path, actual, expected);
}

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

static int digest_file(struct call *call, int fd, char ret_hex[static DIGEST_HEX_SIZE])
{
	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *digest = EVP_MD_CTX_new();
	auto_free char *chunk = malloc(CHUNK_BYTES);
	unsigned char bytes[SHA256_DIGEST_LENGTH];

	if (!digest || !chunk || !EVP_DigestInit(digest, EVP_sha256()))
		return -ENOMEM;
	for (ssize_t got; (got = read(fd, chunk, CHUNK_BYTES));) {
		if (got < 0 || call->cancelled)
			return got < 0 ? last_error() : -ECANCELED;
		EVP_DigestUpdate(digest, chunk, (size_t)got);
	}
	EVP_DigestFinal(digest, bytes, NULL);
	hex_encode(bytes, sizeof(bytes), ret_hex);
	return 0;
}

int expected_check_file(struct call *call, const struct held_file *file, const char *expected)
{
	char actual[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	int r = check_form(call, expected);
	if (r == 0)
		r = held_file_exists(file) ? digest_file(call, file->fd, actual) : -ENOENT;
	return r ?: compare(call, file->path, actual, expected);
}

int expected_report(struct call *call, const char *bytes, size_t length, const char *expected)
{
	char checksum[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;
	return digest_hex(EVP_sha256(), bytes, length, checksum)
		       ?: call_add_format(call, "[" EXPECTED_ARGUMENT " is now %s]", checksum);
}
