/*
 * What is recorded of a launch. Its start and end go to a JSON Lines file and to SQLite; its calls
 * and connections to SQLite alone. With a workspace that is the run of its guard, so that the
 * server's calls stand among its file operations. Any thread may record.
 */
#pragma once

#include "audit/log.h"
#include "jail/net/proxy.h"
#include "launcher/package/package.h"

struct logbook {
	const char *name;
	const struct package *package; /* NULL for a command, or one that is not resolved */
	int lines_fd;		       /* each of these three may be missing */
	int guard;
	struct audit_log *log;

	pthread_mutex_t lock; /* guards the use of those, and the count */
	uint64_t call_count;
};

#define LOGBOOK_INIT                                                                   \
	{                                                                              \
		.lines_fd = -EBADF, .guard = -EBADF, .lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct ending {
	const char *outcome; /* success, timeout, killed or error */
	int status;	     /* the server's, as from waitpid */
	int64_t duration_ns;
};

/* Each does nothing where the settings turn that audit off. */
int logbook_open_lines(struct logbook *logbook, const struct launcher_settings *settings,
		       struct error *error);
int logbook_open_database(struct logbook *logbook, const struct config *config,
			  struct error *error);

/* In place of a database of its own. */
int logbook_join_guard(struct logbook *logbook, const char *control_socket, struct error *error);

/* GRANTED is as grants_describe gives it. No argument is recorded, since one may be a secret. */
int logbook_start(struct logbook *logbook, const char *program, const cJSON *granted,
		  struct error *error);
int logbook_end(struct logbook *logbook, const struct ending *ending, struct error *error);

/* Records what it can. CODE is one of launcher/failure.h. */
void logbook_error(struct logbook *logbook, int code, const char *message);

int logbook_call(struct logbook *logbook, const char *tool, uint64_t *ret_number);
int logbook_call_end(struct logbook *logbook, const struct audit_call_end *end);

/* A connection to an http server. */
int logbook_accept(struct logbook *logbook, const char *address);

/* For struct proxy_options, with the logbook as its context. */
int logbook_record_host(const struct proxy_verdict *verdict, void *context);

/* Returns once its own database has all of it. */
int logbook_close(struct logbook *logbook, struct error *error);
