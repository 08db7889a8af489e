#include "mcp/copy/data.h"
#include "mcp/copy/file.h"
#include "mcp/files/toolset.h"
#include "mcp/files/writing/paths.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

static int find_source(struct call *call, char ret_path[static PATH_MAX], struct stat *ret_status)
{
	char given[PATH_MAX];

	int r = workspace_path(call, "source", given);
	if (r < 0)
		return r;

	r = workspace_resolve(call, given, ret_path)
		    ?: file_stat_beneath(call->root_fd, ret_path, ret_status);
	if (r == 0 && S_ISDIR(ret_status->st_mode))
		return call_fail(call, "NOT_A_FILE", "copy a directory with fs_copy_directory",
				 "%s: Is a directory", path_or_dot(given));
	r = r ?: workspace_require_regular(ret_status);
	return r < 0 ? call_fail_errno(call, r, given) : 0;
}

static int find_destination(struct call *call, char ret_path[static PATH_MAX])
{
	char given[PATH_MAX];
	struct stat status;

	const int r = paths_file_argument(call, "destination", given)
			      ?: paths_resolve_parent(call, given, ret_path);
	if (r < 0)
		return r;

	auto_close const int folder_fd = paths_open_parent(call, ret_path);
	if (folder_fd < 0)
		return folder_fd;
	if (file_stat_beneath(call->root_fd, ret_path, &status) == 0)
		return paths_fail_creation(call, -EEXIST, given);
	return 0;
}

static int copy_file(struct call *call)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];
	struct stat status = { 0 };

	int r = find_source(call, source, &status) ?: find_destination(call, destination);
	if (r < 0)
		return r;

	struct file_copy copy = {
		.source = source,
		.destination = destination,
		.type = S_IFREG,
		.keeps_metadata = true,
		.meter = &(struct meter){ .call = call, .total = data_bytes(&status) },
	};
	r = file_copy_run(call, &copy);
	if (r < 0)
		return paths_fail_creation(call, r, copy.culprit);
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
