/* Control requests of the person's own commands, none of which an agent may send. */

#include "fuse/control/exchange.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* wardfs ask */

/* One at a time is all that a person can answer. */
int handle_question(struct control_exchange *exchange)
{
	const struct config *config = exchange->guard->config;
	const struct consent_question *question = TAILQ_FIRST(&exchange->guard->questions.queue);

	while (question && question->answer != ANSWER_PENDING)
		question = TAILQ_NEXT(question, in_queue);
	if (!question)
		return 0;

	const struct question_reply oldest = {
		.id = (int)question->id,
		.workspace = config->workspace_root,
		.agent = config->agent,
		.program = question->caller.program,
		.pid = question->caller.pid,
		.op = question->writing ? "write" : "read",
		.path = question->path,
	};
	return exchange_reply(exchange, REPLY(.question = &oldest));
}

/* The consent is recorded before anything can rest on it. */
static int record_consent(struct control_exchange *exchange, const char *op)
{
	const int r = exchange_check_audit_room(exchange);
	if (r < 0)
		return r;
	return exchange_record(exchange, op, 0);
}

static int grant(struct control_exchange *exchange)
{
	struct guard *guard = exchange->guard;

	parking_signal(&guard->parking, &guard->questions);

	const int r = record_consent(exchange, "grant");
	if (r < 0)
		return r;
	return policy_grant(guard->policy, exchange->path);
}

int handle_grant(struct control_exchange *exchange)
{
	return policy_may_ask(exchange->guard->policy, exchange->path) ? grant(exchange) : -ENOENT;
}

int handle_answer(struct control_exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const enum answer answer = exchange->request->answer.answer;
	struct consent_question *question =
		questions_find(&guard->questions, (uint64_t)exchange->request->answer.id);
	int r = 0;

	if (!question || question->answer != ANSWER_PENDING)
		return -ETIMEDOUT;

	exchange->path = question->path;
	if (answer == ANSWER_RUN)
		r = grant(exchange);
	else if (answer == ANSWER_ONCE)
		r = record_consent(exchange, "consent");

	const bool agreed = r == 0 && (answer == ANSWER_RUN || answer == ANSWER_ONCE);
	question->answer = agreed ? answer : ANSWER_NO;
	parking_signal(&guard->parking, &guard->questions);
	return r;
}

/* wardfs run and wardfs unmount */

#define MAX_REFUSED_ROWS 32

struct refused_rows {
	const struct config *config;
	struct refused_path rows[MAX_REFUSED_ROWS];
	char paths[MAX_REFUSED_ROWS][256];
	size_t total;
};

static void add_refused_row(void *record, void *context)
{
	const struct refusal_tally *tally = record;
	struct refused_rows *refused = context;
	const size_t i = refused->total++;

	if (i >= MAX_REFUSED_ROWS)
		return;

	text_copy(refused->paths[i], sizeof(refused->paths[i]), tally->key.path);
	refused->rows[i].path = path_or_dot(refused->paths[i]);
	refusal_describe(&tally->refusal, refused->config, &refused->rows[i].denial);
}

int handle_summary(struct control_exchange *exchange)
{
	struct refused_rows refused = { .config = exchange->guard->config };

	path_map_each(&exchange->guard->calls.tallies, add_refused_row, &refused);

	const struct summary_reply summary = {
		.run = guard_run(exchange->guard),
		.refused = refused.rows,
		.refused_count = MIN(refused.total, MAX_REFUSED_ROWS),
		.refused_total = (int)refused.total,
	};
	return exchange_reply(exchange, REPLY(.summary = summary));
}

int handle_record_host(struct control_exchange *exchange)
{
	const char *rule = exchange->request->host.rule;
	int result = 0;

	if (rule)
		result =
			refuse(&exchange->refusal,
			       text_equal(rule, "private-address") ? RULE_PRIVATE_HOST : RULE_HOST);

	const int r = exchange_check_audit_room(exchange);
	if (r < 0)
		return r;
	return exchange_record(exchange, "connect", result);
}

int handle_unmounting(struct control_exchange *exchange)
{
	event_thread_pause(&exchange->guard->event_thread);
	return 0;
}

/* What a launcher records of a server that knows nothing of the guard */

/* A launcher counts its own calls. They are kept above any number that the guard gives out. */
#define RELAYED_NUMBER_BASE (UINT64_C(1) << 40)

static bool rebase_number(uint64_t *number)
{
	if (*number < 1 || *number > RELAYED_NUMBER_BASE)
		return false;
	*number += RELAYED_NUMBER_BASE;
	return true;
}

int handle_relay_event(struct control_exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;
	struct audit_event event = exchange->request->relay_event;

	if ((unsigned)event.result > AUDIT_ERROR)
		return -EINVAL;
	if (!audit)
		return 0;

	const int r = audit_log_check_room(audit);
	if (r < 0)
		return r;

	event.path = exchange->path;
	event.bytes = -1;
	event.pid = exchange->connection->peer;
	return audit_log_event(audit, &event);
}

int handle_relay_call(struct control_exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;
	struct audit_call call = exchange->request->relay_call;

	if (!rebase_number(&call.number))
		return -EINVAL;
	if (!audit)
		return 0;

	/* A call that waits for no reply uses the room that an earlier one was promised. */
	const int r = exchange->request->wants_no_reply ? 0 : audit_log_check_room(audit);
	if (r < 0)
		return r;

	call.pid = exchange->connection->peer;
	return audit_log_call(audit, &call);
}

int handle_relay_end(struct control_exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;
	struct audit_call_end end = exchange->request->end;

	if (!rebase_number(&end.number) || (unsigned)end.result > AUDIT_ERROR)
		return -EINVAL;
	return audit ? audit_log_call_end(audit, &end) : 0;
}
