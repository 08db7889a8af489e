#include <ctype.h>

#include "mcp/files/checksums/checksum.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"
#include "shared/text/text.h"

#define MAX_GIVEN_BYTES 512

/* Checksums are copied from pages and tools that group their digits, or use capitals. */
static int read_expected(struct call *call, char ret_expected[static MAX_GIVEN_BYTES + 1])
{
	size_t length = 0;

	for (const char *at = call_string(call, "checksum"); *at; at++) {
		if (isspace((unsigned char)*at))
			continue;
		if (length == MAX_GIVEN_BYTES)
			return call_fail(call, "VALIDATION_ERROR",
					 "give only its hexadecimal digits",
					 "the checksum is longer than any algorithm's");
		ret_expected[length++] = (char)tolower((unsigned char)*at);
	}
	ret_expected[length] = '\0';
	return 0;
}

static const char *algorithm_by_length(const char *checksum)
{
	switch (strlen(checksum)) {
	case 32:
		return "md5";
	case 40:
		return "sha1";
	case 128:
		return "sha512";
	default:
		return "sha256";
	}
}

/* A checksum that no file could have says nothing about this one. */
static bool add_note(cJSON *result, const char *algorithm, const char *expected, size_t digits)
{
	char note[128];

	if (strlen(expected) == digits && strspn(expected, TEXT_LOWER_HEX) == digits)
		return true;

	snprintf(note, sizeof(note), "No file can match: a %s checksum is %zu hexadecimal digits.",
		 algorithm, digits);
	return cJSON_AddStringToObject(result, "note", note);
}

static int verify_checksum(struct call *call)
{
	char path[PATH_MAX];
	char expected[MAX_GIVEN_BYTES + 1] = "";
	char actual[DIGEST_HEX_SIZE];

	int r = workspace_path(call, "path", path) ?: read_expected(call, expected);
	if (r < 0)
		return r;

	const char *algorithm = call_string(call, "algorithm") ?: algorithm_by_length(expected);
	r = checksum_file(call, path, algorithm, NULL, actual);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !cJSON_AddStringToObject(result, "path", workspace_show(call, path).text) ||
	    !cJSON_AddStringToObject(result, "algorithm", algorithm) ||
	    !json_add_escaped(result, "expected", expected) ||
	    !cJSON_AddStringToObject(result, "actual", actual) ||
	    !cJSON_AddBoolToObject(result, "match", text_equal(expected, actual)) ||
	    !add_note(result, algorithm, expected, strlen(actual)))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_verify_checksum = {
	.name = "fs_verify_checksum",
	.description =
		"Tell whether a file has this hex checksum. Its length implies the algorithm.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = verify_checksum,
};
