/* One request on the control socket. Each answer_ function runs with the guard locked. */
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
int exchange_number(const struct exchange *exchange, const char *key);

/* Records an event of the peer's on the request's path, as refused if the exchange is. */
int exchange_record(struct exchange *exchange, const char *op, int result);

bool exchange_add_refusal(const struct exchange *exchange, cJSON *object,
			  const struct refusal *refusal);

/* A new object at the end of ARRAY, or NULL. */
cJSON *exchange_add_row(cJSON *array);

/* tools.c */
int answer_begin(struct exchange *exchange);
int answer_join(struct exchange *exchange);
int answer_end(struct exchange *exchange);
int answer_denial(struct exchange *exchange);
int answer_check(struct exchange *exchange);
int answer_draft(struct exchange *exchange);
int answer_birth(struct exchange *exchange);
int answer_enter(struct exchange *exchange);
void call_abandon(struct guard *guard, struct call *call);

/* reports.c */
int answer_explain(struct exchange *exchange);
int answer_summary(struct exchange *exchange);
int answer_checkpoint(struct exchange *exchange);
int answer_host(struct exchange *exchange);

/* asking.c */
int answer_questions(struct exchange *exchange);
int answer_answer(struct exchange *exchange);
int answer_grant(struct exchange *exchange);
