/*
 * Asks a view's guard for what system calls cannot carry. A connection serves one thread at a time,
 * and a guard takes CONTROL_MAX_CONNECTIONS. -ECONNRESET means that the guard has gone.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "audit/log.h"
#include "control/wire.h"
#include "policy/denial.h"
#include "search/query.h"
#include "shared/base/error.h"
#include "shared/config/config.h"
#include "shared/fs/draft.h"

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
int control_call_end_unheeded(int connection);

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
int control_query(int connection, const struct query *query, struct query_answer *ret_answer);
