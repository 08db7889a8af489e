#include "cli/run_options.h"
#include "cli/run_views.h"
#include "control/client.h"
#include "jail/job.h"
#include "run/home/person.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct run {
	const struct invocation *invocation;
	struct run_views views;
	struct jail_spec spec;
	struct allowlist allowlist;
	char folder[PATH_MAX];
	struct person person;

	bool began;
	struct jail_outcome outcome;
};

static const char *workspace_of(const struct run *run)
{
	return run->views.each[0].config->workspace_root;
}

static int refuse_nesting(struct error *error)
{
	if (!jail_encloses_us())
		return 0;
	return error_set(error, -EALREADY,
			 "this is already a wardfs jail, whose rules cover all that starts in it; "
			 "run the command by itself");
}

static int plan_jail(struct run *run, struct error *error)
{
	struct jail_spec *spec = &run->spec;

	jail_spec_init(spec);
	if (!getcwd(run->folder, PATH_MAX) || !path_below(run->folder, workspace_of(run)))
		text_copy(run->folder, PATH_MAX, workspace_of(run));
	spec->folder = run->folder;
	spec->command = run->invocation->operands;

	environment_inherit(&spec->environment);
	/* Root's tar gives files to their archived owners, which root cannot do in a jail. */
	if (geteuid() == 0 && !getenv("TAR_OPTIONS"))
		environment_set(&spec->environment, "TAR_OPTIONS", "--no-same-owner");

	run_views_guard(&run->views, &spec->layout);

	const int r = person_lay_out_home(&run->person, spec, error);

	return r < 0 ? r : run_options_apply(run->invocation, spec, &run->allowlist, error);
}

static int furnish(struct run *run, struct error *error)
{
	int r = person_bring(&run->person, &run->spec, error);

	if (r == 0)
		r = run_views_lay_out_repository(&run->views, &run->spec, error);
	return r;
}

static int load(struct run *run, struct error *error)
{
	char *const *command = run->invocation->operands;

	int r = refuse_nesting(error);
	if (r == 0)
		r = run_views_load(&run->views, run->invocation, error);
	if (r == 0)
		r = person_load(&run->person, run->views.each[0].config, command, error);
	if (r < 0)
		return r;

	for (size_t i = 0; i < run->views.count; i++) {
		r = config_name_agent(run->views.each[i].config,
				      person_agent_name(&run->person) ?: command[0]);
		if (r < 0)
			return error_wrap(error, r, "cannot name the agent");
	}
	return 0;
}

static int record_host(const struct proxy_verdict *verdict, void *connection)
{
	return control_record_host(*(int *)connection, verdict->target, verdict->rule);
}

static int run_jail(struct run *run, struct job *job, struct error *error)
{
	auto_close int connection = -EBADF;
	auto_jail struct jail *jail = NULL;

	if (run->spec.network == JAIL_NETWORK_PROXY) {
		connection = control_connect(run->views.each[0].access.control_socket, error);
		if (connection < 0)
			return connection;
		run->spec.proxy.record = record_host;
		run->spec.proxy.context = &connection;
	}

	int r = run_views_open_jail(&run->views, &run->spec, &jail, error);
	if (r == 0)
		r = person_begin(&run->person, error);
	if (r < 0)
		return r;

	if (*jail_describe_limits(jail))
		log_line("limits: %s", jail_describe_limits(jail));
	run->began = true;
	job_run(job, jail, &run->outcome);
	return 0;
}

static int run_job(struct run *run, struct error *error)
{
	struct job job;

	int r = furnish(run, error) ?: run_views_open(&run->views, error);
	if (r == 0)
		r = job_prepare(&job, &run->spec, error);
	if (r < 0)
		return r;

	r = run_jail(run, &job, error);
	job_release(&job);
	return r;
}

static enum exit_code carry_out(struct run *run)
{
	struct error error;
	struct error closing;

	if (load(run, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	/* The guards scan the workspace while the jail is planned. */
	int ran = run_views_spawn(&run->views, &error);
	const bool is_misused = ran == 0 && plan_jail(run, &error) < 0;

	if (ran == 0 && !is_misused)
		ran = run_job(run, &error);

	signal(SIGPIPE, SIG_IGN); /* whoever read standard error may have gone with the command */
	if (run->outcome.timed_out)
		log_line("%s was ended: it ran past --timeout", run->spec.command[0]);

	person_end(&run->person);
	const int closed = run_views_close(&run->views, run->began, &closing);

	if (run->began)
		person_summarize(&run->person);

	if (is_misused)
		return command_fail(EXIT_USAGE, &error);
	if (ran < 0 || closed < 0)
		return command_fail(EXIT_EXECUTION, ran < 0 ? &error : &closing);
	return run->outcome.timed_out ? EXIT_TIMEOUT : EXIT_OK;
}

static enum exit_code run_command(const struct invocation *invocation)
{
	struct run run = { .invocation = invocation };

	jail_fill_standard_streams();

	const enum exit_code code = carry_out(&run);

	person_release(&run.person);
	jail_spec_release(&run.spec);
	allowlist_release(&run.allowlist);
	run_views_release(&run.views);
	return code ?: (enum exit_code)job_mirror_end(run.outcome.status);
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
	.repeatable_options = RUN_REPEATABLE_OPTIONS,
	.run = run_command,
};
