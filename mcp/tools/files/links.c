/* The tools fs_create_hardlink and fs_create_symlink. */
#include <fcntl.h>

#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int make_hardlink(struct call *call, const char *source, const char *destination)
{
	char link[PATH_MAX];
	struct stat status;

	auto_close const int fd = workspace_open(call, source, O_PATH);
	int r = fd < 0 ? fd : workspace_stat_regular(fd, &status);
	if (r < 0)
		return call_fail_errno(call, r, source);

	r = workspace_resolve_parent(call, destination, link);
	if (r < 0)
		return r;

	auto_close const int folder_fd = workspace_open_parent(call, link);
	if (folder_fd < 0)
		return folder_fd;

	r = checked(linkat(AT_FDCWD, file_path_of(fd).text, folder_fd, path_or_dot(path_name(link)),
			   AT_SYMLINK_FOLLOW));
	return r < 0 ? workspace_fail_between(call, r, source, destination) : 0;
}

static int create_hardlink(struct call *call)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];

	int r = workspace_path(call, "source", source);
	if (r == 0)
		r = workspace_file_argument(call, "destination", destination);
	if (r == 0)
		r = make_hardlink(call, source, destination);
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

/* As the kernel takes "..": out of where a link leads, not back to where the link is. */
static int climb(const struct call *call, char absolute[static PATH_MAX])
{
	const char *root = call->config->workspace_root;
	const char *inside = path_below(absolute, root);
	char path[PATH_MAX];
	int r = 0;

	if (inside) {
		text_copy(path, sizeof(path), inside);
		r = workspace_resolve_existing(call, path, path);
		if (r == 0)
			r = path_join(absolute, root, path);
	}
	path_pop(absolute);
	return r;
}

/* Where TEXT leads from FOLDER, or -EXDEV if that is outside. TEXT is cut up. */
static int follow(const struct call *call, const char *folder, char *text,
		  char ret_path[static PATH_MAX])
{
	const char *root = call->config->workspace_root;
	char absolute[PATH_MAX] = "/";

	int r = *text == '/' ? 0 : path_join(absolute, root, folder);
	for (const char *name; r >= 0 && (name = strsep(&text, "/"));) {
		if (text_equal(name, ".."))
			r = climb(call, absolute);
		else if (!text_equal(name, "."))
			r = path_push(absolute, name);
	}

	const char *inside = path_below(absolute, root);
	if (r < 0 || !inside)
		return r < 0 ? r : -EXDEV;
	text_copy(ret_path, PATH_MAX, inside);
	return 0;
}

static int find_target(struct call *call, const char *folder, char ret_path[static PATH_MAX])
{
	const char *given = call_string(call, "targetPath");
	struct denial denial;

	if (!*given || json_has_nul(given))
		return call_fail(call, "VALIDATION_ERROR", "name what the link is to point to",
				 "\"targetPath\" is empty or holds a NUL character");
	if (path_below(given, "~"))
		return workspace_path(call, "targetPath", ret_path);

	auto_free char *bytes = strdup(given);
	auto_free char *text = bytes ? strdup(text_unescape(bytes)) : NULL;
	int r = text ? follow(call, folder, text, ret_path) : -ENOMEM;
	if (r == 0)
		r = control_check(call->control, ret_path, false, &denial);
	if (r > 0)
		return call_deny(call, &denial, ret_path);
	return r < 0 ? call_fail_errno(call, r, bytes) : 0;
}

/* The way from FOLDER, which has no link in it, to TARGET. */
static int make_relative_path(const char *folder, const char *target,
			      char ret_text[static PATH_MAX])
{
	char common[PATH_MAX];

	*ret_text = '\0';
	for (text_copy(common, sizeof(common), folder); !path_below(target, common);
	     path_pop(common))
		if (path_push(ret_text, "..") < 0)
			return -ENAMETOOLONG;
	return MIN(path_push(ret_text, path_below(target, common)), 0);
}

static int make_symlink(struct call *call, const char *folder, const char *link, const char *target)
{
	char text[PATH_MAX];

	int r = make_relative_path(folder, target, text);
	if (r < 0)
		return r;
	r = workspace_make_folders(call, folder);
	if (r < 0)
		return r;

	auto_close const int folder_fd = workspace_open_parent(call, link);
	if (folder_fd < 0)
		return folder_fd;

	r = checked(symlinkat(path_or_dot(text), folder_fd, path_name(link)));
	return r < 0 ? workspace_fail_creation(call, r, link) : 0;
}

static int create_symlink(struct call *call)
{
	char link[PATH_MAX];
	char folder[PATH_MAX];
	char real_link[PATH_MAX];
	char target[PATH_MAX];

	int r = workspace_path(call, "linkPath", link);
	if (r < 0)
		return r;
	if (!*link)
		return workspace_fail_creation(call, -EEXIST, link);

	path_pop(strcpy(folder, link));
	r = workspace_resolve_existing(call, folder, folder);
	if (r == 0)
		r = path_join(real_link, folder, path_name(link));
	if (r < 0)
		return call_fail_errno(call, r, link);

	r = find_target(call, folder, target);
	if (r < 0)
		return r;
	r = make_symlink(call, folder, real_link, target);
	if (r < 0)
		return r;

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "linkPath", link) ||
	    !workspace_add_path(call, result, "targetPath", target) ||
	    !cJSON_AddStringToObject(result, "message", "Symbolic link created successfully"))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_create_symlink = {
	.name = "fs_create_symlink",
	.description = "Create a relative symbolic link. targetPath is absolute or relative to the "
		       "link's directory.",
	.effect = TOOL_CREATES,
	.path_argument = "linkPath",
	.run = create_symlink,
};
