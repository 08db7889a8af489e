#include "cli/past.h"

#include "journal/recover.h"
#include "journal/tally.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static int recover(struct past *past, struct error *error)
{
	return journal_recover(past->journal.state_folder, past->config, error)
		       ?: journal_refresh(&past->journal, error);
}

enum exit_code past_open(const struct invocation *invocation, struct past *past)
{
	char folder[PATH_MAX];
	struct error error;

	if (invocation_load_config(invocation, NULL, &past->config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	int r = state_find_nearest(past->config, folder, &error);
	if (r == 0)
		r = journal_load(&past->journal, folder, &error) ?: recover(past, &error);
	past->is_empty = r == -ENODATA;
	if (past->is_empty)
		log_line("no run is recorded for %s; name another workspace with --workspace",
			 past->config->workspace_root);
	return r < 0 && !past->is_empty ? command_fail(EXIT_EXECUTION, &error) : EXIT_OK;
}

void past_release(struct past *past)
{
	for (size_t i = 0; i < past->choice.count; i++)
		free(past->choice.paths[i]);
	free(past->choice.paths);
	journal_release(&past->journal);
	config_free_scoped(&past->config);
}

enum exit_code past_fail(int code, const struct error *error)
{
	return command_fail(code == -ENOENT || code == -EXDEV ? EXIT_USAGE : EXIT_EXECUTION, error);
}

uint64_t past_parse_number(const char *text)
{
	return text && !text[strspn(text, TEXT_DIGITS)] ? strtoull(text, NULL, 10) : 0;
}

static const char *within_workspace(const struct past *past, const char *path)
{
	struct view_mount view;

	return path_below(path, past->journal.workspace)
		       ?: mounts_find_view(path, &view) > 0 ? path_below(path, view.mountpoint)
							    : NULL;
}

/* Links are followed only as far as the workspace: those within it may be the agent's. */
static int walk_to(const struct past *past, const char *typed, char path[static PATH_MAX])
{
	char name[NAME_MAX + 1];
	char next[PATH_MAX];
	int r = 0;

	while (r >= 0 && path_next(&typed, name)) {
		if (!within_workspace(past, path))
			r = path_join(next, path, name) ?: path_resolve(next, path);
		else if (text_equal(name, ".."))
			path_pop(path);
		else if (!text_equal(name, "."))
			r = path_push(path, name);
	}
	return MIN(r, 0);
}

static int add_path(struct past *past, const char *typed, struct error *error)
{
	char path[PATH_MAX];

	int r = path_resolve(*typed == '/' ? "/" : ".", path) ?: walk_to(past, typed, path);
	/* With --workspace, a relative path that is not in it from here is meant from its root. */
	if (r == 0 && !within_workspace(past, path) && *typed != '/')
		r = walk_to(past, typed, strcpy(path, past->journal.workspace));
	if (r < 0)
		return error_wrap(error, r, "%s", typed);

	const char *inside = *typed ? within_workspace(past, path) : NULL;
	if (!inside)
		return error_set(error, -EXDEV, "\"%s\" is not a path in the workspace %s", typed,
				 past->journal.workspace);

	past->choice.paths[past->choice.count] = strdup(inside);
	return past->choice.paths[past->choice.count++] ? 0
							: error_wrap(error, -ENOMEM, "%s", typed);
}

/* 1 if the run is the one to take when none is named. */
static int is_default(const struct past *past, uint64_t number, struct error *error)
{
	auto_run struct run *run = NULL;
	struct run_tally tally;

	const int r = run_open(past->journal.fd, number, &run, error);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (past->query.checkpoint)
		return run_find_checkpoint(run, past->query.checkpoint) != 0;
	if (run->header->undoes)
		return 0;
	return tally_run(&past->journal, number, &tally, error)
		       ?: tally_total(&tally) + tally.in_git > tally.refreshed_indexes;
}

static int find_default(struct past *past, struct error *error)
{
	const struct run_numbers *runs = &past->journal.runs;

	for (size_t i = runs->count; !past->query.run && i-- > 0;) {
		const int r = is_default(past, runs->items[i], error);
		if (r < 0)
			return r;
		past->query.run = r ? runs->items[i] : 0;
	}
	if (!past->query.run && past->query.checkpoint)
		return error_set(error, -ENOENT,
				 "no run has a checkpoint \"%.80s\"; see wardfs runs",
				 past->query.checkpoint);
	if (!past->query.run)
		log_line("no run has changed anything in %s", past->journal.workspace);
	return 0;
}

enum exit_code past_select(const struct invocation *invocation, struct past *past)
{
	char *const *operands = invocation->operands;
	struct error error;

	past->query.checkpoint = invocation_option(invocation, "to");
	past->query.run = past_parse_number(operands[0]);
	if (past->is_empty)
		return past->query.run || past->query.checkpoint ? EXIT_USAGE : EXIT_OK;

	past->choice.paths = calloc((size_t)invocation->operand_count + 1, sizeof(char *));
	int r = past->choice.paths ? 0 : error_wrap(&error, -ENOMEM, "cannot read the paths");
	for (operands += past->query.run != 0; r == 0 && *operands; operands++)
		r = add_path(past, *operands, &error);

	r = r ?: find_default(past, &error);
	return r < 0 ? past_fail(r, &error) : EXIT_OK;
}

int past_print_json(const cJSON *value)
{
	auto_free char *line = cJSON_PrintUnformatted(value);

	if (!line) {
		log_line("cannot print JSON: %s", strerror(ENOMEM));
		return -ENOMEM;
	}
	puts(line);
	return 0;
}

struct shown past_show(const char *bytes)
{
	struct shown shown;

	text_escape(bytes, shown.text, sizeof(shown.text));
	return shown;
}
