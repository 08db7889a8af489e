#include "run/workspace_view.h"

#include <fcntl.h>

#include "control/client.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int workspace_view_join(struct workspace_view *view, struct config *config, enum join_scope scope,
			struct error *error)
{
	struct view_mount mount;

	view->config = config;
	if (mounts_find_view(config->workspace_root, &mount) <= 0)
		return 0;

	view->is_jailed = view_is_jailed(&mount);
	view->is_joined = view->is_jailed || scope == JOIN_ANY_VIEW;
	if (!view->is_joined)
		return 0;

	text_copy(view->control_socket, PATH_MAX, mount.control_socket);
	text_copy(view->folder, PATH_MAX, path_below(config->workspace_root, mount.mountpoint));
	if (!view->is_jailed)
		return 0;

	auto_close const int control = control_connect(view->control_socket, error);
	if (control < 0)
		return control;
	return control_adopt_settings(control, config, error);
}

int workspace_view_spawn(struct workspace_view *view, const char *command, struct error *error)
{
	const struct view_plan plan = {
		.config = view->config,
		.command = command,
		.kind = view->runs_programs ? VIEW_STAGED : VIEW_PRIVATE,
	};

	const int r = view_spawn(&plan, &view->own, error);
	view->is_spawned = r == 0;
	return r;
}

static int open_joined(struct workspace_view *view, struct error *error)
{
	const char *workspace = view->config->workspace_root;

	view->root_fd = checked(open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (view->root_fd < 0)
		return error_wrap(error, view->root_fd, "cannot open %s", workspace);
	if (view->runs_programs)
		view_namespace_open(workspace, workspace, &view->view_namespace);
	return 0;
}

/* A detached mount cannot be bound, so the namespace gets its copy first. Returns the root. */
static int detach_into_namespace(struct workspace_view *view, const char *mountpoint,
				 struct error *error)
{
	auto_close int root_fd = checked(open(mountpoint, O_PATH | O_CLOEXEC));
	if (root_fd < 0)
		return error_wrap(error, root_fd, "cannot open the private view");

	view_namespace_open(mountpoint, view->config->workspace_root, &view->view_namespace);

	const int r = mountpoint_detach(mountpoint, true, error);
	if (r < 0) {
		close_scoped(&view->view_namespace.fd);
		view->view_namespace.fd = -EBADF;
		return r;
	}
	return take_fd(&root_fd);
}

static int open_private(struct workspace_view *view, struct error *error)
{
	struct view_access access;

	const int r = view_open(&view->own, &access, error);
	if (r < 0)
		return r;

	if (view->runs_programs) {
		access.root_fd = detach_into_namespace(view, access.mountpoint, error);
		if (access.root_fd < 0)
			return access.root_fd;
	}
	text_copy(view->control_socket, PATH_MAX, access.control_socket);
	view->root_fd = access.root_fd;
	return 0;
}

int workspace_view_open(struct workspace_view *view, struct error *error)
{
	if (view->root_fd >= 0)
		return 0;
	return view->is_joined ? open_joined(view, error) : open_private(view, error);
}

int workspace_view_connect(const struct workspace_view *view, struct error *error)
{
	auto_close int control = control_connect(view->control_socket, error);
	if (control < 0)
		return control;

	const int r = control_enter(control, view->folder);
	if (r < 0)
		return error_wrap(error, r, "the guard does not answer");
	return take_fd(&control);
}

int workspace_view_close(struct workspace_view *view, struct error *error)
{
	close_scoped(&view->view_namespace.fd);
	close_scoped(&view->root_fd);
	return view->is_spawned ? view_close(&view->own, error) : 0;
}
