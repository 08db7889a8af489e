#include "cli/check/targets.h"

#include "cli/run_selection.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

static int add_key(struct path_map *map, const char *path)
{
	return path_map_put(map, path, sizeof(struct path_key)) ? 0 : -ENOMEM;
}

static int add_changes(struct targets *targets, struct history *history)
{
	auto_changes struct change_list changes = { 0 };

	int r = history_explore_moved(history) ?: changes_list(history, &changes);
	for (size_t i = 0; r == 0 && i < changes.count; i++) {
		const struct path_change *change = changes.items[i];

		if (change->now && !item_is_folder(change->now))
			r = add_key(&targets->changed, change->key.path);
	}
	return r;
}

enum exit_code targets_add_run(struct targets *targets, const struct invocation *invocation,
			       struct config **config)
{
	const char *run = invocation_option(invocation, "run");
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;
	auto_history struct history *history = NULL;
	struct invocation of_run = *invocation;
	struct error error;

	if (!run)
		return EXIT_OK;
	if (!text_equal(run, "last") && !parse_run_number(run)) {
		log_line("--run takes a number from wardfs runs, or \"last\", not \"%.80s\"", run);
		return EXIT_USAGE;
	}
	of_run.operand_count = !text_equal(run, "last");
	of_run.operands = (char *[]){ of_run.operand_count ? (char *)run : NULL, NULL };

	const enum exit_code code =
		run_selection_open(&of_run, &selected) ?: run_selection_select(&of_run, &selected);
	if (code != EXIT_OK || !selected.query.run)
		return code ?: EXIT_USAGE;

	int r = history_load(&selected.journal, &selected.query, &history, &error);
	if (r == 0 && (r = add_changes(targets, history)) < 0)
		error_wrap(&error, r, "cannot list the run's changes");
	if (r == 0 && !text_equal((*config)->workspace_root, selected.journal.workspace)) {
		config_free(take_ptr(config));
		r = invocation_load_other_config(invocation, selected.journal.workspace, config,
						 &error);
	}
	targets->is_for_run = true;
	return r < 0 ? run_selection_fail(r, &error) : EXIT_OK;
}

static int add_operand(struct targets *targets, const char *typed, const char *workspace,
		       struct error *error)
{
	char path[PATH_MAX];
	char joined[PATH_MAX];
	struct stat status;

	int r = *typed ? path_resolve(typed, path) : -ENOENT;
	/* With --workspace, a relative path that is not in it from here is meant from its root. */
	if (r == 0 && !path_below(path, workspace) && *typed != '/' && !text_after(typed, ".."))
		r = path_join(joined, workspace, typed) ?: path_resolve(joined, path);
	if (r == 0 && !path_below(path, workspace))
		return error_set(error, -EXDEV,
				 "%s is outside the workspace %s; name its workspace with "
				 "--workspace",
				 typed, workspace);

	r = r ?: checked(stat(path, &status));
	if (r == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return error_set(error, -EINVAL, "%s is neither a file nor a folder", typed);
	r = r ?: add_key(&targets->named, path_below(path, workspace));
	return r < 0 ? error_wrap(error, r, "cannot check \"%s\"", typed) : 0;
}

int targets_add_operands(struct targets *targets, const struct invocation *invocation,
			 const char *workspace, struct error *error)
{
	int r = invocation->operand_count ? 0 : add_operand(targets, workspace, workspace, error);

	for (int i = 0; r == 0 && i < invocation->operand_count; i++)
		r = add_operand(targets, invocation->operands[i], workspace, error);
	return r;
}

void targets_release(struct targets *targets)
{
	path_map_clear(&targets->named);
	path_map_clear(&targets->changed);
}
