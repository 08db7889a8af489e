/* One request on the control socket. An answer_ function runs locked, unless it takes long. */
#pragma once

#include "fuse/control/listener.h"

struct exchange {
	struct guard *guard;
	struct connection *connection;
	const cJSON *request;
	const char *path;	/* NULL if the request has none */
	struct refusal refusal; /* to be put into the reply */
	cJSON *reply;
};

/* A text of the request as raw bytes; NULL if it is missing. */
const char *exchange_bytes(const struct exchange *exchange, const char *key,
			   char ret_bytes[static PATH_MAX]);

/* The same for a path, seen from the workspace's root rather than the connection's folder. */
const char *exchange_path(const struct exchange *exchange, const char *key,
			  char ret_path[static PATH_MAX]);
const char *exchange_path_of(const struct exchange *exchange, const char *text,
			     char ret_path[static PATH_MAX]);
bool path_is_in_workspace(const char *path);

int exchange_number(const struct exchange *exchange, const char *key);

/* Records an event of the peer's on the request's path, as refused if the exchange is. */
int exchange_record(struct exchange *exchange, const char *op, int result);

bool exchange_add_refusal(const struct exchange *exchange, cJSON *object,
			  const struct refusal *refusal);

/* A new object at the end of ARRAY, or NULL. */
cJSON *exchange_add_row(cJSON *array);

/* tools.c */
int answer_begin(struct exchange *exchange);
int answer_pause(struct exchange *exchange);
int answer_resume(struct exchange *exchange);
int answer_join(struct exchange *exchange);
int answer_end(struct exchange *exchange);
int answer_denial(struct exchange *exchange);
int answer_check(struct exchange *exchange);
int answer_draft(struct exchange *exchange);
int answer_link(struct exchange *exchange);
int answer_birth(struct exchange *exchange);
int answer_enter(struct exchange *exchange);
int answer_settings(struct exchange *exchange);
void call_abandon(struct guard *guard, struct guard_call *call);

/* batches.c */
int answer_foresee(struct exchange *exchange);
int answer_batch(struct exchange *exchange);
int answer_commit(struct exchange *exchange);
int answer_rollback(struct exchange *exchange);
void batch_abandon(struct connection *connection); /* if it has one open; unlocked */

/* history.c */
int answer_history(struct exchange *exchange);

/* search.c; it unlocks the guard while it works */
int answer_query(struct exchange *exchange);

/* reports.c */
int answer_explain(struct exchange *exchange);
int answer_summary(struct exchange *exchange);
int answer_checkpoint(struct exchange *exchange);
int answer_host(struct exchange *exchange);

/* relayed.c */
int answer_relayed_event(struct exchange *exchange);
int answer_relayed_call(struct exchange *exchange);
int answer_relayed_end(struct exchange *exchange);

/* asking.c */
int answer_questions(struct exchange *exchange);
int answer_answer(struct exchange *exchange);
int answer_grant(struct exchange *exchange);

/* reserving/answers.c */
int answer_reserve(struct exchange *exchange);
int answer_queue(struct exchange *exchange);
int answer_release(struct exchange *exchange);
int answer_reservations(struct exchange *exchange);

/* team.c */
int answer_team(struct exchange *exchange);
int answer_settle(struct exchange *exchange);
void teamwork_end(struct connection *connection);

/* watching.c */
int answer_follow(struct exchange *exchange);
int answer_unfollow(struct exchange *exchange);
int answer_news(struct exchange *exchange);
int answer_authors(struct exchange *exchange);
void watching_end(struct connection *connection);
