#include "launcher/audit/logbook.h"

#include <sys/wait.h>

#include "control/client.h"
#include "launcher/audit/lines.h"
#include "launcher/failure.h"
#include "shared/base/clock.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define SIGNAL_BASE 128 /* as shells report a death by a signal */

int logbook_open_lines(struct logbook *logbook, const struct launcher_settings *settings,
		       struct error *error)
{
	if (!settings->audit_enabled)
		return 0;

	logbook->lines_fd = lines_open(settings->audit_log_file);
	if (logbook->lines_fd < 0)
		return error_set(error, -EIO,
				 "cannot open the audit log %s: %s; set audit_log_file",
				 settings->audit_log_file, strerror(-logbook->lines_fd));
	return 0;
}

int logbook_open_database(struct logbook *logbook, const struct config *config, struct error *error)
{
	char folder[PATH_MAX];
	const struct audit_run run = { folder, config->workspace_root, config->agent, "launch", 0,
				       config };

	if (!config->enable_audit_log)
		return 0;
	return state_create(config, folder, error) ?: audit_log_open(&run, &logbook->log, error);
}

int logbook_join_guard(struct logbook *logbook, const char *control_socket, struct error *error)
{
	logbook->guard = control_connect(control_socket, error);
	return MIN(logbook->guard, 0);
}

static int add_event(struct logbook *logbook, struct audit_event event)
{
	HOLD(&logbook->lock);

	event.bytes = -1;
	event.pid = getpid();
	if (logbook->guard >= 0)
		return control_relay_event(logbook->guard, &event);
	if (!logbook->log)
		return 0;
	return audit_log_check_room(logbook->log) ?: audit_log_event(logbook->log, &event);
}

static int add_line(const struct logbook *logbook, const cJSON *line, bool is_whole)
{
	if (logbook->lines_fd < 0)
		return 0;
	return is_whole ? lines_append(logbook->lines_fd, line) : -ENOMEM;
}

int logbook_start(struct logbook *logbook, const char *program, const cJSON *granted,
		  struct error *error)
{
	const struct package *package = logbook->package;
	auto_json cJSON *line = lines_begin("start", logbook->name, package);
	bool is_whole = json_add_escaped(line, "entrypoint", program);
	char what[PATH_MAX];

	for (const cJSON *member = granted->child; is_whole && member; member = member->next)
		is_whole =
			cJSON_AddItemToObject(line, member->string, cJSON_Duplicate(member, true));
	if (package)
		snprintf(what, sizeof(what), "%s %s", package->version,
			 package->bundle.digest.text);

	const int r =
		add_line(logbook, line, is_whole)
			?: add_event(logbook,
				     (struct audit_event){ .op = "launch",
							   .path = logbook->name,
							   .path2 = package ? what : program });
	return r < 0 ? error_wrap(error, r, "%s is not started, as the audit cannot record that",
				  logbook->name)
		     : 0;
}

int logbook_end(struct logbook *logbook, const struct ending *ending, struct error *error)
{
	const int code = WIFSIGNALED(ending->status) ? SIGNAL_BASE + WTERMSIG(ending->status)
						     : WEXITSTATUS(ending->status);
	auto_json cJSON *line = lines_begin("end", logbook->name, logbook->package);
	char duration[32];
	char what[64];

	snprintf(duration, sizeof(duration), "%.3fs", (double)ending->duration_ns / NS_PER_SECOND);
	snprintf(what, sizeof(what), "%s %d", ending->outcome, code);

	const bool is_whole = cJSON_AddStringToObject(line, "duration", duration) &&
			      cJSON_AddNumberToObject(line, "exit_code", code) &&
			      cJSON_AddStringToObject(line, "outcome", ending->outcome);
	const int in_lines = add_line(logbook, line, is_whole);
	const int r =
		add_event(logbook,
			  (struct audit_event){
				  .op = "exit",
				  .path = logbook->name,
				  .path2 = what,
				  .result = text_equal(ending->outcome, "success") ? AUDIT_OK
										   : AUDIT_ERROR,
			  })
			?: in_lines;

	return r < 0 ? error_wrap(error, r, "the audit lacks the end of %s", logbook->name) : 0;
}

void logbook_error(struct logbook *logbook, int code, const char *message)
{
	auto_json cJSON *line = lines_begin("error", logbook->name, logbook->package);

	add_line(logbook, line, json_add_escaped(line, "error", message));
	add_event(logbook, (struct audit_event){
				   .op = "launch",
				   .path = logbook->name,
				   .path2 = message,
				   .result = code == FAILURE_REFUSED ? AUDIT_DENIED : AUDIT_ERROR,
			   });
}

int logbook_call(struct logbook *logbook, const char *tool, uint64_t *ret_number)
{
	HOLD(&logbook->lock);

	*ret_number = ++logbook->call_count;
	if (logbook->guard >= 0)
		return control_relay_call(logbook->guard, tool, *ret_number);
	if (!logbook->log)
		return 0;
	return audit_log_check_room(logbook->log)
		       ?: audit_log_call(logbook->log,
					 &(struct audit_call){ *ret_number, tool, NULL, getpid() });
}

int logbook_call_end(struct logbook *logbook, const struct audit_call_end *end)
{
	HOLD(&logbook->lock);

	if (logbook->guard >= 0)
		return control_relay_end(logbook->guard, end);
	return logbook->log ? audit_log_call_end(logbook->log, end) : 0;
}

int logbook_accept(struct logbook *logbook, const char *address)
{
	return add_event(logbook, (struct audit_event){ .op = "accept", .path = address });
}

int logbook_record_host(const struct proxy_verdict *verdict, void *context)
{
	struct logbook *logbook = context;

	if (verdict->rule)
		log_line("%s was refused %s; grant it with --allow-net %s", logbook->name,
			 verdict->target, verdict->remedy);
	return add_event(logbook, (struct audit_event){
					  .op = "connect",
					  .path = verdict->target,
					  .result = verdict->rule ? AUDIT_DENIED : AUDIT_OK,
					  .rule = verdict->rule,
				  });
}

int logbook_close(struct logbook *logbook, struct error *error)
{
	close_scoped(&logbook->lines_fd);
	close_scoped(&logbook->guard);
	logbook->lines_fd = logbook->guard = -EBADF;
	return logbook->log ? audit_log_close(take_ptr(&logbook->log), error) : 0;
}
