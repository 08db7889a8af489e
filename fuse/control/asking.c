/* What wardfs ask asks. */
#include "fuse/control/exchange.h"

/* One at a time is all that a person can answer. */
int answer_questions(struct exchange *exchange)
{
	const struct consent_question *question = TAILQ_FIRST(&exchange->guard->questions.queue);

	while (question && question->answer != ANSWER_PENDING)
		question = TAILQ_NEXT(question, in_queue);
	if (!question)
		return 0;

	const struct config *config = exchange->guard->config;
	cJSON *object = cJSON_AddObjectToObject(exchange->reply, "question");
	const bool added =
		cJSON_AddNumberToObject(object, "id", (double)question->id) &&
		json_add_escaped(object, "workspace", config->workspace_root) &&
		json_add_escaped(object, "agent", config->agent) &&
		json_add_escaped(object, "program", question->caller.program) &&
		cJSON_AddNumberToObject(object, "pid", question->caller.pid) &&
		cJSON_AddStringToObject(object, "op", question->writing ? "write" : "read") &&
		json_add_escaped(object, "path", question->path);
	return added ? 0 : -ENOMEM;
}

/* The consent is recorded before anything can rest on it. */
static int record_consent(struct exchange *exchange, const char *op)
{
	struct audit_log *audit = exchange->guard->audit;

	return (audit ? audit_log_check_room(audit) : 0) ?: exchange_record(exchange, op, 0);
}

static int grant(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;

	parking_signal(&guard->parking, &guard->questions);
	return record_consent(exchange, "grant") ?: policy_grant(guard->policy, exchange->path);
}

int answer_grant(struct exchange *exchange)
{
	return policy_may_ask(exchange->guard->policy, exchange->path) ? grant(exchange) : -ENOENT;
}

int answer_answer(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const int answer = exchange_number(exchange, "answer");
	struct consent_question *question =
		questions_find(&guard->questions, (uint64_t)exchange_number(exchange, "id"));
	int r = 0;

	if (!question || question->answer != ANSWER_PENDING)
		return -ETIMEDOUT;

	exchange->path = question->path;
	if (answer == ANSWER_RUN)
		r = grant(exchange);
	else if (answer == ANSWER_ONCE)
		r = record_consent(exchange, "consent");

	const bool agreed = r == 0 && (answer == ANSWER_RUN || answer == ANSWER_ONCE);
	question->answer = agreed ? (enum answer)answer : ANSWER_NO;
	parking_signal(&guard->parking, &guard->questions);
	return r;
}
