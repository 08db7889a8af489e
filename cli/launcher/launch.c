/* wardfs launch: someone else's MCP server in a jail. */
#include <sys/wait.h>

#include "cli/launcher/common.h"
#include "jail/job.h"
#include "launcher/failure.h"
#include "launcher/server/launch.h"
#include "shared/fs/path.h"

static bool is_command(const struct invocation *invocation)
{
	return invocation->operands_before_dashes == 0;
}

static const char *name_as_typed(const struct invocation *invocation)
{
	const char *first = invocation->operands[0];

	if (strstr(first, "://"))
		return "a URL"; /* which may hold a password or a token, and is not to be audited */
	return is_command(invocation) ? path_name(first) : first;
}

/* Before anything is audited, since the first operand is, and NAME=VALUE may be a secret. */
static int check_operands(const struct invocation *invocation, struct error *error)
{
	const char *first = invocation->operands[0];

	if (!is_command(invocation) && invocation->operand_count > 1)
		return error_set(
			error, FAILURE_USAGE,
			"a package takes its inputs from --set, not from arguments; to run "
			"an installed program, use: wardfs launch -- COMMAND [ARGUMENT]...");
	if (is_command(invocation) && first[strcspn(first, "=/")] == '=')
		return error_set(error, FAILURE_USAGE,
				 "a command cannot start with NAME=VALUE; pass a variable with "
				 "--allow-env or --env-file");
	return 0;
}

static int read_request(const struct invocation *invocation,
			struct launcher_settings **ret_settings, struct run_grants *grants,
			struct launch_request *request, struct error *error)
{
	int r = launcher_read_workspace(invocation, grants, &request->workspace, error);
	if (r < 0)
		return r;
	r = launcher_read_settings(invocation, ret_settings, error);
	if (r < 0)
		return r;

	request->settings = *ret_settings;
	request->package = launcher_package_request(invocation, *ret_settings);
	return launcher_read_grants(invocation, *ret_settings, &request->options, error);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	auto_run_grants struct run_grants grants = { 0 };
	struct launch_request request = {
		.name = name_as_typed(invocation),
		.command = is_command(invocation) ? invocation->operands : NULL,
		.reference = invocation->operands[0],
	};
	struct error error;
	int signal = 0;

	if (check_operands(invocation, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	jail_fill_standard_streams();

	int r = read_request(invocation, &settings, &grants, &request, &error);
	if (r < 0)
		launch_record_failure(&request, r, error.message);
	else
		r = launch_run(&request, &signal, &error);

	if (r < 0)
		return launcher_fail(r, &error);
	return signal ? (enum exit_code)job_mirror_end(W_EXITCODE(0, signal)) : EXIT_OK;
}

const struct command command_launch = {
	.name = "launch",
	.operands = "REFERENCE | -- COMMAND [ARGUMENT]...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.summary = "Run someone else's MCP server in a jail, with only what you grant it",
	.example = "wardfs launch --workspace ~/project filesystem.mcpb",
	.options = (const struct command_option[]){ LAUNCHER_GRANT_OPTIONS,
						    LAUNCHER_PACKAGE_OPTIONS,
						    LAUNCHER_OPTION_NO_CACHE,
						    { 0 } },
	.repeatable_options = LAUNCHER_REPEATABLE_OPTIONS,
	.run = run,
};
