/*
 * One tool call, as its handler sees it. A handler returns 0 once it has added content, or the
 * negative value of the function here that recorded its failure. A bare errno will do for a lack of
 * memory and for cancellation.
 */
#pragma once

#include <stdint.h>

#include "mcp/rpc/exchange.h"
#include "mcp/tool.h"
#include "shared/config/config.h"
#include "shared/policy/denial.h"

/* The most text that a result should hold. Escaping can make it six times as long. */
#define CALL_MAX_TEXT_BYTES MIB

struct call {
	struct rpc_request request;
	const struct tool *tool;
	const cJSON *schema;
	cJSON *arguments;
	atomic_bool cancelled;

	const struct config *config;
	int root_fd;
	int control; /* the connection of the thread that runs the call */

	int64_t next_progress_ns;
	cJSON *content;
	struct denial failure; /* has no code until the call fails, and no rule unless refused */
};

/* NULL, FALLBACK or false when the argument was left out. */
const char *call_string(const struct call *call, const char *name);
int64_t call_integer(const struct call *call, const char *name, int64_t fallback);
bool call_flag(const struct call *call, const char *name);

/* Long work calls this often, with DONE rising. Returns -ECANCELED when it is to stop. */
int call_progress(struct call *call, int64_t done, int64_t total);

/* Each adds a block of text to the result. Text is UTF-8, so names must come escaped. */
int call_add_text(struct call *call, const char *text);
int call_add_json(struct call *call, const cJSON *value);
int call_add_format(struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Names in the message are raw bytes. */
int call_fail(struct call *call, const char *code, const char *remedy, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* Fails because of a rule. PATH is the one at stake, in raw bytes, or NULL. */
int call_deny(struct call *call, const struct denial *denial, const char *path);

/* Fails because of ERROR, a negative errno, or of the guard's refusal behind it. */
int call_fail_errno(struct call *call, int error, const char *path);

/* Sends the content or the failure, unless the call was cancelled, and frees the content. */
void call_reply(struct call *call);
