/* A launch has a view of its own, a part of an enclosing jail's view, or no workspace. */
#include "launcher/server/workspace.h"

#include "jail/tree/layout.h"
#include "launcher/failure.h"
#include "shared/config/places.h"
#include "shared/config/setting.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int load_own(struct server_workspace *workspace, const struct workspace_request *request,
		    struct error *error)
{
	if (request->load_own_config(request->context, &workspace->own, error) < 0)
		return FAILURE_USAGE;
	return 0;
}

/* No view can be mounted in a jail, but that jail's own view guards all that is below it. */
static int find_enclosing(struct server_workspace *workspace, const char *named,
			  struct error *error)
{
	struct view_mount view;

	if (places_resolve(named, NULL, workspace->enclosing, error) < 0)
		return FAILURE_USAGE;
	if (mounts_find_view(workspace->enclosing, &view) <= 0)
		return error_set(
			error, FAILURE_USAGE,
			"in a jail, --workspace must lie within that jail's own workspace");
	workspace->path = workspace->enclosing;
	return 0;
}

/*
 * Refuses settings that would have no effect: without a view of our own nothing applies a policy,
 * though an enclosing view can be shown read-only. Without any workspace only flags count, since
 * the person's file and variables are meant for their other commands.
 */
static int refuse_policy(const struct server_workspace *workspace, struct error *error)
{
	const bool is_nested = workspace->path;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const char *source = workspace->own->sources[setting->id];

		if (setting->tightening == TIGHTEN_NEVER)
			continue;
		if (!is_nested && text_after(source, "--"))
			return error_set(error, FAILURE_USAGE,
					 "%s would have no effect; it is for a workspace, so add "
					 "--workspace or leave it out",
					 source);
		if (is_nested && setting->id != SETTING_READ_ONLY &&
		    !text_equal(source, CONFIG_SOURCE_DEFAULT))
			return error_set(error, FAILURE_USAGE,
					 "%s (%s) would have no effect; in a jail, the outer "
					 "command sets the workspace's policy",
					 setting->key, source);
	}
	return 0;
}

int server_workspace_load(struct server_workspace *workspace,
			  const struct workspace_request *request, struct error *error)
{
	if (request->named && !jail_encloses_us()) {
		workspace->views.is_for_server = true;
		if (run_views_load(&workspace->views, &request->views, error) < 0)
			return FAILURE_USAGE;
		workspace->path = workspace->views.each[0].config->workspace_root;
		return 0;
	}

	if (request->named && find_enclosing(workspace, request->named, error) < 0)
		return FAILURE_USAGE;
	if (load_own(workspace, request, error) < 0)
		return FAILURE_USAGE;
	return refuse_policy(workspace, error);
}

int server_workspace_start(struct server_workspace *workspace, const char *name,
			   struct error *error)
{
	int r = workspace->own ? config_name_agent(workspace->own, name) : 0;

	for (size_t i = 0; r == 0 && i < workspace->views.count; i++)
		r = config_name_agent(workspace->views.each[i].config, name);
	if (r < 0)
		return error_wrap(error, r, "cannot name the agent");
	return run_views_spawn(&workspace->views, error) < 0 ? -EIO : 0;
}

void server_workspace_guard(const struct server_workspace *workspace, struct layout *layout)
{
	if (!workspace->own)
		return run_views_guard(&workspace->views, layout);

	layout_guard_own_files(layout, workspace->own);
	if (workspace->path)
		layout_guard(layout, workspace->path, "the workspace");
}

int server_workspace_open_jail(struct server_workspace *workspace, struct jail_spec *spec,
			       struct launch_audit *audit, struct jail **ret_jail,
			       struct error *error)
{
	struct run_views *views = &workspace->views;
	const char *control_socket = views->each[0].access.control_socket;

	if (!workspace->own) {
		int r = run_views_open(views, error);
		if (r < 0)
			return r;
		r = run_views_open_jail(views, spec, ret_jail, error);
		if (r < 0)
			return r;
		return launch_audit_join_guard(audit, control_socket, error);
	}

	if (workspace->path)
		layout_put(&spec->layout, workspace->own->read_only ? MOUNT_READ : MOUNT_VIEW,
			   workspace->path, workspace->path);
	const int r = jail_open(spec, ret_jail, error);
	if (r < 0)
		return r;
	return launch_audit_open_database(audit, workspace->own, error);
}

void server_workspace_open_audit(struct server_workspace *workspace,
				 const struct workspace_request *request,
				 struct launch_audit *audit)
{
	struct error ignored;

	if (audit->guard < 0 && !audit->log &&
	    (workspace->own || load_own(workspace, request, &ignored) == 0))
		launch_audit_open_database(audit, workspace->own, &ignored);
}

void server_workspace_release(struct server_workspace *workspace)
{
	run_views_release(&workspace->views);
	config_free(workspace->own);
}
