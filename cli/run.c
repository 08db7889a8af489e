#include "run/run.h"

#include "cli/jail_options.h"
#include "jail/job.h"

enum {
	ALLOW_READ,
	ALLOW_WRITE,
	ALLOW_GIT,
	ALLOW_ENV,
	ALLOW_NET,
	NO_NET,
};

static const struct command_option run_options[] = {
	[ALLOW_READ] = { .name = "allow-read",
			 .value = "PATH",
			 .help = "Show this file or folder too, read-only." },
	[ALLOW_WRITE] = { .name = "allow-write",
			  .value = "PATH",
			  .help = "Show it writable, with no policy, audit or undo." },
	[ALLOW_GIT] = { .name = "allow-git",
			.value = "PATH",
			.help = "Give git the directories and objects in this folder that the "
				"repository points to." },
	[ALLOW_ENV] = { .name = "allow-env",
			.value = "NAME",
			.help = "Pass on this variable although it looks like a credential." },
	[ALLOW_NET] = { .name = "allow-net",
			.value = "HOST",
			.help = "Admit only these hosts, through a proxy: example.com, "
				"*.example.com." },
	[NO_NET] = { .name = "no-net", .help = "Cut off the network." },
	LIMIT_OPTIONS,
	{ 0 },
};

static enum exit_code run_command(const struct invocation *invocation)
{
	auto_run_grants struct run_grants grants = { 0 };
	struct jail_outcome outcome;
	struct run_request request;
	struct error error;

	if (jail_options_read_request(invocation, &grants, &request, &error) < 0 ||
	    jail_options_read_limits(invocation, &grants.limits, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	const enum run_failure failure =
		run_in_jail(&request, invocation->operands, &outcome, &error);

	if (failure != RUN_FAILURE_NONE)
		return command_fail(failure == RUN_FAILURE_USAGE ? EXIT_USAGE : EXIT_EXECUTION,
				    &error);
	if (outcome.timed_out)
		return EXIT_TIMEOUT;
	return (enum exit_code)job_mirror_end(outcome.status);
}

const struct command command_run = {
	.name = "run",
	.operands = "[--] COMMAND [ARGUMENT]...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.operands_end_options = true,
	.summary = "Run a command in a jail that reaches the workspace only through a view",
	.example = "wardfs run --allow-net api.anthropic.com -- claude",
	.options = run_options,
	.repeatable_options = ALLOW_NET + 1, /* the --allow options come first */
	.run = run_command,
};
