#include "cli/run_views.h"

#include "cli/progress.h"
#include "cli/summary.h"
#include "jail/person/git.h"
#include "jail/tree/guards.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/policy/git/files.h"
#include "shared/policy/rules.h"

static int add(struct run_views *views, const struct invocation *invocation, const char *folder,
	       struct error *error)
{
	struct run_view *view = &views->each[views->count];

	const int r =
		folder ? invocation_load_other_config(invocation, folder, &view->config, error)
		       : invocation_load_config(invocation, NULL, &view->config, error);
	if (r < 0)
		return r;

	view->plan = (struct view_plan){
		.config = view->config,
		.command = invocation->command->name,
		.kind = VIEW_JAILED,
		.companion = folder ? views->each[0].config->workspace_root : NULL,
	};
	views->count++;
	return rules_check(view->config, error);
}

int run_views_load(struct run_views *views, const struct invocation *invocation,
		   struct error *error)
{
	char common[PATH_MAX];

	const int r = add(views, invocation, NULL, error);
	if (r < 0)
		return r;

	const char *workspace = views->each[0].config->workspace_root;

	if (git_common_directory(workspace, common) <= 0 || path_below(common, workspace))
		return 0;
	return add(views, invocation, common, error);
}

int run_views_git_directory(const struct run_views *views, char ret_path[static PATH_MAX])
{
	const char *last = views->each[views->count - 1].config->workspace_root;

	return path_join(ret_path, last, views->count > 1 ? "" : ".git");
}

void run_views_lay_out_repository(const struct run_views *views, struct jail_spec *spec)
{
	char path[PATH_MAX];

	environment_set(&spec->environment, "HUSKY", "0");
	if (run_views_git_directory(views, path) == 0)
		git_offer_worktree_marks(&spec->layout, path);
}

static bool is_checkout(const char *folder)
{
	char path[PATH_MAX];

	return path_join(path, folder, ".git") == 0 && access(path, F_OK) == 0;
}

/* Git would only say that there is none. One at the home is for dotfiles, and no project. */
void run_views_mention_repository(const struct run_views *views, const char *home)
{
	const char *workspace = views->each[0].config->workspace_root;
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), workspace);
	while (*path_name(folder) && !is_checkout(folder))
		path_pop(folder);
	if (*path_name(folder) && !text_equal(folder, workspace) && !path_below(home, folder))
		log_line("only this part of the repository is in the jail, so git will not work; "
			 "for all of it, use --workspace %s",
			 folder);
}

void run_views_guard(const struct run_views *views, struct layout *layout)
{
	guards_lay_out(layout, views->each[0].config);
	for (size_t i = 0; i < views->count; i++)
		layout_guard(layout, views->each[i].config->workspace_root,
			     i == 0 ? "the workspace" : "the workspace's git directory");
}

int run_views_spawn(struct run_views *views, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < views->count; i++) {
		r = view_spawn(&views->each[i].plan, &views->each[i].view, error);
		views->each[i].spawned = r == 0;
	}
	return r;
}

int run_views_open(struct run_views *views, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < views->count; i++)
		r = view_open(&views->each[i].view, &views->each[i].access, error);
	return r;
}

int run_views_open_jail(struct run_views *views, struct jail_spec *spec, struct jail **ret_jail,
			struct error *error)
{
	auto_progress struct progress progress = { 0 };

	for (size_t i = 0; i < views->count; i++) {
		const struct run_view *view = &views->each[i];

		layout_put(&spec->layout, MOUNT_VIEW, view->access.mountpoint,
			   view->config->workspace_root);
		if (!views->is_for_stranger)
			layout_put(&spec->layout, MOUNT_READ, view->access.agent_socket,
				   view->access.socket_in_jail);
	}

	progress_start(&progress, "scanning the workspace");
	const int opened = jail_open(spec, ret_jail, error);
	int r = 0;

	for (size_t i = 0; r == 0 && i < views->count; i++)
		r = view_withdraw(&views->each[i].view, error);
	return r ?: opened;
}

int run_views_close(struct run_views *views, bool summarize, struct error *error)
{
	int failure = 0;

	for (size_t i = 0; i < views->count && views->each[i].spawned; i++) {
		struct run_view *view = &views->each[i];
		struct progress progress;

		progress_start(&progress, "completing the audit");
		auto_json cJSON *summary =
			summarize ? summary_collect(view->access.control_socket) : NULL;

		failure = view_close(&view->view, error) ?: failure;
		progress_stop(&progress);
		if (summarize)
			summary_print(view->config, summary, i == 0);
	}
	return failure;
}

void run_views_release(struct run_views *views)
{
	for (size_t i = 0; i < views->count; i++)
		config_free(views->each[i].config);
}
