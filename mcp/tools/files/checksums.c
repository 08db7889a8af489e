/* The tools fs_compute_checksum and fs_verify_checksum. */
#include <ctype.h>
#include <fcntl.h>

#include "mcp/tools/call.h"
#include "mcp/tools/checksum.h"
#include "mcp/tools/workspace.h"
#include "shared/text/text.h"

#define MAX_PATHS_BYTES (512 * KIB) /* which bounds the result */

struct checksum_row {
	const char *given;
	cJSON *result;
};

struct checksum_list {
	struct checksum_row *rows;
	size_t count;
	atomic_uint failed_count;
	struct progress_meter meter;
};

static void checksum_list_release(struct checksum_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		cJSON_Delete(list->rows[i].result);
	free(list->rows);
}

/* For progress alone, so trouble is left for the reading to report. */
static off_t size_of(struct call *call, const char *given)
{
	char path[PATH_MAX];
	struct stat status;

	if (workspace_parse_path(call->config->workspace_root, given, path) != PATH_INSIDE)
		return 0;

	const int r = workspace_stat(call, path, &status);
	if (r < 0)
		call_explain(call, r);
	return r == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static int checksum_list_init(struct checksum_list *list, struct call *call, const cJSON *paths)
{
	const cJSON *item;
	size_t bytes = 0;

	list->rows = calloc((size_t)cJSON_GetArraySize(paths), sizeof(*list->rows));
	if (!list->rows)
		return -ENOMEM;

	cJSON_ArrayForEach(item, paths) {
		bytes += strlen(item->valuestring);
		if (bytes > MAX_PATHS_BYTES)
			return call_fail(call, "VALIDATION_ERROR", "split them over several calls",
					 "the paths are longer than %zu bytes together",
					 MAX_PATHS_BYTES);

		const off_t size = size_of(call, item->valuestring);
		list->meter.total += MIN(size, INT64_MAX - list->meter.total);
		list->rows[list->count++].given = item->valuestring;
	}
	return 0;
}

/* A file's failure is its row's, and not the call's. */
static int add_failure(struct call *call, cJSON *row)
{
	auto_json cJSON *failure = failure_to_json(&call->failure, NULL);
	auto_json cJSON *error = cJSON_DetachItemFromObject(failure, "error");

	call->failure = (struct denial){ 0 };
	cJSON_DeleteItemFromObject(error, "details");
	return cJSON_AddItemToObject(row, "error", error) && take_ptr(&error) ? 0 : -ENOMEM;
}

static int fill_row(struct call *call, size_t index, void *context)
{
	struct checksum_list *list = context;
	cJSON *row = list->rows[index].result = cJSON_CreateObject();
	char path[PATH_MAX];
	char checksum[DIGEST_HEX_SIZE];

	int r = workspace_path_of(call, list->rows[index].given, path);
	if (!(r < 0 ? json_add_escaped(row, "path", path)
		    : workspace_add_path(call, row, "path", path)))
		return -ENOMEM;

	if (r == 0)
		r = checksum_file(call, path, call_string(call, "algorithm"), &list->meter,
				  checksum);
	if (r == 0)
		return cJSON_AddStringToObject(row, "checksum", checksum) ? 0 : -ENOMEM;
	if (r == -ECANCELED || !*call->failure.code)
		return r;

	list->failed_count++;
	return add_failure(call, row);
}

static int compute_many(struct call *call, const cJSON *paths, cJSON *result)
{
	scoped(checksum_list_release) struct checksum_list list = { .meter.call = call };

	int r = checksum_list_init(&list, call, paths);
	if (r < 0)
		return r;
	r = parallel_for(call, list.count, fill_row, &list);
	if (r < 0)
		return r;

	cJSON *rows = cJSON_AddArrayToObject(result, "results");
	for (size_t i = 0; rows && i < list.count; i++)
		cJSON_AddItemToArray(rows, take_ptr(&list.rows[i].result));
	return rows && cJSON_AddNumberToObject(result, "failedCount", list.failed_count) ? 0
											 : -ENOMEM;
}

static int compute_one(struct call *call, cJSON *result)
{
	char path[PATH_MAX];
	char checksum[DIGEST_HEX_SIZE];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	r = checksum_file(call, path, call_string(call, "algorithm"), NULL, checksum);
	if (r < 0)
		return r;
	if (!workspace_add_path(call, result, "path", path) ||
	    !cJSON_AddStringToObject(result, "checksum", checksum))
		return -ENOMEM;
	return 0;
}

static int compute_checksum(struct call *call)
{
	const cJSON *paths = json_member(call->arguments, "paths");
	auto_json cJSON *result = cJSON_CreateObject();

	if (!paths == !call_string(call, "path"))
		return call_fail(call, "VALIDATION_ERROR",
				 "give path for one file, or paths for several",
				 "exactly one of path and paths is required");
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !cJSON_AddStringToObject(result, "algorithm", call_string(call, "algorithm")))
		return -ENOMEM;

	const int r = paths ? compute_many(call, paths, result) : compute_one(call, result);
	if (r < 0)
		return r;
	return call_add_json(call, result);
}

const struct tool tool_fs_compute_checksum = {
	.name = "fs_compute_checksum",
	.description = "Compute the hex checksum of the file at path, or of each of paths.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = compute_checksum,
};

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

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	r = read_expected(call, expected);
	if (r < 0)
		return r;

	const char *algorithm = call_string(call, "algorithm") ?: algorithm_by_length(expected);
	r = checksum_file(call, path, algorithm, NULL, actual);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "path", path) ||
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
