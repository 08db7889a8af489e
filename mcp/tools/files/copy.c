/* The tools copy_file, fs_copy_directory and fs_sync_directory. */
#include <fcntl.h>
#include <inttypes.h>

#include "mcp/tools/call.h"
#include "mcp/tools/confirm.h"
#include "mcp/tools/copy.h"
#include "mcp/tools/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

static int find_source(struct call *call, char ret_path[static PATH_MAX], struct stat *ret_status)
{
	char given[PATH_MAX];

	int r = workspace_path(call, "source", given);
	if (r < 0)
		return r;

	r = workspace_resolve_stat(call, given, ret_path, ret_status);
	if (r == 0 && S_ISDIR(ret_status->st_mode))
		return call_fail(call, "NOT_A_FILE", "copy a directory with fs_copy_directory",
				 "%s: Is a directory", path_or_dot(given));
	if (r == 0)
		r = workspace_require_regular(ret_status);
	return r < 0 ? call_fail_errno(call, r, given) : 0;
}

static int find_new_file(struct call *call, char ret_path[static PATH_MAX])
{
	char given[PATH_MAX];
	struct stat status;

	int r = workspace_file_argument(call, "destination", given);
	if (r < 0)
		return r;
	r = workspace_resolve_parent(call, given, ret_path);
	if (r < 0)
		return r;

	auto_close const int folder_fd = workspace_open_parent(call, ret_path);
	if (folder_fd < 0)
		return folder_fd;
	if (file_stat_beneath(call->root_fd, ret_path, &status) == 0)
		return workspace_fail_creation(call, -EEXIST, given);
	return 0;
}

static int copy_file(struct call *call)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];
	struct stat status = { 0 };

	int r = find_source(call, source, &status);
	if (r < 0)
		return r;
	r = find_new_file(call, destination);
	if (r < 0)
		return r;

	struct file_copy copy = {
		.source = source,
		.destination = destination,
		.type = S_IFREG,
		.keeps_metadata = true,
		.meter = &(struct progress_meter){ .call = call, .total = data_bytes(&status) },
	};
	r = file_copy_run(call, &copy);
	if (r < 0)
		return workspace_fail_creation(call, r, copy.culprit);
	return call_add_format(call, "Successfully copied %s to %s", call_string(call, "source"),
			       call_string(call, "destination"));
}

const struct tool tool_copy_file = {
	.name = "copy_file",
	.description = "Copy one file, keeping its mode and modification time. Never overwrites.",
	.effect = TOOL_CREATES,
	.path_argument = "destination",
	.run = copy_file,
};

static int check_existence(const struct call *call, const char *path)
{
	auto_close const int fd = workspace_open(call, path, O_PATH);

	return MIN(fd, 0);
}

/* Resolves as much of the destination as exists. A dangling link stays, and is in the way later. */
static int find_destination(struct call *call, char ret_path[static PATH_MAX])
{
	char given[PATH_MAX];
	char existing[PATH_MAX];

	int r = workspace_path(call, "destination", given);
	if (r < 0)
		return r;

	strcpy(existing, given);
	while ((r = check_existence(call, existing)) == -ENOENT && *existing)
		path_pop(existing);
	if (r == 0)
		r = workspace_resolve(call, existing, ret_path);
	if (r == 0)
		r = path_push(ret_path, path_below(given, existing));
	return r < 0 ? call_fail_errno(call, r, given) : 0;
}

static int check_size(struct call *call, const struct tree_copy *copy)
{
	const struct config *config = call->config;
	struct denial denial = {
		.code = "BATCH_SIZE_EXCEEDED",
		.rule = "maxBatchSize",
		.remedy =
			"copy its subdirectories one by one, add exclusions, or raise maxBatchSize",
	};

	if (copy->bytes <= config->max_batch_bytes)
		return 0;

	text_copy(denial.source, sizeof(denial.source), config->sources[SETTING_MAX_BATCH_SIZE]);
	snprintf(denial.reason, sizeof(denial.reason),
		 "%" PRId64 " bytes are to be copied, and maxBatchSize is %" PRId64, copy->bytes,
		 config->max_batch_bytes);
	return call_deny(call, &denial, copy->source);
}

static bool add_counts(cJSON *object, const struct tree_copy *copy)
{
	return cJSON_AddNumberToObject(object, "filesCopied", (double)copy->files_copied) &&
	       (!copy->only_newer ||
		cJSON_AddNumberToObject(object, "filesSkipped", (double)copy->current_count)) &&
	       cJSON_AddNumberToObject(object, "bytesTransferred", (double)copy->bytes_copied);
}

static int reply(struct call *call, const struct tree_copy *copy, int64_t duration_ms)
{
	auto_json cJSON *result = cJSON_CreateObject();

	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "source", copy->source) ||
	    !workspace_add_path(call, result, "destination", copy->destination) ||
	    !add_counts(result, copy) ||
	    !cJSON_AddNumberToObject(result, "duration", (double)duration_ms) ||
	    !skips_to_json(&copy->skips, call, result))
		return -ENOMEM;
	return call_add_json(call, result);
}

static int transfer(struct call *call, bool only_newer, bool keeps_metadata)
{
	const int64_t start_ns = clock_monotonic_ns();
	char source[PATH_MAX];
	char destination[PATH_MAX];
	auto_globs struct globs exclusions = { 0 };
	auto_tree_copy struct tree_copy copy = {
		.source = source,
		.destination = destination,
		.exclusions = &exclusions,
		.keeps_metadata = keeps_metadata,
		.only_newer = only_newer,
	};

	int r = workspace_folder_argument(call, "source", source);
	if (r < 0)
		return r;
	r = find_destination(call, destination);
	if (r < 0)
		return r;
	r = globs_add_argument(&exclusions, call, "exclusions",
			       GLOBS_NAMES_ANYWHERE | GLOBS_EXCLUDING);
	if (r < 0)
		return r;
	r = tree_copy_plan(call, &copy);
	if (r < 0)
		return r;
	r = check_size(call, &copy);
	if (r < 0)
		return r;
	r = confirm(call, &copy.losses);
	if (r < 0)
		return r;

	struct progress_meter meter = { .call = call,
					.total = copy.bytes + (int64_t)copy.item_count };
	r = tree_copy_run(call, &copy, &meter);
	if (r < 0) {
		add_counts(call_details(call), &copy);
		return r;
	}
	return reply(call, &copy, (clock_monotonic_ns() - start_ns) / NS_PER_MS);
}

static int copy_directory(struct call *call)
{
	return transfer(call, false, call_flag(call, "preserveMetadata"));
}

/* With the times kept, a second sync finds nothing newer, even from the future. */
static int sync_directory(struct call *call)
{
	return transfer(call, true, true);
}

const struct tool tool_fs_copy_directory = {
	.name = "fs_copy_directory",
	.description = "Copy a directory's contents into destination, creating it and overwriting "
		       "files. Keeps symlinks; lists what it cannot copy. exclusions are "
		       "gitignore-style.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "destination",
	.run = copy_directory,
};

const struct tool tool_fs_sync_directory = {
	.name = "fs_sync_directory",
	.description = "As fs_copy_directory, but copies only newer or missing files, with their "
		       "modes and times. Never deletes.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "destination",
	.run = sync_directory,
};
