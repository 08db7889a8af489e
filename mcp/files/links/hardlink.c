#include <fcntl.h>

#include "mcp/files/toolset.h"
#include "mcp/files/writing/paths.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

static int make_link(struct call *call, const char *source, const char *destination)
{
	char link[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open(call, source, O_PATH);
	int r = fd < 0 ? fd : checked(fstat(fd, &status));
	if (r == 0)
		r = workspace_require_regular(&status);
	if (r < 0)
		return call_fail_errno(call, r, source);

	auto_close const int folder_fd =
		paths_resolve_parent(call, destination, link) ?: paths_open_parent(call, link);
	if (folder_fd < 0)
		return folder_fd;

	r = checked(linkat(AT_FDCWD, file_path_of(fd).text, folder_fd, path_or_dot(path_name(link)),
			   AT_SYMLINK_FOLLOW));
	return r < 0 ? paths_fail_between(call, r, source, destination) : 0;
}

static int create_hardlink(struct call *call)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];

	int r = workspace_path(call, "source", source)
			?: paths_file_argument(call, "destination", destination);
	if (r == 0)
		r = make_link(call, source, destination);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully linked %s to %s",
			       call_string(call, "destination"), call_string(call, "source"));
}

const struct tool tool_fs_create_hardlink = {
	.name = "fs_create_hardlink",
	.description = "Give a file a second name.",
	.effect = TOOL_CREATES,
	.path_argument = "destination",
	.run = create_hardlink,
};
