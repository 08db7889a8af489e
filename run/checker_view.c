#include "run/checker_view.h"

#include <fcntl.h>

#include "shared/base/scope.h"

int checker_view_open(struct view *view, const char *workspace, struct view_access *ret_access,
		      struct view_namespace *ret_view_namespace, struct error *error)
{
	int r = view_open(view, ret_access, error);
	if (r < 0)
		return r;

	auto_close int root_fd = checked(open(ret_access->mountpoint, O_PATH | O_CLOEXEC));
	if (root_fd < 0)
		return error_wrap(error, root_fd, "cannot open the private view");

	view_namespace_open(ret_access->mountpoint, workspace, ret_view_namespace);
	r = mountpoint_detach(ret_access->mountpoint, true, error);
	if (r < 0) {
		close_scoped(&ret_view_namespace->fd);
		return r;
	}
	ret_access->root_fd = take_fd(&root_fd);
	return 0;
}
