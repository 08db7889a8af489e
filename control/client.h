#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "audit/log.h"
#include "control/protocol.h"
#include "control/wire.h"
#include "policy/denial.h"
#include "search/query.h"
#include "shared/base/error.h"
#include "shared/config/config.h"
#include "shared/fs/draft.h"
#include "shared/json/json.h"
#include "team/request.h"

/*
 * Asks a view's guard for what system calls cannot carry. A connection serves one thread at a time,
 * and a guard takes CONTROL_MAX_CONNECTIONS. -ECONNRESET means that the guard has gone.
 */

/* Returns the connection, a descriptor. */
int control_connect(const char *socket_path, struct error *error);

/* Sends REQUEST, to which OP and PATH are added, and waits for the reply. */
int control_ask(int connection, const char *op, const char *path, cJSON *request,
		cJSON **ret_reply);

/* The same for a reply that holds nothing. */
int control_tell(int connection, const char *op, const char *path, cJSON *request);

/* Gets no answer. A connection's requests are taken in order, so later ones see its effect. */
int control_tell_unheeded(int connection, const char *op, cJSON *request);

/* The same for a reply that holds only a refusal, if that: 1 with RET_DENIAL, or 0. */
int control_ask_for_denial(int connection, const char *op, const char *path, cJSON *request,
			   struct denial *ret_denial);

/* Readies a connection for the calling thread's tool calls, whose paths start at FOLDER. */
int control_enter(int connection, const char *folder);

/*
 * Starts a tool call in the audit. Until it ends, what the calling thread does in the view is tied
 * to it, and the view shows every outside change that finished before now. Returns 1 with
 * RET_DENIAL when the call may not run; it has then been recorded as ended.
 */
int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial);

/*
 * Ties the calling thread to the call that LEADER, a thread of this process, has begun. It leaves
 * again with control_call_end, which then records nothing.
 */
int control_call_join(int connection, pid_t leader);

/* Why the guard last refused this call something: 1 with RET_DENIAL, or 0 if it refused nothing. */
int control_call_denial(int connection, struct denial *ret_denial);

/* The same, and the guard forgets it, so that it is not taken for the cause of a later failure. */
int control_call_take_denial(int connection, struct denial *ret_denial);

/* CODE and RULE may be NULL. Returns once the end is recorded. */
int control_call_end(int connection, enum audit_result result, const char *code, const char *rule);

/* Ends a successful call without waiting. The guard records that by itself, unless it dies. */
int control_call_end_nowait(int connection);

/*
 * What policy says against reading or changing a workspace path, without touching it: 1 with
 * RET_DENIAL, which during a call is recorded as a refusal, or 0.
 */
int control_check(int connection, const char *path, bool changing, struct denial *ret_denial);

/*
 * Announces that the call will replace the file PATH, and gets a name for the draft beside it. That
 * is judged as PATH is, and is removed if it outlasts the call or the next announcement. Both this
 * and the draft's rename give -ESTALE unless the file on disk still agrees with BASIS.
 */
int control_draft(int connection, const char *path, const struct draft_basis *basis,
		  struct draft_name *ret_name);

/* As explain_path, under the view's own policy, with the path's latest refusal if it had one. */
int control_explain(int connection, const char *path, cJSON **ret_explanation);

/* When a file that may be read was made. PATH has no links. -ENODATA if that is not known. */
int control_birth(int connection, const char *path, time_t *ret_seconds);

/* Asks the index, during a call. RET_ANSWER may hold an earlier answer, which it releases. */
int control_query(int connection, const struct index_query *query, struct query_answer *ret_answer);

/* A tool call that waits leaves its connection, and goes on later on any of the same process. */

/* As control_call_begin, for a tool that maxOperationsPerMinute does not count. */
int control_call_begin_uncounted(int connection, const char *tool, struct denial *ret_denial);

/* -EBUSY past the limit; the call then goes on. */
int control_call_pause(int connection, uint64_t *ret_ticket);

/*
 * Nothing is recorded or counted anew, and so nothing is waited for: the call must have an answer
 * from the guard before it touches the view.
 */
int control_call_resume(int connection, uint64_t ticket);

/* What a tool call may ask of its run's journal. All of it is answered on an agent's socket too. */

/*
 * From here to its commit, what the call's threads change is one batch. The guard rolls it back if
 * the call ends or the connection closes first. Returns 1 with RET_DENIAL if it cannot be had.
 */
int control_batch_begin(int connection, struct denial *ret_denial);
int control_batch_commit(int connection);

/* The reply's "text" has a line for each path that was left, and "lines" counts them. */
int control_batch_roll_back(int connection, cJSON **ret_reply);

enum planned_change_kind {
	PLANNED_CREATE, /* or replace */
	PLANNED_DELETE,
	PLANNED_MOVE,
};

struct planned_change {
	enum planned_change_kind change;
	const char *path; /* with no link on the way; it need not exist yet */
	const char *to;	  /* NULL but for a move */
	mode_t type;
	int64_t size; /* of a file that is created */
};

/* What policy would say: 1 with RET_DENIAL, which is recorded as a refusal, or 0. */
int control_check_planned(int connection, const struct planned_change *planned_change,
			  struct denial *ret_denial);

enum history_action {
	HISTORY_CHANGES,
	HISTORY_DIFF,
	HISTORY_CHECKPOINT,
	HISTORY_PLAN,
	HISTORY_UNDO,
};

struct history_request {
	enum history_action action;
	const char *checkpoint; /* may be NULL */
	const cJSON *paths;	/* an array of workspace paths, escaped */
	int offset;		/* lines to pass over */
};

/*
 * The reply has "text", and "next" if more lines follow; "checkpoint" if one was marked; "failed"
 * after an undo. -ENOENT if there is no such checkpoint, -EEXIST if there is one already, and
 * -EWOULDBLOCK while a batch or another undo is at work.
 */
int control_history(int connection, const struct history_request *history, cJSON **ret_reply);

/* The settings that an MCP server applies by itself. In a jail it gets them from the guard. */

/* The guard's side: adds them to REPLY. */
int control_describe_settings(const struct config *config, cJSON *reply);

/* Gives CONFIG the guard's values. If it is read-only, it stays so. */
int control_adopt_settings(int connection, struct config *config, struct error *error);

/*
 * Asks a guard about reservations. A request holds "patterns" (escaped, from the connection's
 * folder) and, to reserve, "seconds" and "reason". Instead of its result, a reply may hold a
 * "denial", or a faulty "pattern" and its "problem". -ETIMEDOUT means that a stopped process holds
 * the board's lock.
 */

#define CONTROL_MAX_PATTERNS 100
#define CONTROL_MAX_QUEUED 8 /* of a view; each has a connection */

/*
 * The reply has "conflicts"; or "reserved" and "expires_at", with "unsettled" if another view's
 * change is still under way. -E2BIG when the workspace has too many.
 */
int control_reserve(int connection, const cJSON *request, cJSON **ret_reply);

/*
 * Joins the queue through a connection of its own, and returns that. Once it is readable the
 * patterns are held just long enough for control_reserve to renew them, or the wait is over.
 * Closing it leaves the queue. -EALREADY if there was no need to wait, -EUSERS if too many do.
 */
int control_queue(const char *socket_path, const char *folder, const cJSON *request,
		  int64_t wait_ns);

/* Without patterns it releases all. The reply has "released". */
int control_release(int connection, const cJSON *request, cJSON **ret_reply);

/* The reply has "reservations", as many as fit, and their "total". */
int control_reservations(int connection, int offset, cJSON **ret_reply);

/* An agent reaches the team through its guard, which knows its name. */

/* Fills ANSWER, also when the request is refused. */
int control_team_ask(int connection, const struct team_request *request,
		     struct team_answer *answer);

/* These settle a receipt, as team_settle does. The first needs the connection that got it. */
int control_team_confirm(int connection, int64_t receipt);
int control_team_give_back(int connection, int64_t receipt);

/*
 * Records in a view's audit what a launcher sees of its server. Unlike the calls of client.h, any
 * number of these may be open on one connection. They are not answered on an agent's socket.
 */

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

/* What is asked of a guard on the person's behalf. An agent's socket answers none of it. */

/* The text of a symbolic link as it is on disk, where a view may show another. */
int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX]);

/* Records that a jail's proxy admitted a host or, with a RULE, refused it. */
int control_record_host(int connection, const char *host_and_port, const char *rule);

/* Marks a point in the journal; -ESRCH if the guard serves another run. */
int control_checkpoint(int connection, uint64_t run, const char *name);

/* The run's number, and what was refused in it. */
int control_summary(int connection, cJSON **ret_summary);

/* The oldest open that waits for the person; NULL if none does. */
int control_question(int connection, cJSON **ret_question);

/* -ETIMEDOUT if that open is no longer waiting. */
int control_answer(int connection, int id, enum answer answer);

int control_grant(int connection, const char *path);

/* The live views of a workspace. */

/* Calls VISIT with a connection to each one's guard, until it returns something other than 0. */
int control_each_guard(const char *state_folder, int (*visit)(int connection, void *context),
		       void *context);

/* Has a live run's guard mark a checkpoint. -ESRCH if no guard answers for it. */
int control_mark_checkpoint(const char *state_folder, uint64_t number, const char *name);

int control_announce_unmount(int connection);
