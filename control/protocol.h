/*
 * The control protocol: what a client may ask of a view's guard, and what it gets back.
 *
 * A request and its reply are one JSON object each (see wire.h). The table in protocol.c gives each
 * operation's name, who may ask it, and how the members of the structs below are spelled. Both ends
 * are the same program, so none of this is public.
 *
 * To add an operation: give it a constant and its members here, a row in that table, a handler in
 * fuse/control/listener.c, and a function in client.h, which is where its meaning is described.
 */
#pragma once

#include <sys/types.h>

#include "audit/log.h"
#include "control/watch_event.h"
#include "control/wire.h"
#include "journal/authors.h"
#include "policy/denial.h"
#include "search/query.h"
#include "shared/config/config.h"
#include "shared/text/text_list.h"
#include "team/request.h"

#define CONTROL_MAX_WAITS 100	 /* tool calls of one view, each from its first pause to its end */
#define CONTROL_MAX_PATTERNS 100 /* in one request about reservations */
#define CONTROL_MAX_QUEUED 8	 /* requests of one view that wait for a reservation */

enum control_op {
	/* Tool calls */
	CONTROL_ENTER,
	CONTROL_SETTINGS,
	CONTROL_CALL_BEGIN,
	CONTROL_CALL_PAUSE,
	CONTROL_CALL_RESUME,
	CONTROL_CALL_JOIN,
	CONTROL_CALL_DENIAL,
	CONTROL_CALL_END,

	/* Paths */
	CONTROL_CHECK,
	CONTROL_CHECK_PLANNED,
	CONTROL_DRAFT,
	CONTROL_BIRTH,
	CONTROL_QUERY,
	CONTROL_EXPLAIN,
	CONTROL_LINK_TEXT,

	/* The journal */
	CONTROL_BATCH_BEGIN,
	CONTROL_BATCH_COMMIT,
	CONTROL_BATCH_ROLL_BACK,
	CONTROL_HISTORY,
	CONTROL_CHECKPOINT,

	/* Watches */
	CONTROL_WATCH_ADD,
	CONTROL_WATCH_REMOVE,
	CONTROL_WATCH_READ,
	CONTROL_WATCH_AUTHORS,

	/* Reservations and the team */
	CONTROL_RESERVE,
	CONTROL_QUEUE,
	CONTROL_RELEASE,
	CONTROL_RESERVATIONS,
	CONTROL_TEAM,
	CONTROL_TEAM_SETTLE,

	/* The person's commands */
	CONTROL_SUMMARY,
	CONTROL_UNMOUNTING,
	CONTROL_RECORD_HOST,
	CONTROL_QUESTION,
	CONTROL_ANSWER,
	CONTROL_GRANT,

	/* A launcher's audit */
	CONTROL_RELAY_EVENT,
	CONTROL_RELAY_CALL,
	CONTROL_RELAY_END,

	CONTROL_OP_COUNT,
};

/* What the person says to an open of a path in askPaths. */
enum answer {
	ANSWER_PENDING,
	ANSWER_NO,
	ANSWER_ONCE,
	ANSWER_RUN,
};

enum planned_change_kind {
	PLANNED_CREATE, /* or replace */
	PLANNED_DELETE,
	PLANNED_MOVE,
};

/* A change that a batch is about to make. */
struct planned_change {
	enum planned_change_kind change;
	const char *path; /* with no link on the way; it need not exist yet */
	const char *to;	  /* NULL but for a move */
	mode_t type;
	int64_t size; /* of a file that is created */
};

enum history_action {
	HISTORY_CHANGES,
	HISTORY_DIFF,
	HISTORY_CHECKPOINT,
	HISTORY_PLAN,
	HISTORY_UNDO,
};

struct history_request {
	enum history_action action;
	const char *checkpoint;	       /* NULL for the run's start */
	const struct text_list *paths; /* none for all in the connection's folder */
	int offset;		       /* lines to pass over */
};

struct reservation_request {
	const struct text_list *patterns; /* from the connection's folder; NULL releases all */
	int seconds;
	const char *reason;
	int wait_ms; /* in the queue */
};

struct author_question {
	const char *path;
	enum authored_change change;
};

/* What the pointers in a decoded request or reply point into. */
struct control_storage {
	cJSON *message;
	void *block; /* a message has at most one list or nested struct */
};

/* Texts are raw bytes. Each member of the union is for the operations that it is named after. */
struct control_request {
	enum control_op op;
	bool wants_no_reply; /* a connection's requests are taken in order all the same */
	const char *path;    /* from the connection's folder; may be NULL */
	union {
		struct {
			pid_t thread;
		} enter;
		struct {
			const char *tool;
			bool is_uncounted; /* by maxOperationsPerMinute */
		} begin;
		struct {
			uint64_t ticket;
		} resume;
		struct {
			pid_t leader;
		} join;
		struct {
			bool forgets;
		} denial;
		struct audit_call_end end; /* the number only when it is relayed */
		struct {
			bool is_changing;
		} check;
		struct planned_change planned;
		struct {
			const char *basis;
		} draft;
		const struct index_query *query;
		struct history_request history;
		struct {
			uint64_t run;
			const char *name;
		} checkpoint;
		struct {
			bool is_recursive;
			bool catches_up;
		} watch;
		struct {
			const struct author_question *questions;
			size_t count;
			int64_t since_us;
		} authors;
		struct reservation_request reserve; /* also to queue and to release */
		struct {
			int offset;
		} reservations;
		struct team_request team; /* its body travels as an attachment */
		struct {
			int64_t receipt;
			bool were_taken;
		} settle;
		struct {
			const char *rule; /* NULL if the host was admitted */
		} host;
		struct {
			int id;
			enum answer answer;
		} answer;
		struct audit_event relay_event;
		struct audit_call relay_call;
	};
	struct control_storage storage;
};

/*
 * Below, a text that is marked "shown" is only ever displayed. The guard gives it as raw bytes, and
 * the client finds it in the escaped form, as it does the texts of a denial.
 */

/* One page of lines about the journal. */
struct history_reply {
	const char *text;	/* escaped line by line */
	int line_count;		/* on all pages */
	int next;		/* the offset of the next page; 0 on the last */
	const char *checkpoint; /* shown; NULL unless one was marked */
	int failed_count;	/* paths that an undo could not restore */
};

/* The arrays are in the form that the tools return, and NULL where they do not apply. */
struct reservation_reply {
	const char *expires_at;
	bool is_unsettled;	    /* another view's change is still under way */
	const cJSON *patterns;	    /* that were reserved or released */
	const cJSON *reservations;  /* that are in the way, or that were to be listed */
	int total;		    /* of reservations; of patterns only if some did not fit */
	const char *faulty_pattern; /* shown, like its problem */
	const char *problem;
};

struct watch_reply {
	const struct watch_event *events;
	size_t count;
	int taken_count; /* from the guard's backlog, with those that the view does not show */
	int left_count;
	int catch_up_errno; /* why some changes may have gone unseen, or 0 */
};

struct author_reply {
	const char *agent; /* shown; NULL if that is not known */
};

struct refused_path {
	const char *path; /* shown */
	struct denial denial;
};

struct summary_reply {
	uint64_t run;
	const struct refused_path *refused; /* the first few */
	size_t refused_count;
	int refused_total;
};

/* An open that waits for the person's consent. */
struct question_reply {
	int id;
	const char *workspace;
	const char *agent;
	const char *program;
	pid_t pid;
	const char *op; /* "read" or "write" */
	const char *path;
};

struct control_reply {
	bool is_denied; /* then it holds nothing but the denial */
	struct denial denial;
	union {
		const cJSON *document; /* the settings, or what explain_path gives */
		uint64_t pause_ticket;
		const char *draft_name;
		int64_t birth_seconds;
		struct query_answer *query; /* whoever reads this takes its candidates */
		const char *link_text;
		struct history_reply history; /* also after a roll-back */
		struct watch_reply watch;
		struct {
			const struct author_reply *rows; /* one for each question */
			size_t count;
		} authors;
		struct reservation_reply reserve;
		int64_t team_receipt; /* the result and the wake-up travel as an attachment */
		struct summary_reply summary;
		const struct question_reply *question; /* NULL if none waits */
	};
	struct control_storage storage;
};

void control_request_release(struct control_request *request);
#define auto_control_request scoped(control_request_release)

void control_reply_release(struct control_reply *reply);
#define auto_control_reply scoped(control_reply_release)

/* These give NULL when out of memory. */
cJSON *control_request_encode(const struct control_request *request);
cJSON *control_reply_encode(enum control_op op, const struct control_reply *reply);
cJSON *control_failure_encode(int negative_errno);

/*
 * Takes over MESSAGE, in which nothing is trusted. RET_REQUEST is to be released even after a
 * failure, and tells then too whether a reply is wanted. -EOPNOTSUPP for an unknown operation,
 * -EPERM for one that is not an agent's to ask, and -EINVAL if a required member is missing.
 */
int control_request_decode(cJSON *message, bool is_from_agent, struct control_request *ret_request);

/* Takes over MESSAGE likewise, and returns the failure that it holds. REPLY is released first. */
int control_reply_decode(enum control_op op, cJSON *message, struct control_reply *reply);

/* 0, or the negative errno that an encoded reply holds. */
int control_failure_of(const cJSON *message);

/* As it travels, which is also how wardfs ask prints it. NULL when out of memory. */
cJSON *question_reply_to_json(const struct question_reply *question);

/* The settings that an MCP server applies by itself. NULL when out of memory. */
cJSON *control_settings_encode(const struct config *config);

/* Sets them in CONFIG. If that is read-only, it stays so. */
int control_settings_decode(const cJSON *document, struct config *config, struct error *error);
