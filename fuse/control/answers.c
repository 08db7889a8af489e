#include "fuse/control/answers.h"

#include "fuse/control/exchange.h"
#include "shared/text/text.h"

enum traits {
	FOR_AGENTS = 1 << 0,	      /* also answered on the socket that a jail can reach */
	NEEDS_PATH = 1 << 1,	      /* in the workspace, with policy up to date */
	CATCHES_UP = 1 << 2,	      /* the view first takes in every outside change */
	TAKES_LONG = 1 << 3,	      /* so it runs unlocked, and locks where it has to */
	CATCHES_UP_IF_STALE = 1 << 4, /* after -ESTALE, for the next attempt */
};

static int answer_unmounting(struct exchange *exchange)
{
	event_thread_pause(&exchange->guard->event_thread);
	return 0;
}

static const struct answerer {
	const char *op;
	int (*answer)(struct exchange *exchange);
	enum traits traits;
} answerers[] = {
	{ "enter", answer_enter, FOR_AGENTS | NEEDS_PATH },
	{ "settings", answer_settings, FOR_AGENTS },
	{ "begin", answer_begin, FOR_AGENTS | CATCHES_UP },
	{ "pause", answer_pause, FOR_AGENTS },
	{ "resume", answer_resume, FOR_AGENTS | CATCHES_UP },
	{ "join", answer_join, FOR_AGENTS },
	{ "denial", answer_denial, FOR_AGENTS },
	{ "check", answer_check, FOR_AGENTS | NEEDS_PATH },
	{ "draft", answer_draft, FOR_AGENTS | NEEDS_PATH | CATCHES_UP_IF_STALE },
	{ "birth", answer_birth, FOR_AGENTS | NEEDS_PATH },
	{ "query", answer_query, FOR_AGENTS | NEEDS_PATH },
	{ "explain", answer_explain, FOR_AGENTS | NEEDS_PATH },
	{ "foresee", answer_foresee, FOR_AGENTS | NEEDS_PATH },
	{ "batch", answer_batch, FOR_AGENTS },
	{ "commit", answer_commit, FOR_AGENTS },
	{ "rollback", answer_rollback, FOR_AGENTS | TAKES_LONG },
	{ "history", answer_history, FOR_AGENTS | TAKES_LONG },
	{ "end", answer_end, FOR_AGENTS | TAKES_LONG },
	{ "follow", answer_follow, FOR_AGENTS | NEEDS_PATH | TAKES_LONG },
	{ "unfollow", answer_unfollow, FOR_AGENTS | NEEDS_PATH | TAKES_LONG },
	{ "news", answer_news, FOR_AGENTS | TAKES_LONG },
	{ "authors", answer_authors, FOR_AGENTS | TAKES_LONG },
	{ "reserve", answer_reserve, FOR_AGENTS | TAKES_LONG },
	{ "queue", answer_queue, FOR_AGENTS | TAKES_LONG },
	{ "release", answer_release, FOR_AGENTS | TAKES_LONG },
	{ "reservations", answer_reservations, FOR_AGENTS | TAKES_LONG },
	{ "team", answer_team, FOR_AGENTS | TAKES_LONG },
	{ "settle", answer_settle, FOR_AGENTS | TAKES_LONG },
	{ "link", answer_link, NEEDS_PATH },
	{ "summary", answer_summary, 0 },
	{ "unmounting", answer_unmounting, TAKES_LONG },
	{ "checkpoint", answer_checkpoint, 0 },
	{ "host", answer_host, 0 },
	{ "relayed-event", answer_relayed_event, 0 },
	{ "relayed-call", answer_relayed_call, 0 },
	{ "relayed-end", answer_relayed_end, 0 },
	{ "questions", answer_questions, 0 },
	{ "answer", answer_answer, 0 },
	{ "grant", answer_grant, NEEDS_PATH },
};

static int run_answerer(const struct answerer *answerer, struct exchange *exchange)
{
	if (exchange->connection->of_agent && !(answerer->traits & FOR_AGENTS))
		return -EPERM;
	if ((answerer->traits & NEEDS_PATH) && !path_is_in_workspace(exchange->path))
		return -EINVAL;
	if (answerer->traits & CATCHES_UP)
		watcher_catch_up(exchange->connection->watcher);
	if (answerer->traits & TAKES_LONG)
		return answerer->answer(exchange);

	guard_lock(exchange->guard);
	const int r = (answerer->traits & NEEDS_PATH ? policy_refresh(exchange->guard->policy) : 0)
			      ?: answerer->answer(exchange);
	guard_unlock(exchange->guard);

	if (r == -ESTALE && (answerer->traits & CATCHES_UP_IF_STALE))
		watcher_catch_up(exchange->connection->watcher);
	return r;
}

static int dispatch(struct exchange *exchange)
{
	const char *op = json_string(exchange->request, "op") ?: "";

	for (size_t i = 0; i < COUNT_OF(answerers); i++)
		if (text_equal(op, answerers[i].op))
			return run_answerer(&answerers[i], exchange);
	return -EOPNOTSUPP;
}

cJSON *answer_request(struct connection *connection, const cJSON *request)
{
	char path[PATH_MAX];
	struct exchange exchange = {
		.guard = connection->watcher->guard,
		.connection = connection,
		.request = request,
		.reply = cJSON_CreateObject(),
	};

	exchange.path = exchange_path(&exchange, "path", path);
	const int r = dispatch(&exchange);
	auto_json cJSON *reply = exchange.reply;

	if (r < 0)
		return cJSON_AddNumberToObject(reply, "errno", -r) ? take_ptr(&reply) : NULL;
	return !exchange.refusal.rule || exchange_add_refusal(&exchange, reply, &exchange.refusal)
		       ? take_ptr(&reply)
		       : NULL;
}

void answer_departure(struct connection *connection)
{
	struct guard *guard = connection->watcher->guard;

	batch_abandon(connection);
	watching_end(connection);
	teamwork_end(connection);
	guard_lock(guard);
	call_abandon(guard, &connection->call);
	guard_unlock(guard);
}
