/* `wardfs undo`: shows the plan, asks, and carries it out. */
#include <inttypes.h>
#include <strings.h>

#include "cli/output.h"
#include "cli/run_selection.h"
#include "control/client.h"
#include "journal/undo.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"
#include "team/person.h"

#define LINES_OF_A_KIND 25

static void print_action(const struct undo_action *action)
{
	printf("  %-8s ", action_names[action->kind]);
	if (action->kind == ACTION_MOVE)
		printf("%s -> ", escaped(action->other).text);
	fputs(escaped(action->path).text, stdout);
	if (action->reason && action->other)
		printf(": it goes with %s", escaped(action->other).text);
	if (action->reason)
		printf(": %s", action->reason);
	putchar('\n');
}

/* Unless it is to be WHOLE, a folder stands for what it holds, and long lists are cut. */
static void print_kind(const struct undo_plan *plan, enum action_kind kind, bool whole)
{
	const char *folder = NULL;
	size_t printed = 0;

	for (const struct undo_action *action = plan->actions;
	     action < plan->actions + plan->action_count; action++) {
		if (action->kind != kind)
			continue;
		if (!whole && !action->reason &&
		    (printed == LINES_OF_A_KIND || (folder && text_after(action->path, folder))))
			continue;
		folder = text_ends_with(action->path, "/") && !action->other ? action->path : NULL;
		print_action(action);
		printed++;
	}
	if (printed < plan->counts[kind])
		printf("  %-8s and %zu more, which --dry-run lists\n", "",
		       plan->counts[kind] - printed);
}

static void print_plan(const struct run_selection *selected, const struct undo_plan *plan,
		       bool whole)
{
	printf("%s run %" PRIu64 " (%s)", plan_has_work(plan) ? "To undo" : "Nothing to undo in",
	       selected->query.run, escaped(plan->history->runs[0]->header->agent).text);
	if (selected->query.checkpoint)
		printf(" back to %s", escaped(selected->query.checkpoint).text);
	puts(plan_has_work(plan) || plan->action_count ? ":" : ".");

	for (enum action_kind kind = 0; plan->actions && kind < ACTION_KINDS; kind++)
		print_kind(plan, kind, whole);
	if (plan->retimed_folders)
		printf("  %-8s the times of %zu folder%s\n", "restore", plan->retimed_folders,
		       plan->retimed_folders == 1 ? "" : "s");
}

static bool add_action(cJSON *actions, const struct undo_action *action)
{
	cJSON *row = cJSON_CreateObject();

	return cJSON_AddItemToArray(actions, row) &&
	       json_add_escaped(row, "action", action_names[action->kind]) &&
	       json_add_escaped(row, "path", action->path) &&
	       json_add_escaped(row, "other", action->other) &&
	       json_add_escaped(row, "reason", action->reason);
}

static cJSON *add_run(cJSON *object, const char *key, uint64_t number)
{
	return number ? cJSON_AddNumberToObject(object, key, (double)number)
		      : cJSON_AddNullToObject(object, key);
}

static int print_json(const struct run_selection *selected, const struct undo_plan *plan,
		      uint64_t undo_run)
{
	auto_json cJSON *result = cJSON_CreateObject();
	bool is_whole =
		add_run(result, "run", selected->query.run) && add_run(result, "undoRun", undo_run);
	cJSON *actions = cJSON_AddArrayToObject(result, "actions");

	for (size_t i = 0; is_whole && i < plan->action_count; i++)
		is_whole = add_action(actions, &plan->actions[i]);
	return print_json_line(is_whole && actions ? result : NULL);
}

static bool is_confirmed(void)
{
	char line[64] = "";
	char word[sizeof(line)] = "";

	fflush(stdout);
	fputs("Undo this? [y/N] ", stderr);
	if (!fgets(line, sizeof(line), stdin) || !isatty(STDIN_FILENO))
		fputc('\n', stderr);
	sscanf(line, "%63s", word);
	return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}

static int make_plan(const struct run_selection *selected, struct undo_plan *ret_plan,
		     struct error *error)
{
	auto_progress struct progress progress = { 0 };

	progress_start(&progress, "planning the undo");
	return plan_make(&selected->journal, &selected->query, &selected->filter, ret_plan, error);
}

/* The person may take their time, so the plan that they agreed to is made once more. */
static int confirm(const struct run_selection *selected, struct undo_plan *plan,
		   struct error *error)
{
	auto_plan struct undo_plan shown = *plan;

	*plan = (struct undo_plan){ 0 };
	if (!is_confirmed())
		return error_set(error, -ECANCELED, "nothing was undone; --yes skips the question");

	const int r = make_plan(selected, plan, error);
	if (r == 0 && !plan_equal(&shown, plan))
		return error_set(
			error, -ESTALE,
			"the workspace changed meanwhile, so nothing was undone; try again");
	return r;
}

static enum exit_code perform(const struct run_selection *selected, struct undo_plan *plan,
			      bool json)
{
	const struct undo_options options = { selected->config->agent,
					      selected->config->enable_audit_log,
					      control_mark_checkpoint };
	const size_t planned = plan->action_count;
	uint64_t number = 0;
	struct progress progress;
	struct error error;

	progress_start(&progress, "undoing");
	plan->steps_taken = &progress.done;
	const int r =
		undo_perform(plan, &selected->query, &selected->filter, &options, &number, &error);
	plan->steps_taken = NULL;
	progress_stop(&progress);
	if (r < 0)
		return command_fail(EXIT_EXECUTION, &error);

	if (json && print_json(selected, plan, number) < 0)
		return EXIT_EXECUTION;
	for (size_t i = planned; !json && i < plan->action_count; i++)
		print_action(&plan->actions[i]);
	if (plan->counts[ACTION_FAILED]) {
		log_line("some paths could not be put back; remove the cause, and undo run %" PRIu64
			 " again",
			 selected->query.run);
		return EXIT_EXECUTION;
	}
	if (!json)
		printf("Undone%s. To take that back: wardfs undo %" PRIu64 "\n",
		       plan->counts[ACTION_LEAVE] ? ", but for what was left" : "", number);
	return EXIT_OK;
}

static void warn_of_path(struct reserved_paths *reserved, const char *path, bool moves)
{
	for (const struct reservation *item; (item = reserved_paths_next(reserved, path, moves));)
		log_line("%s has reserved %s, and this undo changes %s", item->agent, item->pattern,
			 path);
}

/* A line on stderr for each reservation that covers something which PLAN changes. */
static void warn_of_reserved_paths(const char *state_folder, const struct undo_plan *plan)
{
	scoped(reserved_paths_release) struct reserved_paths reserved = { 0 };

	fflush(stdout);
	const int r = reserved_paths_read(state_folder, &reserved);
	if (r < 0)
		log_line("cannot tell whether an agent has reserved any of this: %s", strerror(-r));

	for (size_t i = 0; i < plan->action_count; i++) {
		const struct undo_action *action = &plan->actions[i];

		if (action->kind <= ACTION_MOVE)
			warn_of_path(&reserved, action->path, action->kind == ACTION_MOVE);
		if (action->kind == ACTION_MOVE)
			warn_of_path(&reserved, action->other, true);
	}
}

static enum exit_code run(const struct invocation *invocation)
{
	const bool is_dry = invocation_option(invocation, "dry-run");
	const bool asks = !invocation_option(invocation, "yes");
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;
	auto_plan struct undo_plan plan = { 0 };
	struct error error;

	if (invocation->json && asks && !is_dry) {
		log_line("undo --json cannot ask; add --yes or --dry-run");
		return EXIT_USAGE;
	}

	enum exit_code code = run_selection_open(invocation, &selected);
	if (code != EXIT_OK)
		return code;

	code = run_selection_select(invocation, &selected);
	if (code != EXIT_OK)
		return code;

	selected.query.with_undos = true;
	int r = selected.query.run && !is_dry ? undo_lock(&selected.journal, &error) : 0;
	if (r == 0 && selected.query.run) {
		r = journal_refresh(&selected.journal, &error);
		if (r == 0)
			r = make_plan(&selected, &plan, &error);
	}
	if (r < 0)
		return run_selection_fail(r, &error);

	if (plan.history && !invocation->json)
		print_plan(&selected, &plan, is_dry);
	warn_of_reserved_paths(selected.journal.state_folder, &plan);
	if (is_dry || !plan_has_work(&plan))
		return invocation->json && print_json(&selected, &plan, 0) < 0 ? EXIT_EXECUTION
									       : EXIT_OK;

	r = asks ? confirm(&selected, &plan, &error) : 0;
	if (r < 0)
		return command_fail(r == -ECANCELED ? EXIT_USAGE : EXIT_EXECUTION, &error);
	return perform(&selected, &plan, invocation->json);
}

const struct command command_undo = {
	.name = "undo",
	.operands = "[RUN] [PATH...]",
	.max_operands = INT_MAX,
	.summary = "Take back what a run changed, leaving what others have changed since",
	.example = "wardfs undo --dry-run src",
	.options =
		(const struct command_option[]){
			{ "yes", 'y', NULL, "Do not ask." },
			{ "dry-run", 'n', NULL, "Show the whole plan, and change nothing." },
			{ "to", 0, "NAME", "Go back only to this checkpoint." },
			{ 0 },
		},
	.run = run,
};
