/*
 * One request on the control socket, and the handlers of the operations in control/protocol.h.
 *
 * A handler returns 0 or a negative errno, which becomes the reply. With 0 the reply is the
 * exchange's refusal if it has one, else what exchange_reply was given, else empty. The table in
 * listener.c says which handlers run with the guard locked.
 */
#pragma once

#include "control/protocol.h"
#include "fuse/control/listener.h"

struct control_exchange {
	struct guard *guard;
	struct control_connection *connection;
	const struct control_request *request;
	const char *path; /* the request's, from the workspace's root; NULL if it has none */
	struct refusal refusal;
	cJSON *reply; /* encoded */
};

/* Encodes REPLY at once, so that what it points to need not outlive the handler or its lock. */
int exchange_reply(struct control_exchange *exchange, const struct control_reply *reply);
#define REPLY(...) (&(const struct control_reply){ __VA_ARGS__ })

/* Turns a path from the connection's folder into one from the root. NULL for NULL, or too long. */
const char *exchange_resolve(const struct control_exchange *exchange, const char *given,
			     char ret_path[static PATH_MAX]);

/* False for NULL, for an absolute path, and for one with a "." or ".." in it. */
bool path_is_in_workspace(const char *path);

/* 0 if the audit is off or has room. Like the next, this needs the guard locked. */
int exchange_check_audit_room(const struct control_exchange *exchange);

/* Records an event of the peer's on the exchange's path, as refused if the exchange is. */
int exchange_record(struct control_exchange *exchange, const char *op, int result);

typedef int control_handler(struct control_exchange *exchange);

/* calls.c */
control_handler handle_enter, handle_settings, handle_call_begin, handle_call_pause,
	handle_call_resume, handle_call_join, handle_call_denial, handle_call_end;
void connection_end_calls(struct control_connection *connection);

/* paths.c */
control_handler handle_check, handle_check_planned, handle_draft, handle_birth, handle_query,
	handle_explain, handle_link_text;

/* history.c */
control_handler handle_batch_begin, handle_batch_commit, handle_batch_roll_back, handle_history,
	handle_checkpoint;
void connection_roll_back_batch(struct control_connection *connection); /* if it has one open */

/* watches.c */
control_handler handle_watch_add, handle_watch_remove, handle_watch_read, handle_watch_authors;
void connection_end_watches(struct control_connection *connection);

/* reservations.c */
control_handler handle_reserve, handle_queue, handle_release, handle_reservations;

/* team.c */
control_handler handle_team, handle_team_settle;
void connection_leave_team(struct control_connection *connection);

/* person.c */
control_handler handle_summary, handle_unmounting, handle_record_host, handle_question,
	handle_answer, handle_grant, handle_relay_event, handle_relay_call, handle_relay_end;
