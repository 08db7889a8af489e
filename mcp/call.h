/*
 * One tool call, as its handler sees it. A handler returns 0 once it has added content, or the
 * negative value of the function here that recorded its failure. A bare errno will do for a lack of
 * memory and for cancellation.
 */
#pragma once

#include <stdint.h>

#include "mcp/confirm/state.h"
#include "mcp/rpc/exchange.h"
#include "mcp/tool.h"
#include "policy/denial.h"
#include "shared/config/config.h"

/* The most text that a result should hold. Escaping can make it six times as long. */
#define CALL_MAX_TEXT_BYTES MIB

/* How a call stands with waiting (see wait.h). It lasts from one run of the handler to the next. */
struct call_wait {
	int64_t began_ns;
	uint64_t ticket; /* from the guard; 0 until the call has waited */
	bool is_wanted;	 /* by the run that has just ended */
	bool is_cut_short;
	int fd;
	int64_t until_ns;
};

struct call {
	struct rpc_request request;
	const struct tool *tool;
	const cJSON *schema; /* NULL if the server made the arguments itself */
	cJSON *arguments;
	atomic_bool cancelled;
	struct confirmation confirmation;
	void (*reply)(const struct call *call); /* sends the content or the failure */
	struct call_wait wait;

	/* A handler may set these, to learn on the same thread whether its reply was written. */
	void (*settle)(const struct call *call, bool was_written);
	int64_t receipt;

	const struct config *config;
	const struct workspace_view *view;
	struct watches *watches;
	struct checks *checks; /* NULL without that toolset and checkOnWrite */
	struct receipts *receipts;
	int root_fd;
	int control; /* the connection of the thread that runs the call */

	int64_t next_progress_ns;
	int64_t progress_sent;
	cJSON *content;
	cJSON *details;
	struct denial failure; /* has no code until the call fails, and no rule unless refused */
};

/* NULL, FALLBACK or false when the argument was left out. */
const char *call_string(const struct call *call, const char *name);
int64_t call_integer(const struct call *call, const char *name, int64_t fallback);
bool call_flag(const struct call *call, const char *name);

/* Long work calls this often, with DONE rising. Returns -ECANCELED when it is to stop. */
int call_progress(struct call *call, int64_t done, int64_t total);

/* Adds a content block of TYPE, for the caller to fill. NULL when out of memory. */
cJSON *call_add_block(struct call *call, const char *type);

/* Each adds a block of text to the result. Text is UTF-8, so names must come escaped. */
int call_add_text(struct call *call, const char *text);
int call_add_json(struct call *call, const cJSON *value);
int call_add_format(struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Names in the message are raw bytes. */
int call_fail(struct call *call, const char *code, const char *remedy, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* Fails because of a rule. PATH is the one at stake, in raw bytes, or NULL. */
int call_deny(struct call *call, const struct denial *denial, const char *path);

/* The guard's refusal behind ERROR, which is given only once; or else ERROR in words. */
struct denial call_explain(const struct call *call, int error);

/* Fails because of ERROR, a negative errno, or of the guard's refusal behind it. */
int call_fail_errno(struct call *call, int error, const char *path);

/* An object whose members join the details of the call's failure. NULL when out of memory. */
cJSON *call_details(struct call *call);

/* The reply to tools/call. */
void call_reply_as_tool(const struct call *call);

/* Drops what a run of the handler has left: content, failure and question. */
void call_clear(struct call *call);
