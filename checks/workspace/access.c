/* Reads the workspace under policy, and opens a view only for fixes and programs. */
#include "checks/workspace/access.h"

#include <fcntl.h>

#include "control/client.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"

static int connect_to_guard(struct check_access *access, struct error *error)
{
	if (access->control < 0)
		access->control = workspace_view_connect(&access->view, error);
	return MIN(access->control, 0);
}

int check_access_open(struct check_access *access, struct config *config, struct error *error)
{
	const char *workspace = config->workspace_root;

	access->config = config;
	access->root_fd = checked(open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (access->root_fd < 0)
		return error_wrap(error, access->root_fd, "cannot open %s", workspace);

	const int r = workspace_view_join(&access->view, config, JOIN_ANY_VIEW, error);
	if (r < 0 || !access->view.is_joined)
		return r;
	return connect_to_guard(access, error);
}

int check_access_start(struct check_access *access, bool may_write, bool runs_programs,
		       struct error *error)
{
	access->view.runs_programs = runs_programs;
	if (access->view.is_joined)
		return workspace_view_open(&access->view, error);

	if (may_write || runs_programs)
		access->spawn_result =
			workspace_view_spawn(&access->view, "check", &access->spawn_error);

	const int r = policy_new(access->config, &access->policy, error);
	if (r < 0)
		return r;
	return policy_start(access->policy, &(struct surroundings){ 0 }, error);
}

int check_access_judge(struct check_access *access, const char *path, const struct stat *status)
{
	struct refusal refusal;
	struct denial denial;

	if (!access->policy)
		return control_check(access->control, path, false, &denial) ? -EACCES : 0;

	const struct subject subject =
		policy_subject(access->policy, path, S_ISDIR(status->st_mode), status);
	const struct verdict verdict = policy_judge(access->policy, &subject);
	const int r = policy_permit(access->policy, &verdict, INTENT_READ, &refusal);

	return r == 0 || r == -ENOENT ? r : -EACCES;
}

int check_access_open_file(struct check_access *access, const char *path, struct stat *ret_status)
{
	auto_close int fd =
		file_open_beneath(access->root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, ret_status) < 0)
		return fd < 0 ? fd : last_error();
	if (!access->policy)
		return take_fd(&fd);

	HOLD(&access->policy_lock);
	const int r = policy_refresh(access->policy);
	if (r < 0)
		return r;
	return check_access_judge(access, path, ret_status) < 0 ? -EPERM : take_fd(&fd);
}

int check_access_open_view(struct check_access *access, struct error *error)
{
	if (access->spawn_result < 0) {
		*error = access->spawn_error;
		return access->spawn_result;
	}

	const int r = workspace_view_open(&access->view, error);
	if (r < 0)
		return r;
	return connect_to_guard(access, error);
}

struct check_host check_access_host(struct check_access *access)
{
	struct view_namespace *view_namespace = &access->view.view_namespace;
	struct error error;

	const int r = check_access_open_view(access, &error);
	if (r < 0 && view_namespace->fd < 0)
		*view_namespace = (struct view_namespace){ r, error };
	return (struct check_host){ .root_fd = access->view.root_fd,
				    .view_namespace = view_namespace };
}

void check_access_close(struct check_access *access)
{
	struct error error;

	close_scoped(&access->control);
	close_scoped(&access->root_fd);
	policy_free_scoped(&access->policy);
	if (workspace_view_close(&access->view, &error) < 0)
		log_line("%s", error.message);
}
