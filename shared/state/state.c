#include "shared/state/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "shared/config/load.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/text/digest.h"
#include "shared/text/text.h"

#define LABEL_LENGTH 32
#define HASH_LENGTH 16

int state_locate(const struct config *config, char ret_folder[static PATH_MAX], struct error *error)
{
	const char *workspace = config->workspace_root;
	char hash[DIGEST_HEX_SIZE];
	char name[LABEL_LENGTH + HASH_LENGTH + 2];

	sha256_hex(workspace, strlen(workspace), hash);

	/* The hash tells workspaces apart; the label is for people. */
	snprintf(name, sizeof(name), "%.*s-%.*s", LABEL_LENGTH, path_name(workspace), HASH_LENGTH,
		 hash);
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '-')
			*at = '_';

	const int r = path_join(ret_folder, config->state_dir, name);
	return r < 0 ? error_wrap(error, r, "state directory %s", config->state_dir) : 0;
}

int state_make_private(const char *folder, const char *child, struct error *error)
{
	char path[PATH_MAX];
	struct stat status = { 0 };

	int r = path_join(path, folder, child);
	if (r == 0)
		r = folder_make_all(AT_FDCWD, path, 0700);
	if (r >= 0)
		r = checked(lstat(folder, &status));
	if (r < 0)
		return error_set(
			error, r,
			"cannot make the state folder %s: %s; choose another with --state-dir",
			folder, strerror(-r));
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return error_set(
			error, -EPERM,
			"the state folder %s is not your own; choose another with --state-dir",
			folder);
	if ((status.st_mode & 0077) && chmod(folder, 0700) < 0)
		return error_wrap(error, last_error(), "cannot make %s private", folder);
	return 0;
}

int state_create(const struct config *config, char ret_folder[static PATH_MAX], struct error *error)
{
	const int r = state_locate(config, ret_folder, error);
	if (r != 0)
		return r;
	return state_make_private(ret_folder, STATE_VIEWS, error);
}

void state_of_socket(const char *control_socket, char ret_folder[static PATH_MAX])
{
	text_copy(ret_folder, PATH_MAX, control_socket);
	path_pop(ret_folder);
	path_pop(ret_folder);
}

int state_find(const struct config *config, char ret_folder[static PATH_MAX], struct error *error)
{
	struct view_mount view;

	if (mounts_find_view(config->workspace_root, &view) <= 0)
		return state_locate(config, ret_folder, error);

	if (view_is_jailed(&view))
		return error_set(error, -EPERM,
				 "this command is not available in a jail; run it outside");

	state_of_socket(view.control_socket, ret_folder);
	return 0;
}

static bool has_had_a_run(const char *folder)
{
	char path[PATH_MAX];

	return path_join(path, folder, STATE_LAST_RUN) == 0 && access(path, F_OK) == 0;
}

int state_find_nearest(struct config *config, char ret_folder[static PATH_MAX], struct error *error)
{
	struct config above = *config;
	char workspace[PATH_MAX];
	char folder[PATH_MAX];

	const int r = state_find(config, ret_folder, error);
	if (r < 0 || has_had_a_run(ret_folder) ||
	    !text_equal(config->sources[SETTING_WORKSPACE_ROOT], CONFIG_SOURCE_DEFAULT))
		return r;

	above.workspace_root = strcpy(workspace, config->workspace_root);
	while (!text_equal(workspace, "/")) {
		path_pop(workspace);
		if (state_find(&above, folder, error) == 0 && has_had_a_run(folder)) {
			strcpy(ret_folder, folder);
			config->workspace_root[strlen(workspace)] = '\0';
			return tighten_from_workspace(config, error);
		}
	}
	return 0;
}
