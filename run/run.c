#include "run/run.h"

#include "control/client.h"
#include "jail/job.h"
#include "run/home/person.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct jailed_run {
	const struct run_request *request;
	char *const *command;
	struct run_views views;
	struct jail_spec spec;
	struct allowlist allowlist;
	char folder[PATH_MAX];
	struct person person;

	bool began;
	struct jail_outcome outcome;
};

static const char *workspace_of(const struct jailed_run *run)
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

static int plan_jail(struct jailed_run *run, struct error *error)
{
	struct jail_spec *spec = &run->spec;

	jail_spec_init(spec);
	if (!getcwd(run->folder, PATH_MAX) || !path_below(run->folder, workspace_of(run)))
		text_copy(run->folder, PATH_MAX, workspace_of(run));
	spec->folder = run->folder;
	spec->command = run->command;

	environment_inherit(&spec->environment);
	/* Root's tar gives files to their archived owners, which root cannot do in a jail. */
	if (geteuid() == 0 && !getenv("TAR_OPTIONS"))
		environment_set(&spec->environment, "TAR_OPTIONS", "--no-same-owner");

	run_views_guard(&run->views, &spec->layout);

	const int r = person_lay_out_home(&run->person, spec, error);

	return r < 0 ? r : run_grants_apply(run->request->grants, spec, &run->allowlist, error);
}

static int load(struct jailed_run *run, struct error *error)
{
	int r = refuse_nesting(error);
	if (r == 0)
		r = run_views_load(&run->views, run->request, error);
	if (r == 0)
		r = person_load(&run->person, run->views.each[0].config, run->command, error);
	if (r < 0)
		return r;
	return run_views_name_agent(&run->views, person_agent_name(&run->person) ?: run->command[0],
				    error);
}

static int record_host(const struct proxy_verdict *verdict, void *connection)
{
	return control_record_host(*(int *)connection, verdict->target, verdict->rule);
}

static int run_jail(struct jailed_run *run, struct job *job, struct error *error)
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

static int run_job(struct jailed_run *run, struct error *error)
{
	struct job job;

	int r = person_bring(&run->person, &run->spec, error);
	if (r == 0)
		r = run_views_lay_out_repository(&run->views, &run->spec, error);
	if (r == 0)
		r = run_views_open(&run->views, error);
	if (r == 0)
		r = job_prepare(&job, &run->spec, error);
	if (r < 0)
		return r;

	r = run_jail(run, &job, error);
	job_release(&job);
	return r;
}

static enum run_failure start_and_await(struct jailed_run *run, struct error *error)
{
	/* The guards scan the workspace while the jail is planned. */
	if (run_views_spawn(&run->views, error) < 0)
		return RUN_FAILURE_SETUP;
	if (plan_jail(run, error) < 0)
		return RUN_FAILURE_USAGE;
	return run_job(run, error) < 0 ? RUN_FAILURE_SETUP : RUN_FAILURE_NONE;
}

static enum run_failure carry_out(struct jailed_run *run, struct error *error)
{
	struct error closing;

	if (load(run, error) < 0)
		return RUN_FAILURE_USAGE;

	const enum run_failure failure = start_and_await(run, error);

	signal(SIGPIPE, SIG_IGN); /* whoever read standard error may have gone with the command */
	if (run->outcome.timed_out)
		log_line("%s was ended: it ran past --timeout", run->command[0]);

	person_end(&run->person);
	const int closed = run_views_close(&run->views, run->began, &closing);

	if (run->began)
		person_summarize(&run->person);
	if (failure != RUN_FAILURE_NONE || closed >= 0)
		return failure;
	*error = closing;
	return RUN_FAILURE_SETUP;
}

enum run_failure run_in_jail(const struct run_request *request, char *const *command,
			     struct jail_outcome *ret_outcome, struct error *error)
{
	struct jailed_run run = { .request = request, .command = command };

	jail_fill_standard_streams();

	const enum run_failure failure = carry_out(&run, error);

	*ret_outcome = run.outcome;
	person_release(&run.person);
	jail_spec_release(&run.spec);
	allowlist_release(&run.allowlist);
	run_views_release(&run.views);
	return failure;
}
