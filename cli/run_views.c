#include "cli/run_views.h"

#include "cli/run_options.h"
#include "jail/tree/layout.h"
#include "policy/rules.h"
#include "run/git/outside.h"
#include "run/git/view_config.h"
#include "run/summary.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/progress.h"
#include "shared/text/text.h"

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
		.shown = views->shown,
		.companion = folder ? views->each[0].config->workspace_root : NULL,
	};
	views->count++;
	if (folder && view_config_narrow(&views->repository, view->config) < 0)
		return error_wrap(error, -ENOMEM, "cannot guard %s", folder);
	return rules_check(view->config, error);
}

/* Git would take the files that it cannot see for deleted, and commit that. */
static int protect_git_directory(struct run_views *views, struct error *error)
{
	const char *directory = views->repository.directory;

	views->is_git_read_only = true;
	for (size_t i = 0; i < views->count; i++) {
		const int r = view_config_protect(views->each[i].config, directory);
		if (r < 0)
			return error_wrap(error, r, "cannot guard %s", directory);
	}
	return 0;
}

int run_views_load(struct run_views *views, const struct invocation *invocation,
		   struct error *error)
{
	struct repository *repository = &views->repository;

	views->shown = shown_paths_new();
	if (!views->shown)
		return error_wrap(error, -ENOMEM, "cannot plan the views");

	int r = add(views, invocation, NULL, error);
	if (r == 0)
		r = run_options_git_folders(invocation, &repository->allowed, error);
	if (r < 0)
		return r;

	repository->config = views->each[0].config;
	repository->is_for_stranger = views->is_for_stranger;
	repository_find(repository);
	for (size_t i = 0; r == 0 && i < repository->folder_count; i++)
		r = add(views, invocation, repository->folders[i], error);
	if (r < 0 || !repository->is_usable)
		return r;

	if (repository->folder_count)
		views->each[0].plan.companion = repository->folders[0];
	if (*repository->stray_top && !run_options_show(invocation, repository->stray_top))
		return protect_git_directory(views, error);
	return 0;
}

int run_views_git_directory(const struct run_views *views, char ret_path[static PATH_MAX])
{
	if (!*views->repository.common)
		return path_join(ret_path, views->each[0].config->workspace_root, ".git");

	strcpy(ret_path, views->repository.common);
	return 0;
}

int run_views_lay_out_repository(struct run_views *views, struct jail_spec *spec,
				 struct error *error)
{
	const struct repository *repository = &views->repository;

	outside_lay_out(repository, spec);
	if (views->is_git_read_only)
		log_line("git's work tree is not in the jail, so the repository is read-only; "
			 "if you set that up, add --allow-read %s",
			 repository->stray_top);
	if (repository->is_usable && repository->is_partial)
		return subfolder_lay_out(&views->subfolder, repository, spec, error);
	return 0;
}

void run_views_guard(const struct run_views *views, struct layout *layout)
{
	layout_guard_own_files(layout, views->each[0].config);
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

/* Builds link to installed programs and their data. Settings and caches are not for that. */
static bool holds_installations(const char *path)
{
	static const char *const folders[] = { "/usr", "/opt", "/nix/store", "/gnu/store" };

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (path_below(path, folders[i]))
			return true;
	}
	return false;
}

static void list_mount(void *record, void *shown)
{
	const struct mount *mount = record;
	const char *path = mount->key.path;

	if (mount->kind == MOUNT_LINK)
		return;
	/* An overlay may hide files that the host has there. */
	if (!mount_shows_host(mount) || mount->kind == MOUNT_OVERLAY)
		shown_paths_add(shown, path, SHOWN_NOT);
	else if (mount->kind == MOUNT_WRITE)
		shown_paths_add(shown, path, SHOWN_WRITABLE);
	else if (mount->granted || holds_installations(path))
		shown_paths_add(shown, path, SHOWN_READ_ONLY);
}

int run_views_open_jail(struct run_views *views, struct jail_spec *spec, struct jail **ret_jail,
			struct error *error)
{
	auto_progress struct progress progress = { 0 };

	for (size_t i = 0; i < views->count; i++) {
		const struct run_view *view = &views->each[i];
		const char *place = view->config->workspace_root;

		if (*views->subfolder.view_place && text_equal(place, views->repository.common))
			place = views->subfolder.view_place;
		layout_put(&spec->layout, MOUNT_VIEW, view->access.mountpoint, place);
		if (!views->is_for_stranger)
			layout_put(&spec->layout, MOUNT_READ, view->access.agent_socket,
				   view->access.socket_in_jail);
	}

	path_map_each(&spec->layout.mounts, list_mount, views->shown);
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
	if (summarize)
		subfolder_report(&views->subfolder, &views->repository);
	return failure;
}

void run_views_release(struct run_views *views)
{
	subfolder_release(&views->subfolder);
	repository_release(&views->repository);
	shown_paths_free(views->shown);
	for (size_t i = 0; i < views->count; i++)
		config_free(views->each[i].config);
}
