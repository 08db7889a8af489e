/*
 * Writing a launch's records. Each line of the JSON Lines file is one write, so that launchers can
 * share the file.
 */
#include "launcher/server/audit.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "control/client.h"
#include "launcher/failure.h"
#include "launcher/package/package.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define SIGNAL_BASE 128 /* as shells report a death by a signal */

/* Opens the file, and makes it and its folders for their owner alone. Returns the descriptor. */
static int lines_open(const char *path)
{
	char folder[PATH_MAX];

	/* Whatever goes wrong here, the open reports it. */
	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	folder_make_all(AT_FDCWD, folder, 0700);
	return checked(open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK | O_CLOEXEC,
			    0600));
}

static bool add_if_known(cJSON *line, const char *key, const char *text)
{
	return !*text || json_add_escaped(line, key, text);
}

/* Starts a line with the members that all have. PACKAGE may be NULL. NULL when out of memory. */
static cJSON *lines_begin(const char *event, const char *name, const struct package *package)
{
	auto_json cJSON *line = cJSON_CreateObject();
	bool is_whole = json_add_escaped(line, "timestamp",
					 clock_format(timespec_from_ns(clock_wall_ns())).text) &&
			json_add_escaped(line, "event", event) &&
			cJSON_AddNumberToObject(line, "pid", getpid()) &&
			json_add_escaped(line, "package", name);

	if (is_whole && package)
		is_whole = add_if_known(line, "version", package->version) &&
			   add_if_known(line, "git_sha", package->git_sha) &&
			   add_if_known(line, "digest", package->bundle.digest.text);
	return is_whole ? take_ptr(&line) : NULL;
}

static int lines_append(int fd, const cJSON *line)
{
	auto_free char *text = cJSON_PrintUnformatted(line);
	if (!text)
		return -ENOMEM;

	const size_t length = strlen(text);

	text[length] = '\n';
	return file_write_all(fd, text, length + 1);
}

int launch_audit_open_lines(struct launch_audit *audit, const struct launcher_settings *settings,
			    struct error *error)
{
	if (!settings->audit_enabled)
		return 0;

	audit->lines_fd = lines_open(settings->audit_log_file);
	if (audit->lines_fd < 0)
		return error_set(error, -EIO,
				 "cannot open the audit log %s: %s; set audit_log_file",
				 settings->audit_log_file, strerror(-audit->lines_fd));
	return 0;
}

int launch_audit_open_database(struct launch_audit *audit, const struct config *config,
			       struct error *error)
{
	char folder[PATH_MAX];
	const struct audit_run run = { folder, config->workspace_root, config->agent, "launch", 0,
				       config };

	if (!config->enable_audit_log)
		return 0;
	const int r = state_create(config, folder, error);
	if (r < 0)
		return r;
	return audit_log_open(&run, &audit->log, error);
}

int launch_audit_join_guard(struct launch_audit *audit, const char *control_socket,
			    struct error *error)
{
	audit->guard = control_connect(control_socket, error);
	return MIN(audit->guard, 0);
}

static int add_event(struct launch_audit *audit, struct audit_event event)
{
	HOLD(&audit->lock);

	event.bytes = -1;
	event.pid = getpid();
	if (audit->guard >= 0)
		return control_relay_event(audit->guard, &event);
	if (!audit->log)
		return 0;
	const int r = audit_log_check_room(audit->log);
	if (r < 0)
		return r;
	return audit_log_event(audit->log, &event);
}

static int add_line(const struct launch_audit *audit, const cJSON *line, bool is_whole)
{
	if (audit->lines_fd < 0)
		return 0;
	return is_whole ? lines_append(audit->lines_fd, line) : -ENOMEM;
}

int launch_audit_start(struct launch_audit *audit, const char *program, const cJSON *granted,
		       struct error *error)
{
	const struct package *package = audit->package;
	auto_json cJSON *line = lines_begin("start", audit->name, package);
	bool is_whole = json_add_escaped(line, "entrypoint", program);
	char what[PATH_MAX];

	for (const cJSON *member = granted->child; is_whole && member; member = member->next)
		is_whole =
			cJSON_AddItemToObject(line, member->string, cJSON_Duplicate(member, true));
	if (package)
		snprintf(what, sizeof(what), "%s %s", package->version,
			 package->bundle.digest.text);

	const struct audit_event event = { .op = "launch",
					   .path = audit->name,
					   .path2 = package ? what : program };
	int r = add_line(audit, line, is_whole);
	if (r == 0)
		r = add_event(audit, event);
	return r < 0 ? error_wrap(error, r, "%s is not started, as the audit cannot record that",
				  audit->name)
		     : 0;
}

int launch_audit_end(struct launch_audit *audit, const struct launch_end *ending,
		     struct error *error)
{
	const int code = WIFSIGNALED(ending->status) ? SIGNAL_BASE + WTERMSIG(ending->status)
						     : WEXITSTATUS(ending->status);
	auto_json cJSON *line = lines_begin("end", audit->name, audit->package);
	char duration[32];
	char what[64];

	snprintf(duration, sizeof(duration), "%.3fs", (double)ending->duration_ns / NS_PER_SECOND);
	snprintf(what, sizeof(what), "%s %d", ending->outcome, code);

	const bool is_whole = cJSON_AddStringToObject(line, "duration", duration) &&
			      cJSON_AddNumberToObject(line, "exit_code", code) &&
			      cJSON_AddStringToObject(line, "outcome", ending->outcome);
	const int in_lines = add_line(audit, line, is_whole);
	const struct audit_event event = {
		.op = "exit",
		.path = audit->name,
		.path2 = what,
		.result = text_equal(ending->outcome, "success") ? AUDIT_OK : AUDIT_ERROR,
	};

	int r = add_event(audit, event);
	if (r == 0)
		r = in_lines;

	return r < 0 ? error_wrap(error, r, "the audit lacks the end of %s", audit->name) : 0;
}

void launch_audit_error(struct launch_audit *audit, int code, const char *message)
{
	auto_json cJSON *line = lines_begin("error", audit->name, audit->package);

	add_line(audit, line, json_add_escaped(line, "error", message));
	add_event(audit, (struct audit_event){
				 .op = "launch",
				 .path = audit->name,
				 .path2 = message,
				 .result = code == FAILURE_REFUSED ? AUDIT_DENIED : AUDIT_ERROR,
			 });
}

int launch_audit_call(struct launch_audit *audit, const char *tool, uint64_t *ret_number)
{
	HOLD(&audit->lock);

	*ret_number = ++audit->call_count;
	if (audit->guard >= 0)
		return control_relay_call(audit->guard, tool, *ret_number);
	if (!audit->log)
		return 0;
	const int r = audit_log_check_room(audit->log);
	if (r < 0)
		return r;
	return audit_log_call(audit->log,
			      &(struct audit_call){ *ret_number, tool, NULL, getpid() });
}

int launch_audit_call_end(struct launch_audit *audit, const struct audit_call_end *end)
{
	HOLD(&audit->lock);

	if (audit->guard >= 0)
		return control_relay_end(audit->guard, end);
	return audit->log ? audit_log_call_end(audit->log, end) : 0;
}

int launch_audit_accept(struct launch_audit *audit, const char *address)
{
	return add_event(audit, (struct audit_event){ .op = "accept", .path = address });
}

int launch_audit_record_host(const struct proxy_verdict *verdict, void *context)
{
	struct launch_audit *audit = context;

	if (verdict->rule)
		log_line("%s was refused %s; grant it with --allow-net %s", audit->name,
			 verdict->target, verdict->remedy);
	return add_event(audit, (struct audit_event){
					.op = "connect",
					.path = verdict->target,
					.result = verdict->rule ? AUDIT_DENIED : AUDIT_OK,
					.rule = verdict->rule,
				});
}

int launch_audit_close(struct launch_audit *audit, struct error *error)
{
	close_scoped(&audit->lines_fd);
	close_scoped(&audit->guard);
	audit->lines_fd = audit->guard = -EBADF;
	return audit->log ? audit_log_close(take_ptr(&audit->log), error) : 0;
}
