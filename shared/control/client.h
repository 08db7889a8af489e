/*
 * Asks a view's guard for what system calls cannot carry. A connection serves one thread at a time,
 * and a guard takes CONTROL_MAX_CONNECTIONS. -ECONNRESET means that the guard has gone.
 */
#pragma once

#include <stdbool.h>

#include "shared/audit/log.h"
#include "shared/base/error.h"
#include "shared/control/wire.h"
#include "shared/policy/denial.h"

/* Returns the connection, a descriptor. */
int control_connect(const char *socket_path, struct error *error);

/*
 * Starts a tool call in the audit. Until it ends, what the calling thread does in the view is tied
 * to it, and the view shows every outside change that finished before now. Returns 1 with
 * RET_DENIAL when the call may not run; it has then been recorded as ended.
 */
int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial);

/* Why the guard last refused this call something: 1 with RET_DENIAL, or 0 if it refused nothing. */
int control_call_denial(int connection, struct denial *ret_denial);

/* CODE and RULE may be NULL. Returns once the end is recorded. */
int control_call_end(int connection, enum audit_result result, const char *code, const char *rule);

/*
 * What policy says against reading or changing a workspace path, without touching it: 1 with
 * RET_DENIAL, which during a call is recorded as a refusal, or 0.
 */
int control_check(int connection, const char *path, bool changing, struct denial *ret_denial);

/* As explain_path, under the view's own policy, with the path's latest refusal if it had one. */
int control_explain(int connection, const char *path, cJSON **ret_explanation);

/* Records that a jail's proxy admitted a host or, with a RULE, refused it. */
int control_record_host(int connection, const char *host_and_port, const char *rule);
