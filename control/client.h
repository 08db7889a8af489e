/*
 * Asks a view's guard for what system calls cannot carry. A connection serves one thread at a time,
 * and a guard takes CONTROL_MAX_CONNECTIONS. -ECONNRESET means that the guard has gone.
 *
 * A function with a RET_DENIAL returns 1 when it has filled that in, and else 0 or a negative
 * errno. A REPLY starts zeroed, and is to be released whatever the result.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "control/protocol.h"
#include "shared/base/error.h"
#include "shared/fs/draft.h"

/* Connections */

/* Returns the connection, a descriptor. */
int control_connect(const char *socket_path, struct error *error);

/* Calls VISIT with a connection to each live guard of a workspace, as long as it returns 0. */
int control_each_guard(const char *state_folder, int (*visit)(int connection, void *context),
		       void *context);

/* Sends REQUEST and waits for its reply. A notification that comes first sets RET_NOTIFIED. */
int control_ask(int connection, const struct control_request *request, struct control_reply *reply,
		bool *ret_notified);

/* Tool calls */

/* Readies a connection for the calling thread's tool calls, whose paths start at FOLDER. */
int control_enter(int connection, const char *folder);

/* Gives CONFIG the guard's values of the settings that an MCP server applies by itself. */
int control_adopt_settings(int connection, struct config *config, struct error *error);

/*
 * Starts a tool call in the audit. Until it ends, what the calling thread does in the view is tied
 * to it, and the view shows every outside change that finished before now. A call that is denied
 * has been recorded as ended.
 */
int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial);

/* The same for a tool that maxOperationsPerMinute does not count. */
int control_call_begin_uncounted(int connection, const char *tool, struct denial *ret_denial);

/*
 * A call that waits leaves its connection, and resumes later on any of the same process. -EBUSY
 * past CONTROL_MAX_WAITS; the call then goes on.
 */
int control_call_pause(int connection, uint64_t *ret_ticket);

/*
 * Nothing is recorded or counted anew, so this does not wait for the guard. The call must have some
 * reply from the guard before it touches the view.
 */
int control_call_resume(int connection, uint64_t ticket);

/*
 * Ties the calling thread to the call that LEADER, a thread of this process, has begun. It leaves
 * again with control_call_end, which then records nothing.
 */
int control_call_join(int connection, pid_t leader);

/* Why the guard last refused this call something, if it did. */
int control_call_denial(int connection, struct denial *ret_denial);

/* The same, and the guard forgets it, so that it is not taken for the cause of a later failure. */
int control_call_take_denial(int connection, struct denial *ret_denial);

/* CODE and RULE may be NULL; RULE is escaped, as in a denial. Returns once the end is recorded. */
int control_call_end(int connection, enum audit_result result, const char *code, const char *rule);

/* Ends a successful call without waiting. The guard records that by itself, unless it dies. */
int control_call_end_nowait(int connection);

/* Paths */

/* What policy says against reading or changing PATH. During a call a denial is recorded. */
int control_check(int connection, const char *path, bool changing, struct denial *ret_denial);

/* The same for a change to a tree that may not be there yet. */
int control_check_planned(int connection, const struct planned_change *change,
			  struct denial *ret_denial);

/*
 * Announces that the call will replace the file PATH, and gets a name for the draft beside it. That
 * is judged as PATH is, and is removed if it outlasts the call or the next announcement. Both this
 * and the draft's rename give -ESTALE unless the file on disk still agrees with BASIS.
 */
int control_draft(int connection, const char *path, const struct draft_basis *basis,
		  struct draft_name *ret_name);

/* When a file that may be read was made. PATH has no links. -ENODATA if that is not known. */
int control_birth(int connection, const char *path, time_t *ret_seconds);

/* Asks the index, during a call. RET_ANSWER may hold an earlier answer, which it releases. */
int control_query(int connection, const struct index_query *query, struct query_answer *ret_answer);

/* As explain_path, under the view's own policy, with the path's latest refusal if it had one. */
int control_explain(int connection, const char *path, cJSON **ret_explanation);

/* The journal */

/*
 * From here to its commit, what the call's threads change is one batch. The guard rolls it back if
 * the call ends or the connection closes first.
 */
int control_batch_begin(int connection, struct denial *ret_denial);
int control_batch_commit(int connection);

/* The reply's history has a line for each path that could not be rolled back. */
int control_batch_roll_back(int connection, struct control_reply *reply);

/*
 * Lists, diffs, marks or undoes the run's own changes. -ENOENT if there is no such checkpoint,
 * -EEXIST if there is one already, and -EWOULDBLOCK while a batch or another undo is at work.
 */
int control_history(int connection, const struct history_request *history,
		    struct control_reply *reply);

/*
 * Reservations. Instead of its result, a reply may hold a denial or a faulty pattern. -ETIMEDOUT
 * means that a stopped process holds the lock of the reservation store.
 */

/* The reply has the patterns, or the reservations in their way. -E2BIG if there are too many. */
int control_reserve(int connection, const struct reservation_request *wanted,
		    struct control_reply *reply);

/*
 * Joins the queue through a connection of its own, and returns that. Once it is readable the
 * patterns are held just long enough for control_reserve to renew them, or the wait is over.
 * Closing it leaves the queue. -EALREADY if there was no need to wait, -EUSERS if too many do.
 */
int control_queue(const char *socket_path, const char *folder,
		  const struct reservation_request *wanted, int64_t wait_ns);

/* With NULL for PATTERNS it releases all. */
int control_release(int connection, const struct text_list *patterns, struct control_reply *reply);

/* The reply has as many as fit, and their total. */
int control_reservations(int connection, int offset, struct control_reply *reply);

/* The team, which an agent reaches through its guard because that knows its name */

/* Fills ANSWER, also when the request is refused. */
int control_team_ask(int connection, const struct team_request *request,
		     struct team_answer *answer);

/* These settle a receipt, as team_settle does. The first needs the connection that got it. */
int control_team_confirm(int connection, int64_t receipt);
int control_team_give_back(int connection, int64_t receipt);

/* For the person. An agent's socket answers nothing from here on. */

/* The text of a symbolic link as it is on disk, where a view may show another. */
int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX]);

/* Has the guard of a live run mark a checkpoint. -ESRCH if no guard answers for that run. */
int control_mark_checkpoint(const char *state_folder, uint64_t run, const char *name);

/* The run's number, and what was refused in it. */
int control_summary(int connection, struct control_reply *reply);

/* Has the guard stop replaying outside changes in its own view, which would keep that busy. */
int control_announce_unmount(int connection);

/* Records that a jail's proxy admitted a host or, with a RULE, refused it. */
int control_record_host(int connection, const char *host_and_port, const char *rule);

/* The oldest open that waits for the person's consent. */
int control_question(int connection, struct control_reply *reply);

/* -ETIMEDOUT if that open is no longer waiting. */
int control_answer(int connection, int id, enum answer answer);

/* Consents to PATH for the rest of the run. -ENOENT if it is not among the askPaths. */
int control_grant(int connection, const char *path);

/* What a launcher sees of its server. Any number of these calls may be open on one connection. */

/* Takes the event's op, paths, result and rule. */
int control_relay_event(int connection, const struct audit_event *event);

/*
 * NUMBER counts from 1. A round trip would cost more than all the rest of relaying a call, so only
 * the first of every few waits, to learn that the audit has room for them all. The others fail
 * only if the guard has gone.
 */
int control_relay_call(int connection, const char *tool, uint64_t number);

/* Does not wait for the guard, which keeps room for it. */
int control_relay_end(int connection, const struct audit_call_end *end);
