/*
 * What a tool is, and what its handler can do with a call.
 *
 * To add a tool, define a `const struct tool tool_NAME` in its toolset's folder, list it in the
 * tools.def there, and describe its arguments in schema/tools/NAME.json.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "mcp/protocol/rpc.h"
#include "mcp/tools/confirm.h"
#include "policy/denial.h"
#include "shared/config/config.h"
#include "shared/json/json.h"

struct call;

/* What a tool's annotations tell the client. */
enum tool_effect {
	TOOL_READS,	 /* changes nothing; the only kind that readOnly leaves */
	TOOL_CREATES,	 /* destroys nothing, and a second call changes nothing more */
	TOOL_APPENDS,	 /* destroys nothing, and each call adds again */
	TOOL_OVERWRITES, /* may destroy data, but a second call changes nothing more */
	TOOL_ALTERS,	 /* may destroy data, at each call */
};

struct tool {
	const char *name; /* its arguments are in schema/tools/NAME.json */
	const char *description;
	enum tool_effect effect;
	const char *path_argument; /* the one that the audit shows; may be NULL */

	/* A flag without which it changes nothing, so that readOnly leaves it; may be NULL. */
	const char *writes_only_with;

	/* It does not work on files, so neither readOnly nor maxOperationsPerMinute applies. */
	bool touches_no_file;

	/* The handler. Its arguments have passed the schema. It adds content, or fails the call. */
	int (*run)(struct call *call);
};

static inline bool tool_changes_files(const struct tool *tool)
{
	return tool->effect != TOOL_READS && !tool->touches_no_file && !tool->writes_only_with;
}

/* How tools word a failure. It has the form of a denial, with a rule only if one refused it. */

/* ERROR is a negative errno. */
struct denial failure_from_errno(int error);

/* Adds a member of a failure, unless empty. It is escaped anew: it may be cut in a character. */
bool failure_add_text(cJSON *object, const char *key, const char *text);

/* The result refers to the members of MORE_DETAILS, if any. NULL when out of memory. */
cJSON *failure_to_json(const struct denial *failure, const cJSON *more_details);

/*
 * One tool call, as its handler sees it. A handler returns 0 once it has added content, or the
 * negative value of the function here that recorded its failure. A bare errno will do for a lack of
 * memory and for cancellation.
 */

/* The most text that a result should hold. Escaping can make it six times as long. */
#define CALL_MAX_TEXT_BYTES MIB

/* The state of a call that waits (see call_wait_for). It lasts between runs of the handler. */
struct call_wait {
	int64_t began_ns;
	uint64_t ticket;   /* from the guard; 0 until the call has waited */
	bool is_wanted;	   /* the latest run of the handler asked to wait */
	bool is_cut_short; /* the input has ended, or the queue had no room */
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
	int64_t receipt; /* for settle: names the messages that the reply holds */

	const struct config *config;
	const struct workspace_view *view;
	struct watches *watches;
	struct checks *checks; /* NULL without that toolset and checkOnWrite */
	struct receipts *receipts;
	int root_fd; /* the workspace in the view */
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

/* Why a system call failed: the guard's denial, which is given only once, or else ERROR. */
struct denial call_explain(const struct call *call, int error);

/* Fails because of ERROR, a negative errno, or of the guard's refusal behind it. */
int call_fail_errno(struct call *call, int error, const char *path);

/* An object whose members join the details of the call's failure. NULL when out of memory. */
cJSON *call_details(struct call *call);

/* The reply to tools/call. */
void call_reply_as_tool(const struct call *call);

/* Drops what a run of the handler has left: content, failure and question. */
void call_clear(struct call *call);

/*
 * Lets a call wait while it holds neither a worker nor a connection to the guard. The handler
 * returns, and is later run anew from its start, perhaps on another thread and perhaps for nothing.
 * To the audit and the rate limit all of its runs are one call.
 *
 *	if (try(call))
 *		return succeed(call);
 *	const int64_t left_ns = call_wait_left_ns(call, timeout_ns);
 *	return left_ns > 0 ? call_wait_for(call, take_fd(&fd), left_ns) : time_out(call);
 */

#define WAIT_DEFAULT_SECONDS 50 /* clients give up at 60 */
#define WAIT_MAX_SECONDS 300

/* What is left of TIMEOUT_NS, counted from the call's first run. 0 once the input has ended. */
int64_t call_wait_left_ns(const struct call *call, int64_t timeout_ns);

int64_t call_wait_elapsed_ms(const struct call *call);

/*
 * Has the handler, which returns this result, run again once FD is readable or hung up, or after
 * AT_MOST_NS. FD may be negative, and is closed in any case. Fails the call past CONTROL_MAX_WAITS.
 */
int call_wait_for(struct call *call, int fd, int64_t at_most_ns);
