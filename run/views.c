#include "run/views.h"

#include <inttypes.h>

#include "control/client.h"
#include "jail/tree/layout.h"
#include "journal/changes.h"
#include "policy/rules.h"
#include "run/git/external_files.h"
#include "run/git/repository.h"
#include "shared/config/config.h"
#include "shared/fs/path.h"
#include "shared/json/json.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"
#include "shared/text/text.h"

/* The few lines that end a run: what changed, what was refused, and what to do about either. */

#define REFUSALS_SHOWN 5
#define SHELL_SAFE TEXT_ALPHANUMERIC "._-+/:@"

/* Asks the guard, so call it before view_close. False if the guard does not answer. */
static bool summary_collect(const char *control_socket, struct control_reply *reply)
{
	struct error ignored;
	auto_close const int connection = control_connect(control_socket, &ignored);

	return connection >= 0 && control_summary(connection, reply) == 0;
}

static bool is_plain_word(const char *text)
{
	return !text[strspn(text, SHELL_SAFE)];
}

/* The texts are in their escaped form. A remedy's PATH becomes the path, ready to be pasted. */
static void print_refusal(const char *path, const char *rule, const char *remedy)
{
	const char *place = strstr(remedy, "PATH");

	fprintf(stderr, "wardfs: refused %s (%s): ", path, rule);
	if (place && is_plain_word(path) && strstr(remedy, "--"))
		fprintf(stderr, "%.*s%s%s\n", (int)(place - remedy), remedy, path,
			place + strlen("PATH"));
	else
		fprintf(stderr, "%s\n", remedy);
}

static void print_refusals(const struct summary_reply *summary, const char *options)
{
	const int shown = (int)MIN(summary->refused_count, REFUSALS_SHOWN);

	for (int i = 0; i < shown; i++) {
		const struct refused_path *row = &summary->refused[i];

		print_refusal(row->path, row->denial.rule, row->denial.remedy);
	}
	if (summary->refused_total > shown)
		log_line("refused %d more; see wardfs audit --result denied --run %s",
			 summary->refused_total - shown, options);
}

static void print_paths(const char *what, const struct tally_row *row)
{
	if (row->count == 0)
		return;

	fprintf(stderr, "wardfs: %s", what);
	for (size_t i = 0; i < MIN(row->count, TALLY_PATHS); i++)
		fprintf(stderr, "%s %s", i ? "," : "", row->paths[i]);
	if (row->count > TALLY_PATHS)
		fprintf(stderr, " and %zu more", row->count - TALLY_PATHS);
	fputc('\n', stderr);
}

static void print_changes(const struct run_tally *tally, const char *options)
{
	for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
		print_paths(tally_names[kind], &tally->rows[kind]);
	if (tally->in_git)
		log_line("changed %zu %s in .git", tally->in_git,
			 tally->in_git == 1 ? "path" : "paths");
	print_paths("these can run code if you open their folder as a project:",
		    &tally->running_code);
	if (tally_total(tally) || tally->in_git)
		log_line("see it with: wardfs diff %s; take it back with: wardfs undo %s", options,
			 options);
}

static void write_option(FILE *text, const char *flag, const char *value)
{
	const bool quoted = !is_plain_word(value);

	fprintf(text, " --%s %s", flag, quoted ? "'" : "");
	for (; *value; value++) {
		if (*value == '\'')
			fputs("'\\'", text);
		fputc(*value, text);
	}
	fputs(quoted ? "'" : "", text);
}

/* The run's number, and the options that a command needs to find it from here. */
static char *write_options(const struct config *config, uint64_t run)
{
	const char *state_source = config->sources[SETTING_STATE_DIR];
	char here[PATH_MAX];
	char *options = NULL;
	size_t size;

	FILE *text = open_memstream(&options, &size);
	if (!text)
		return NULL;

	fprintf(text, "%" PRIu64, run);
	if (!getcwd(here, sizeof(here)) || !text_equal(here, config->workspace_root))
		write_option(text, "workspace", config->workspace_root);
	if (!text_equal(state_source, CONFIG_SOURCE_DEFAULT))
		write_option(text, "state-dir", config->state_dir);
	fclose(text);
	return options;
}

/* Call it after view_close. SUMMARY may be NULL. Besides the MAIN view there may be that of a git
 * directory.
 */
static void summary_print(const struct config *config, const struct summary_reply *summary,
			  bool main)
{
	char state_folder[PATH_MAX];
	struct run_tally tally;
	struct error error;

	if (!summary) {
		log_line("the guard ended early; wardfs runs lists what it recorded");
		return;
	}

	const uint64_t run = summary->run;
	auto_free char *options = write_options(config, run);
	if (!options)
		return;

	if (state_locate(config, state_folder, &error) < 0 ||
	    tally_load(state_folder, run, &tally, &error) < 0)
		log_line("%s", error.message);
	else if (main)
		print_changes(&tally, options);
	else if (tally_total(&tally) || tally.in_git)
		log_line("changed the shared git directory; take that back with: wardfs undo %s",
			 options);
	print_refusals(summary, options);
}

static int add(struct run_views *views, const struct run_request *request, const char *folder,
	       struct error *error)
{
	struct run_view *view = &views->each[views->count];

	const int r = request->load_config(request->context, folder, &view->config, error);
	if (r < 0)
		return r;

	view->plan = (struct view_plan){
		.config = view->config,
		.command = request->command_name,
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

int run_views_load(struct run_views *views, const struct run_request *request, struct error *error)
{
	struct repository *repository = &views->repository;

	views->shown = shown_paths_new();
	if (!views->shown)
		return error_wrap(error, -ENOMEM, "cannot plan the views");

	int r = add(views, request, NULL, error);
	if (r == 0)
		r = run_grants_git_folders(request->grants, &repository->allowed, error);
	if (r < 0)
		return r;

	repository->config = views->each[0].config;
	repository->is_for_server = views->is_for_server;
	repository_find(repository);
	for (size_t i = 0; r == 0 && i < repository->folder_count; i++)
		r = add(views, request, repository->folders[i], error);
	if (r < 0 || !repository->is_usable)
		return r;

	if (repository->folder_count)
		views->each[0].plan.companion = repository->folders[0];
	if (*repository->stray_top && !run_grants_show(request->grants, repository->stray_top))
		return protect_git_directory(views, error);
	return 0;
}

int run_views_name_agent(struct run_views *views, const char *program, struct error *error)
{
	for (size_t i = 0; i < views->count; i++) {
		const int r = config_name_agent(views->each[i].config, program);
		if (r < 0)
			return error_wrap(error, r, "cannot name the agent");
	}
	return 0;
}

int run_views_lay_out_repository(struct run_views *views, struct jail_spec *spec,
				 struct error *error)
{
	const struct repository *repository = &views->repository;

	external_files_lay_out(repository, spec);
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
		if (!views->is_for_server)
			layout_put(&spec->layout, MOUNT_READ, view->access.agent_socket,
				   view->access.socket_in_jail);
	}

	path_map_each(&spec->layout.mounts, list_mount, views->shown);
	progress_start(&progress, "scanning the workspace");
	const int opened = jail_open(spec, ret_jail, error);
	int r = 0;

	for (size_t i = 0; r == 0 && i < views->count; i++)
		r = view_withdraw(&views->each[i].view, error);
	return r < 0 ? r : opened;
}

int run_views_close(struct run_views *views, bool summarize, struct error *error)
{
	int failure = 0;

	for (size_t i = 0; i < views->count && views->each[i].spawned; i++) {
		struct run_view *view = &views->each[i];
		auto_control_reply struct control_reply reply = { 0 };
		struct progress progress;

		progress_start(&progress, "completing the audit");
		const bool has_summary =
			summarize && summary_collect(view->access.control_socket, &reply);

		const int r = view_close(&view->view, error);
		if (r < 0)
			failure = r;
		progress_stop(&progress);
		if (summarize)
			summary_print(view->config, has_summary ? &reply.summary : NULL, i == 0);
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
