/* The steps of a launch, and the judging of how its server ended. */
#include "launcher/server/launch.h"

#include <sys/wait.h>

#include "launcher/failure.h"
#include "launcher/package/admission.h"
#include "launcher/server/confine.h"
#include "launcher/server/session.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"

#define STATUS_NOT_FOUND 127
#define FEW_THREADS 32

struct launch {
	const struct launch_request *request;
	const struct launcher_settings *settings;
	struct server_workspace workspace;
	struct package *package; /* NULL for a command */
	struct manifest *manifest;
	struct grant_options options;
	struct grants grants;
	struct confinement confinement;
	struct launch_audit audit;
	struct server_session session;
	bool began;
};

static int fetch_package(struct launch *launch, struct error *error)
{
	struct package_request request = launch->request->package;

	int r = reference_parse(launch->request->reference, &request.reference, error);
	if (r < 0)
		return r;
	r = admission_resolve(&request, &launch->package, error);
	launch->audit.package = launch->package;
	if (r < 0)
		return r;

	launch->audit.name = launch->options.name = launch->package->name;
	launch->options.reference = launch->package->request.reference.name;
	return admission_fetch(launch->package, &launch->manifest, error);
}

static void log_withheld(const struct launch *launch)
{
	for (const cJSON *row = json_first(launch->grants.withheld); row; row = row->next)
		log_line("%s asks for %s; %s", launch->options.name, json_string(row, "request"),
			 json_string(row, "remedy"));
}

static int plan(struct launch *launch, struct error *error)
{
	const struct launch_request *request = launch->request;
	struct confinement *confinement = &launch->confinement;

	int r = server_workspace_load(&launch->workspace, &request->workspace, error);
	if (r < 0)
		return r;

	launch->options.workspace = launch->workspace.path;
	if (request->command)
		r = manifest_of_command(request->command, &launch->manifest, error);
	else
		r = fetch_package(launch, error);
	if (r < 0)
		return r;
	r = grants_decide(launch->manifest, &launch->options, &launch->grants, error);
	if (r < 0)
		return r;
	r = server_workspace_start(&launch->workspace, launch->options.name, error);
	if (r < 0)
		return r;

	/* The guards mount and scan meanwhile. */
	jail_spec_init(&confinement->spec);
	server_workspace_guard(&launch->workspace, &confinement->spec.layout);
	confinement->spec.proxy.record = launch_audit_record_host;
	confinement->spec.proxy.context = &launch->audit;
	return confine(confinement, launch->package, launch->manifest, &launch->grants, error);
}

static int record_start(struct launch *launch, struct error *error)
{
	auto_json cJSON *description = cJSON_CreateObject();

	if (!grants_describe(launch->manifest, &launch->grants, description))
		return error_wrap(error, -ENOMEM, "cannot record the start");
	return launch_audit_start(&launch->audit, launch->confinement.spec.command[0],
				  json_member(description, "granted"), error);
}

static int explain_failure(const struct launch *launch, struct error *error)
{
	const int status = launch->session.outcome.status;
	const int64_t processes = launch->grants.limits.processes;
	const bool has_run = WEXITSTATUS(status) != STATUS_NOT_FOUND;
	const char *files = has_run && !launch->package
				    ? "; if it misses files of its own, add --allow-read FOLDER"
				    : "";
	const char *programs = has_run && !launch->grants.subprocess
				       ? "; if it has to start programs, add --allow-subprocess"
				       : "";
	/* Node aborts without a word when it cannot start a thread. */
	const char *threads =
		has_run && processes && processes < FEW_THREADS
			? "; its limit on processes counts threads, and may be too low"
			: "";

	if (WIFSIGNALED(status))
		return error_set(error, -ECHILD, "%s was ended by a signal: %s%s",
				 launch->options.name, strsignal(WTERMSIG(status)), threads);
	return error_set(error, -ECHILD, "%s exited with %d%s%s%s", launch->options.name,
			 WEXITSTATUS(status), files, programs, threads);
}

/* A server that was told to end, or whose client stopped listening, has not failed. */
static int judge_outcome(const struct launch *launch, const char **ret_outcome, struct error *error)
{
	const struct server_session *session = &launch->session;
	const int unheard = session->down.write_failure;

	*ret_outcome = "error";
	if (session->failure == -EMLINK)
		return error_set(error, -EIO, "%s was ended: it left over %d calls unanswered",
				 launch->options.name, CALLS_MAX_OPEN);
	if (session->failure)
		return error_set(error, -EIO,
				 "%s was ended, as the audit cannot record its calls: %s",
				 launch->options.name, strerror(-session->failure));
	if (session->outcome.timed_out) {
		*ret_outcome = "timeout";
		return error_set(error, FAILURE_TIMEOUT, "%s was ended: it ran past its time limit",
				 launch->options.name);
	}
	if (unheard && unheard != -EPIPE && unheard != -ECONNRESET)
		return error_set(error, -EIO, "cannot pass on the output of %s: %s",
				 launch->options.name, strerror(-unheard));
	if (!session->was_terminated && !unheard && session->outcome.status != 0)
		return explain_failure(launch, error);

	*ret_outcome = session->outcome.status == 0 ? "success" : "killed";
	return 0;
}

static int serve(struct launch *launch, struct error *error)
{
	struct jail_spec *spec = &launch->confinement.spec;
	auto_jail struct jail *jail = NULL;
	struct launch_audit *audit = &launch->audit;
	struct error later;

	if (session_prepare(&launch->session, audit, launch->grants.port, spec, error) < 0 ||
	    server_workspace_open_jail(&launch->workspace, spec, audit, &jail, error) < 0 ||
	    record_start(launch, error) < 0)
		return -EIO;

	log_withheld(launch);
	if (launch->settings->log_level <= LOG_LEVEL_INFO)
		log_line("limits: %s", jail_describe_limits(jail));
	if (launch->settings->log_level <= LOG_LEVEL_INFO && launch->grants.port)
		log_line("%s is at http://127.0.0.1:%u", launch->options.name, launch->grants.port);

	const int64_t start_ns = clock_monotonic_ns();

	launch->began = true;
	session_run(&launch->session, jail);

	struct launch_end ending = { .status = launch->session.outcome.status,
				     .duration_ns = clock_monotonic_ns() - start_ns };
	const int r = judge_outcome(launch, &ending.outcome, error);
	const int recorded = launch_audit_end(audit, &ending, r < 0 ? &later : error);

	if (r < 0)
		return r;
	return recorded < 0 ? -EIO : 0;
}

static int plan_and_serve(struct launch *launch, struct error *error)
{
	struct error closing;

	int r = launch_audit_open_lines(&launch->audit, launch->settings, error);
	if (r == 0)
		r = plan(launch, error);
	if (r == 0)
		r = serve(launch, error);
	if (r < 0) {
		server_workspace_open_audit(&launch->workspace, &launch->request->workspace,
					    &launch->audit);
		launch_audit_error(&launch->audit, r, error->message);
	}

	const int own_closed = launch_audit_close(&launch->audit, &closing);
	const int views_closed = run_views_close(&launch->workspace.views, launch->began, &closing);

	if (r == 0 && (own_closed < 0 || views_closed < 0))
		return error_set(error, -EIO, "%s", closing.message);
	return r;
}

static void launch_free(struct launch *launch)
{
	session_release(&launch->session);
	confinement_release(&launch->confinement);
	grants_release(&launch->grants);
	manifest_free_scoped(&launch->manifest);
	package_free_scoped(&launch->package);
	server_workspace_release(&launch->workspace);
	free(launch);
}

int launch_run(const struct launch_request *request, int *ret_signal, struct error *error)
{
	struct launch *launch = calloc(1, sizeof(*launch));
	if (!launch)
		return error_set(error, -ENOMEM, "cannot launch it: out of memory");

	launch->request = request;
	launch->settings = request->settings;
	launch->options = request->options;
	launch->audit = (struct launch_audit)LAUNCH_AUDIT_INIT;
	launch->audit.name = launch->options.name = request->name;

	const int r = plan_and_serve(launch, error);

	*ret_signal = launch->session.signal;
	launch_free(launch);
	return r;
}

void launch_record_failure(const struct launch_request *request, int code, const char *message)
{
	scoped(server_workspace_release) struct server_workspace workspace = { 0 };
	struct launch_audit audit = LAUNCH_AUDIT_INIT;
	struct error ignored;

	audit.name = request->name;
	if (request->settings)
		launch_audit_open_lines(&audit, request->settings, &ignored);
	server_workspace_open_audit(&workspace, &request->workspace, &audit);
	launch_audit_error(&audit, code, message);
	launch_audit_close(&audit, &ignored);
}
