#include "cli/command.h"
#include "fuse/view.h"
#include "shared/text/terminal.h"

static enum exit_code run(const struct invocation *invocation)
{
	struct progress progress;
	struct error error;

	progress_start(&progress, "completing the audit");
	const int r = mountpoint_unmount(invocation->operands[0],
					 invocation_option(invocation, "force"), &error);
	progress_stop(&progress);

	return r < 0 ? command_fail(r == -EINVAL ? EXIT_USAGE : EXIT_EXECUTION, &error) : EXIT_OK;
}

const struct command command_unmount = {
	.name = "unmount",
	.operands = "MOUNTPOINT",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "End a view, and return once its audit is in SQLite",
	.example = "wardfs unmount /tmp/project-view",
	.options =
		(const struct command_option[]){
			{ "force", 0, NULL,
			  "Even if it is in use; what is open there stops working." },
			{ 0 },
		},
	.run = run,
};
