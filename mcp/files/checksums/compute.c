#include <fcntl.h>

#include "mcp/failure.h"
#include "mcp/files/checksums/checksum.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

#define MAX_PATHS_BYTES (512 * KIB) /* which bounds the result */

struct row {
	const char *given;
	cJSON *result;
};

struct many {
	struct row *rows;
	size_t count;
	atomic_uint failed_count;
	struct meter meter;
};

static void many_release(struct many *many)
{
	for (size_t i = 0; i < many->count; i++)
		cJSON_Delete(many->rows[i].result);
	free(many->rows);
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

static int many_start(struct many *many, struct call *call, const cJSON *paths)
{
	const cJSON *item;
	size_t bytes = 0;

	many->rows = calloc((size_t)cJSON_GetArraySize(paths), sizeof(*many->rows));
	if (!many->rows)
		return -ENOMEM;

	cJSON_ArrayForEach(item, paths) {
		bytes += strlen(item->valuestring);
		if (bytes > MAX_PATHS_BYTES)
			return call_fail(call, "VALIDATION_ERROR", "split them over several calls",
					 "the paths are longer than %zu bytes together",
					 MAX_PATHS_BYTES);

		const off_t size = size_of(call, item->valuestring);
		many->meter.total += MIN(size, INT64_MAX - many->meter.total);
		many->rows[many->count++].given = item->valuestring;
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
	struct many *many = context;
	cJSON *row = many->rows[index].result = cJSON_CreateObject();
	char path[PATH_MAX];
	char checksum[DIGEST_HEX_SIZE];

	int r = workspace_path_of(call, many->rows[index].given, path);
	if (!(r < 0 ? json_add_escaped(row, "path", path)
		    : cJSON_AddStringToObject(row, "path", workspace_show(call, path).text) !=
			      NULL))
		return -ENOMEM;

	r = r ?: checksum_file(call, path, call_string(call, "algorithm"), &many->meter, checksum);
	if (r == 0)
		return cJSON_AddStringToObject(row, "checksum", checksum) ? 0 : -ENOMEM;
	if (r == -ECANCELED || !*call->failure.code)
		return r;

	many->failed_count++;
	return add_failure(call, row);
}

static int compute_many(struct call *call, const cJSON *paths, cJSON *result)
{
	scoped(many_release) struct many many = { .meter.call = call };

	const int r = many_start(&many, call, paths) ?: crew_run(call, many.count, fill_row, &many);
	if (r < 0)
		return r;

	cJSON *rows = cJSON_AddArrayToObject(result, "results");
	for (size_t i = 0; rows && i < many.count; i++)
		cJSON_AddItemToArray(rows, take_ptr(&many.rows[i].result));
	return rows && cJSON_AddNumberToObject(result, "failedCount", many.failed_count) ? 0
											 : -ENOMEM;
}

static int compute_one(struct call *call, cJSON *result)
{
	char path[PATH_MAX];
	char checksum[DIGEST_HEX_SIZE];

	const int r = workspace_path(call, "path", path)
			      ?: checksum_file(call, path, call_string(call, "algorithm"), NULL,
					       checksum);
	if (r < 0)
		return r;
	if (!cJSON_AddStringToObject(result, "path", workspace_show(call, path).text) ||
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
	return r ?: call_add_json(call, result);
}

const struct tool tool_fs_compute_checksum = {
	.name = "fs_compute_checksum",
	.description = "Compute the hex checksum of the file at path, or of each of paths.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = compute_checksum,
};
