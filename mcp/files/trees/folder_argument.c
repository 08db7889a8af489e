#include "mcp/files/trees/folder_argument.h"

#include "mcp/workspace.h"
#include "shared/fs/file.h"

int folder_argument(struct call *call, const char *argument, char ret_path[static PATH_MAX])
{
	char given[PATH_MAX];
	struct stat status = { 0 };

	int r = workspace_path(call, argument, given);
	if (r < 0)
		return r;

	r = workspace_resolve(call, given, ret_path)
		    ?: file_stat_beneath(call->root_fd, ret_path, &status);
	if (r == -ENOENT || r == -ENOTDIR)
		return call_fail(call, "DIRECTORY_NOT_FOUND", "check the name with list_directory",
				 "Directory does not exist: %s", given);
	if (r < 0)
		return call_fail_errno(call, r, given);
	if (!S_ISDIR(status.st_mode))
		return call_fail(call, "DIRECTORY_NOT_FOUND",
				 "name a directory; copy_file and get_file_info take a file",
				 "Not a directory: %s", given);
	return 0;
}
