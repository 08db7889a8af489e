/* `wardfs checkpoint`: has a live run's guard mark a checkpoint. */
#include <inttypes.h>

#include "cli/output.h"
#include "cli/run_selection.h"
#include "control/client.h"
#include "shared/text/log.h"

static int print_mark(uint64_t number, const char *name, bool json)
{
	if (!json) {
		printf("Marked checkpoint %s in run %" PRIu64 ".\n", escaped(name).text, number);
		return 0;
	}

	auto_json cJSON *mark = cJSON_CreateObject();
	const bool is_whole = cJSON_AddNumberToObject(mark, "run", (double)number) &&
			      json_add_escaped(mark, "checkpoint", name);
	return print_json_line(is_whole ? mark : NULL);
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *wanted = invocation_option(invocation, "run");
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;
	auto_run_log struct run_log *live = NULL;
	char name[CHECKPOINT_NAME_BYTES + 1];
	struct error error;

	if (wanted && !parse_run_number(wanted)) {
		log_line("--run takes a run's number, not \"%.80s\"; see wardfs runs", wanted);
		return EXIT_USAGE;
	}

	const enum exit_code code = run_selection_open(invocation, &selected);
	if (code != EXIT_OK)
		return code;
	if (selected.is_empty)
		return EXIT_USAGE;

	int r = journal_find_live(&selected.journal, parse_run_number(wanted), &live, &error);
	if (r == 0)
		r = run_log_name_checkpoint(live, invocation->operands[0], "checkpoint", name,
					    &error);
	if (r < 0)
		return r == -EINVAL || r == -EEXIST ? command_fail(EXIT_USAGE, &error)
						    : run_selection_fail(r, &error);

	r = control_mark_checkpoint(selected.journal.state_folder, live->header->number, name);
	if (r < 0) {
		log_line("the guard of run %" PRIu64 " cannot mark a checkpoint: %s",
			 live->header->number, strerror(-r));
		return EXIT_EXECUTION;
	}
	return print_mark(live->header->number, name, invocation->json) < 0 ? EXIT_EXECUTION
									    : EXIT_OK;
}

const struct command command_checkpoint = {
	.name = "checkpoint",
	.operands = "[NAME]",
	.max_operands = 1,
	.summary = "Mark a point in a live run, for diff --to and undo --to",
	.example = "wardfs checkpoint tests-pass",
	.options =
		(const struct command_option[]){
			{ "run", 0, "RUN", "Which run, if several are live." },
			{ 0 },
		},
	.run = run,
};
