/* Opens the journal, and reads which run and paths a command means. */
#include "cli/run_selection.h"

#include "control/client.h"
#include "journal/changes.h"
#include "journal/recover.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static int recover(struct run_selection *selected, struct error *error)
{
	const int r = journal_recover(selected->journal.state_folder, selected->config,
				      control_mark_checkpoint, error);
	if (r < 0)
		return r;
	return journal_refresh(&selected->journal, error);
}

enum exit_code run_selection_open(const struct invocation *invocation,
				  struct run_selection *selected)
{
	char folder[PATH_MAX];
	struct error error;

	if (invocation_load_config(invocation, NULL, &selected->config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	int r = state_find_nearest(selected->config, folder, &error);
	if (r == 0) {
		r = journal_load(&selected->journal, folder, &error);
		if (r == 0)
			r = recover(selected, &error);
	}
	selected->is_empty = r == -ENODATA;
	if (selected->is_empty)
		log_line("no run is recorded for %s; name another workspace with --workspace",
			 selected->config->workspace_root);
	return r < 0 && !selected->is_empty ? command_fail(EXIT_EXECUTION, &error) : EXIT_OK;
}

void run_selection_release(struct run_selection *selected)
{
	for (size_t i = 0; i < selected->filter.count; i++)
		free(selected->filter.paths[i]);
	free(selected->filter.paths);
	journal_release(&selected->journal);
	config_free_scoped(&selected->config);
}

enum exit_code run_selection_fail(int code, const struct error *error)
{
	return command_fail(code == -ENOENT || code == -EXDEV ? EXIT_USAGE : EXIT_EXECUTION, error);
}

uint64_t parse_run_number(const char *text)
{
	return text && !text[strspn(text, TEXT_DIGITS)] ? strtoull(text, NULL, 10) : 0;
}

static const char *within_workspace(const struct run_selection *selected, const char *path)
{
	const char *inside = path_below(path, selected->journal.workspace);
	struct view_mount view;

	if (!inside && mounts_find_view(path, &view) > 0)
		return path_below(path, view.mountpoint);
	return inside;
}

/* Links are followed only as far as the workspace: those within it may be the agent's. */
static int walk_to(const struct run_selection *selected, const char *typed,
		   char path[static PATH_MAX])
{
	char name[NAME_MAX + 1];
	char next[PATH_MAX];
	int r = 0;

	while (r >= 0 && path_next(&typed, name)) {
		if (!within_workspace(selected, path)) {
			r = path_join(next, path, name);
			if (r == 0)
				r = path_resolve(next, path);
		} else if (text_equal(name, ".."))
			path_pop(path);
		else if (!text_equal(name, "."))
			r = path_push(path, name);
	}
	return MIN(r, 0);
}

static int add_path(struct run_selection *selected, const char *typed, struct error *error)
{
	char path[PATH_MAX];

	int r = path_resolve(*typed == '/' ? "/" : ".", path);
	if (r == 0)
		r = walk_to(selected, typed, path);
	/* With --workspace, a relative path that is not in it from here is meant from its root. */
	if (r == 0 && !within_workspace(selected, path) && *typed != '/')
		r = walk_to(selected, typed, strcpy(path, selected->journal.workspace));
	if (r < 0)
		return error_wrap(error, r, "%s", typed);

	const char *inside = *typed ? within_workspace(selected, path) : NULL;
	if (!inside)
		return error_set(error, -EXDEV, "\"%s\" is not a path in the workspace %s", typed,
				 selected->journal.workspace);

	selected->filter.paths[selected->filter.count] = strdup(inside);
	return selected->filter.paths[selected->filter.count++]
		       ? 0
		       : error_wrap(error, -ENOMEM, "%s", typed);
}

static int find_default(struct run_selection *selected, struct error *error)
{
	struct history_query *query = &selected->query;

	const int r =
		journal_find_latest(&selected->journal, query->checkpoint, &query->run, error);
	if (r == 0 && !query->run)
		log_line("no run has changed anything in %s", selected->journal.workspace);
	return r;
}

enum exit_code run_selection_select(const struct invocation *invocation,
				    struct run_selection *selected)
{
	char *const *operands = invocation->operands;
	struct error error;

	selected->query.checkpoint = invocation_option(invocation, "to");
	selected->query.run = parse_run_number(operands[0]);
	if (selected->is_empty)
		return selected->query.run || selected->query.checkpoint ? EXIT_USAGE : EXIT_OK;

	selected->filter.paths = calloc((size_t)invocation->operand_count + 1, sizeof(char *));
	int r = selected->filter.paths ? 0 : error_wrap(&error, -ENOMEM, "cannot read the paths");
	for (operands += selected->query.run != 0; r == 0 && *operands; operands++)
		r = add_path(selected, *operands, &error);

	if (r == 0 && !selected->query.run)
		r = find_default(selected, &error);
	return r < 0 ? run_selection_fail(r, &error) : EXIT_OK;
}
