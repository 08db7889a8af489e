#include "cli/check/access.h"

#include <fcntl.h>

#include "cli/command.h"
#include "control/client.h"
#include "run/checker_view.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static int connect_to_guard(struct access *access, struct error *error)
{
	auto_close int control = control_connect(access->view.control_socket, error);
	if (control < 0)
		return control;

	const int r = control_enter(control, access->view.folder);
	if (r < 0)
		return error_wrap(error, r, "the guard does not answer");
	access->control = take_fd(&control);
	return 0;
}

int access_open(struct access *access, struct config *config, struct error *error)
{
	const char *workspace = config->workspace_root;
	struct view_mount mount;

	access->config = config;
	access->root_fd = checked(open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (access->root_fd < 0)
		return error_wrap(error, access->root_fd, "cannot open %s", workspace);
	if (mounts_find_view(workspace, &mount) <= 0)
		return 0;

	access->view.root_fd = checked(fcntl(access->root_fd, F_DUPFD_CLOEXEC, 0));
	if (access->view.root_fd < 0)
		return error_wrap(error, access->view.root_fd, "cannot open %s", workspace);
	text_copy(access->view.control_socket, PATH_MAX, mount.control_socket);
	text_copy(access->view.folder, PATH_MAX, path_below(workspace, mount.mountpoint));
	access->is_jailed = view_is_jailed(&mount);

	const int r = connect_to_guard(access, error);
	return r < 0 || !access->is_jailed ? r
					   : control_adopt_settings(access->control, config, error);
}

int access_start(struct access *access, bool may_write, bool runs_programs, struct error *error)
{
	const struct config *config = access->config;
	const struct view_plan plan = { .config = config,
					.command = command_check.name,
					.kind = runs_programs ? VIEW_STAGED : VIEW_PRIVATE };

	access->needs_view_namespace = runs_programs;
	if (access->control >= 0) {
		if (runs_programs)
			view_namespace_open(config->workspace_root, config->workspace_root,
					    &access->view.view_namespace);
		return 0;
	}
	if (may_write || runs_programs)
		access->own_view_outcome =
			view_spawn(&plan, &access->own_view, &access->own_view_error) ?: 1;
	return policy_new(config, &access->policy, error)
		       ?: policy_start(access->policy, &(struct surroundings){ 0 }, error);
}

int access_judge(struct access *access, const char *path, const struct stat *status)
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

int access_open_file(struct access *access, const char *path, struct stat *ret_status)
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
	return access_judge(access, path, ret_status) < 0 ? -EPERM : take_fd(&fd);
}

static int open_own_view(struct access *access, struct error *error)
{
	struct view_access opened;

	if (access->own_view_outcome < 0) {
		*error = access->own_view_error;
		return access->own_view_outcome;
	}

	const int r = access->needs_view_namespace
			      ? checker_view_open(&access->own_view, access->config->workspace_root,
						  &opened, &access->view.view_namespace, error)
			      : view_open(&access->own_view, &opened, error);
	if (r < 0)
		return r;
	access->view.root_fd = opened.root_fd;
	text_copy(access->view.control_socket, PATH_MAX, opened.control_socket);
	return 0;
}

int access_open_view(struct access *access, struct error *error)
{
	if (access->control >= 0)
		return 0;
	return (access->view.root_fd < 0 ? open_own_view(access, error) : 0)
		       ?: connect_to_guard(access, error);
}

struct check_host access_host(struct access *access)
{
	struct view_namespace *view_namespace = &access->view.view_namespace;
	struct error error;

	const int r = access_open_view(access, &error);
	if (r < 0 && view_namespace->fd < 0)
		*view_namespace = (struct view_namespace){ r, error };
	return (struct check_host){ .root_fd = access->view.root_fd,
				    .view_namespace = view_namespace };
}

void access_close(struct access *access)
{
	struct error error;

	close_scoped(&access->control);
	close_scoped(&access->view.view_namespace.fd);
	close_scoped(&access->view.root_fd);
	close_scoped(&access->root_fd);
	policy_free_scoped(&access->policy);
	if (access->own_view_outcome > 0 && view_close(&access->own_view, &error) < 0)
		log_line("%s", error.message);
}
