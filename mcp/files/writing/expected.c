#include "mcp/files/writing/expected.h"

#include <openssl/sha.h>
#include <strings.h>

#include "mcp/files/checksums/checksum.h"
#include "shared/text/text.h"

#define MIN_DIGITS 8
#define MAX_DIGITS (2 * SHA256_DIGEST_LENGTH)

static int check_form(struct call *call, const char *expected)
{
	const size_t digits = strspn(expected, TEXT_HEX);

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

	sha256_hex(bytes, length, actual);
	return check_form(call, expected) ?: compare(call, path, actual, expected);
}

int expected_check_file(struct call *call, const char *path, const char *expected)
{
	char actual[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	const int r =
		check_form(call, expected) ?: checksum_file(call, path, "sha256", NULL, actual);
	return r ?: compare(call, path, actual, expected);
}

int expected_report(struct call *call, const char *bytes, size_t length, const char *expected)
{
	char checksum[DIGEST_HEX_SIZE];

	if (!expected)
		return 0;

	sha256_hex(bytes, length, checksum);
	return call_add_format(call, "[" EXPECTED_ARGUMENT " is now %s]", checksum);
}
