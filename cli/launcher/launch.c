#include <sys/wait.h>

#include "cli/launcher/obtain.h"
#include "cli/launcher/offer.h"
#include "cli/launcher/venue.h"
#include "jail/job.h"
#include "launcher/failure.h"
#include "launcher/server/confine.h"
#include "launcher/server/session.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

#define FAILURE_TIMEOUT (-ETIME)
#define STATUS_NOT_FOUND 127
#define FEW_THREADS 32

struct launch {
	const struct invocation *invocation;
	struct launcher_settings *settings;
	struct venue venue;
	struct package *package; /* NULL for a command */
	struct manifest *manifest;
	struct offer offer;
	struct grants grants;
	struct confinement confinement;
	struct logbook logbook;
	struct session session;
	bool began;
};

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

/* Policy judges each step before the next is taken, so nothing that it refuses is downloaded. */
static int obtain(struct launch *launch, struct error *error)
{
	const struct launcher_settings *settings = launch->settings;
	struct package_request request;

	const int r = obtain_request(launch->invocation, settings, launch->invocation->operands[0],
				     &request, error)
			      ?: obtain_admitted(&request, &launch->package, error);
	struct package *package = launch->package;

	launch->logbook.package = package;
	if (r < 0)
		return r;

	launch->logbook.name = launch->offer.name = package->name;
	launch->offer.reference = package->request.reference.name;
	return obtain_whole(package, &launch->manifest, error);
}

static void tell_withheld(const struct launch *launch)
{
	for (const cJSON *row = json_first(launch->grants.withheld); row; row = row->next)
		log_line("%s asks for %s; %s", launch->offer.name, json_string(row, "request"),
			 json_string(row, "remedy"));
}

static int plan(struct launch *launch, struct error *error)
{
	const struct invocation *invocation = launch->invocation;
	struct confinement *confinement = &launch->confinement;

	int r = offer_read(invocation, launch->settings, &launch->offer, error)
			?: venue_load(&launch->venue, invocation, error);
	if (r < 0)
		return r;

	launch->offer.workspace = launch->venue.workspace;
	r = is_command(invocation)
		    ? manifest_of_command(invocation->operands, &launch->manifest, error)
		    : obtain(launch, error);
	r = r ?: grants_decide(launch->manifest, &launch->offer, &launch->grants, error)
		      ?: venue_start(&launch->venue, launch->offer.name, error);
	if (r < 0)
		return r;

	/* The guards mount and scan meanwhile. */
	jail_spec_init(&confinement->spec);
	venue_guard(&launch->venue, &confinement->spec.layout);
	confinement->spec.proxy.record = logbook_record_host;
	confinement->spec.proxy.context = &launch->logbook;
	return confine(confinement, launch->package, launch->manifest, &launch->grants, error);
}

static int record_start(struct launch *launch, struct error *error)
{
	auto_json cJSON *description = cJSON_CreateObject();

	if (!grants_describe(launch->manifest, &launch->grants, description))
		return error_wrap(error, -ENOMEM, "cannot record the start");
	return logbook_start(&launch->logbook, launch->confinement.spec.command[0],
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
				 launch->offer.name, strsignal(WTERMSIG(status)), threads);
	return error_set(error, -ECHILD, "%s exited with %d%s%s%s", launch->offer.name,
			 WEXITSTATUS(status), files, programs, threads);
}

/* A server that was told to end, or whose client stopped listening, has not failed. */
static int judge(const struct launch *launch, const char **ret_outcome, struct error *error)
{
	const struct session *session = &launch->session;
	const int unheard = session->down.write_failure;

	*ret_outcome = "error";
	if (session->failure == -EMLINK)
		return error_set(error, -EIO, "%s was ended: it left over %d calls unanswered",
				 launch->offer.name, CALLS_MAX_OPEN);
	if (session->failure)
		return error_set(error, -EIO,
				 "%s was ended, as the audit cannot record its calls: %s",
				 launch->offer.name, strerror(-session->failure));
	if (session->outcome.timed_out) {
		*ret_outcome = "timeout";
		return error_set(error, FAILURE_TIMEOUT, "%s was ended: it ran past its time limit",
				 launch->offer.name);
	}
	if (unheard && unheard != -EPIPE && unheard != -ECONNRESET)
		return error_set(error, -EIO, "cannot pass on the output of %s: %s",
				 launch->offer.name, strerror(-unheard));
	if (!session->was_terminated && !unheard && session->outcome.status != 0)
		return explain_failure(launch, error);

	*ret_outcome = session->outcome.status == 0 ? "success" : "killed";
	return 0;
}

static int serve(struct launch *launch, struct error *error)
{
	struct jail_spec *spec = &launch->confinement.spec;
	auto_jail struct jail *jail = NULL;
	struct logbook *logbook = &launch->logbook;
	struct error later;

	if (session_prepare(&launch->session, logbook, launch->grants.port, spec, error) < 0 ||
	    venue_open_jail(&launch->venue, spec, logbook, &jail, error) < 0 ||
	    record_start(launch, error) < 0)
		return -EIO;

	tell_withheld(launch);
	if (launch->settings->log_level <= LOG_LEVEL_INFO)
		log_line("limits: %s", jail_describe_limits(jail));
	if (launch->settings->log_level <= LOG_LEVEL_INFO && launch->grants.port)
		log_line("%s is at http://127.0.0.1:%u", launch->offer.name, launch->grants.port);

	const int64_t start_ns = clock_monotonic_ns();

	launch->began = true;
	session_run(&launch->session, jail);

	struct ending ending = { .status = launch->session.outcome.status,
				 .duration_ns = clock_monotonic_ns() - start_ns };
	const int r = judge(launch, &ending.outcome, error);
	const int recorded = logbook_end(logbook, &ending, r < 0 ? &later : error);

	return r ?: (recorded < 0 ? -EIO : 0);
}

static int carry_out(struct launch *launch, struct error *error)
{
	struct error closing;

	int r = obtain_settings(launch->invocation, &launch->settings, error)
			?: logbook_open_lines(&launch->logbook, launch->settings, error)
			?: plan(launch, error)
			?: serve(launch, error);
	if (r < 0) {
		venue_open_logbook(&launch->venue, launch->invocation, &launch->logbook);
		logbook_error(&launch->logbook, r, error->message);
	}

	const int own_closed = logbook_close(&launch->logbook, &closing);
	const int closed =
		run_views_close(&launch->venue.views, launch->began, &closing) ?: own_closed;

	return r == 0 && closed < 0 ? error_set(error, -EIO, "%s", closing.message) : r;
}

static void release(struct launch *launch)
{
	session_release(&launch->session);
	confinement_release(&launch->confinement);
	grants_release(&launch->grants);
	manifest_free_scoped(&launch->manifest);
	package_free_scoped(&launch->package);
	venue_release(&launch->venue);
	launcher_settings_free_scoped(&launch->settings);
	free(launch);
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

static enum exit_code run(const struct invocation *invocation)
{
	struct error error;

	if (check_operands(invocation, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	struct launch *launch = calloc(1, sizeof(*launch));
	if (!launch) {
		log_line("cannot launch it: out of memory");
		return EXIT_EXECUTION;
	}

	jail_fill_standard_streams();
	launch->invocation = invocation;
	launch->logbook = (struct logbook)LOGBOOK_INIT;
	launch->logbook.name = launch->offer.name = name_as_typed(invocation);

	const int r = carry_out(launch, &error);
	const int signal = launch->session.signal;

	release(launch);
	if (r == FAILURE_TIMEOUT)
		return command_fail(EXIT_TIMEOUT, &error);
	if (r < 0)
		return obtain_fail(r, &error);
	return signal ? (enum exit_code)job_mirror_end(W_EXITCODE(0, signal)) : EXIT_OK;
}

const struct command command_launch = {
	.name = "launch",
	.operands = "REFERENCE | -- COMMAND [ARGUMENT]...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.summary = "Run someone else's MCP server in a jail, with only what you grant it",
	.example = "wardfs launch --workspace ~/project filesystem.mcpb",
	.options =
		(const struct command_option[]){
			OFFER_OPTIONS, OBTAIN_OPTIONS, OBTAIN_OPTION_NO_CACHE, { 0 } },
	.repeatable_options = OFFER_REPEATABLE_OPTIONS,
	.run = run,
};
