#include "run/checker_view.h"

#include <fcntl.h>

#include "shared/base/scope.h"

int staging_open(struct view *view, const char *workspace, struct view_access *ret_access,
		 struct stage *ret_stage, struct error *error)
{
	int r = view_open(view, ret_access, error);
	if (r < 0)
		return r;

	auto_close int root_fd = checked(open(ret_access->mountpoint, O_PATH | O_CLOEXEC));
	if (root_fd < 0)
		return error_wrap(error, root_fd, "cannot open the private view");

	stage_open(ret_access->mountpoint, workspace, ret_stage);
	r = mountpoint_detach(ret_access->mountpoint, true, error);
	if (r < 0) {
		close_scoped(&ret_stage->fd);
		return r;
	}
	ret_access->root_fd = take_fd(&root_fd);
	return 0;
}
