/*
 * The audit of a launch. Its start and end go to a JSON Lines file and to SQLite; its tool calls
 * and connections to SQLite alone. With a workspace they are sent to its guard, so that the
 * server's calls stand among its file operations. Any thread may record.
 */
#pragma once

#include "audit/log.h"
#include "jail/net/proxy.h"
#include "launcher/package/package.h"

struct launch_audit {
	const char *name;
	const struct package *package; /* NULL for a command, or one that is not resolved */
	int lines_fd;		       /* the JSON Lines file; negative if there is none */
	int guard;		       /* the connection to the guard; negative if there is none */
	struct audit_log *log;	       /* our own database, without a guard; may be NULL */

	pthread_mutex_t lock; /* guards the use of guard, log and call_count */
	uint64_t call_count;
};

#define LAUNCH_AUDIT_INIT                                                              \
	{                                                                              \
		.lines_fd = -EBADF, .guard = -EBADF, .lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct launch_end {
	const char *outcome; /* success, timeout, killed or error */
	int status;	     /* the server's, as from waitpid */
	int64_t duration_ns;
};

/* Each does nothing where the settings turn that audit off. */
int launch_audit_open_lines(struct launch_audit *audit, const struct launcher_settings *settings,
			    struct error *error);
int launch_audit_open_database(struct launch_audit *audit, const struct config *config,
			       struct error *error);

/* Records through a guard, in place of a database of our own. */
int launch_audit_join_guard(struct launch_audit *audit, const char *control_socket,
			    struct error *error);

/* GRANTED is as grants_describe gives it. No argument is recorded, since one may be a secret. */
int launch_audit_start(struct launch_audit *audit, const char *program, const cJSON *granted,
		       struct error *error);
int launch_audit_end(struct launch_audit *audit, const struct launch_end *ending,
		     struct error *error);

/* Records a failed launch, as far as it can. CODE is one of launcher/failure.h. */
void launch_audit_error(struct launch_audit *audit, int code, const char *message);

int launch_audit_call(struct launch_audit *audit, const char *tool, uint64_t *ret_number);
int launch_audit_call_end(struct launch_audit *audit, const struct audit_call_end *end);

/* Records a client's connection to an http server. */
int launch_audit_accept(struct launch_audit *audit, const char *address);

/* Records a verdict of the jail's proxy. For struct proxy_options, with the audit as CONTEXT. */
int launch_audit_record_host(const struct proxy_verdict *verdict, void *context);

/* Returns once every record is in our own database. */
int launch_audit_close(struct launch_audit *audit, struct error *error);
