#include "cli/command.h"
#include "fuse/view.h"
#include "policy/rules.h"
#include "shared/text/terminal.h"

static int stay(UNUSED const struct view_access *access, UNUSED void *context)
{
	return 0;
}

static int mount_view(const struct view_plan *plan, bool in_foreground, struct error *error)
{
	auto_progress struct progress progress = { 0 };
	struct view_access access;
	struct view view;

	if (in_foreground) {
		const int r = mountpoint_check_fuse(error);
		if (r < 0)
			return r;
		return serve_view(plan, &(struct serve_hooks){ .ready = stay, .stop_fd = -EBADF },
				  error);
	}

	const int r = view_spawn(plan, &view, error);
	if (r < 0)
		return r;

	progress_start(&progress, "scanning the workspace");
	return view_open(&view, &access, error);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	char mountpoint[PATH_MAX];
	struct error error;

	if (invocation_load_config(invocation, invocation->operands[0], &config, &error) < 0 ||
	    rules_check(config, &error) < 0 ||
	    mountpoint_prepare(config, invocation->operands[1], mountpoint, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	const struct view_plan plan = { .config = config,
					.command = command_mount.name,
					.kind = VIEW_MOUNTED,
					.mountpoint = mountpoint };
	if (mount_view(&plan, invocation_option(invocation, "foreground"), &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return EXIT_OK;
}

const struct command command_mount = {
	.name = "mount",
	.operands = "WORKSPACE MOUNTPOINT",
	.min_operands = 2,
	.max_operands = 2,
	.summary = "Show a workspace at a mountpoint, guarded and audited",
	.example = "wardfs mount ~/project /tmp/project-view --agent claude",
	.options =
		(const struct command_option[]){
			{ "foreground", 'f', NULL, "Stay in the foreground until unmounted." },
			{ 0 },
		},
	.run = run,
};
