#include "cli/command.h"
#include "fuse/view.h"

static enum exit_code run(const struct invocation *invocation)
{
	struct error error;
	const int r = mountpoint_unmount(invocation->operands[0],
					 invocation_option(invocation, "force"), &error);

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
			  "even if it is in use; what is open there stops working" },
			{ 0 },
		},
	.run = run,
};
