#include "journal/own_run.h"

int own_run_open(const char *state_folder, const struct run_plan *plan,
		 struct recorder **ret_recorder, struct audit_log **ret_audit, struct error *error)
{
	/* A way back is never refused for the budget's sake. The next run makes room. */
	const int r = recorder_open(state_folder, plan, INT64_MAX, ret_recorder, error);
	if (r < 0 || !ret_audit)
		return r;

	const struct audit_run run = {
		.state_folder = state_folder,
		.workspace = plan->workspace,
		.agent = plan->agent,
		.command = plan->command,
		.number = recorder_run(*ret_recorder),
	};
	return audit_log_open(&run, ret_audit, error);
}
