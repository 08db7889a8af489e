#include "fuse/control/listener.h"

#include <sys/socket.h>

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

#define MAX_ATTACHMENT_BYTES MIB

static int serve_request(struct connection *connection)
{
	const struct attachment *to_send = &connection->to_send;
	auto_json cJSON *request = NULL;

	const int r =
		wire_receive(connection->fd, &request)
			?: attachment_receive_text(connection->fd, request, MAX_ATTACHMENT_BYTES,
						   &connection->received);
	if (r < 0)
		return r;

	auto_json cJSON *reply = answer_request(connection, request);
	if (!reply)
		return -ENOMEM;
	if (json_member(request, "unheeded"))
		return 0;
	return attachment_send(connection->fd, reply, to_send->text, to_send->fd);
}

static void *converse(void *context)
{
	struct connection *connection = context;

	connection->received = connection->to_send = ATTACHMENT_EMPTY;
	for (int r = 0; r == 0;) {
		r = serve_request(connection);
		attachment_clear(&connection->received);
		attachment_clear(&connection->to_send);
	}
	answer_departure(connection);
	shutdown(connection->fd, SHUT_RDWR);
	connection->finished = true;
	return NULL;
}

static void dismiss(struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	pthread_join(connection->thread, NULL);
	close(connection->fd);
	connection->watcher = NULL;
}

static struct connection *free_place(struct listener *listener)
{
	struct connection *place = NULL;

	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++) {
		struct connection *connection = &listener->connections[i];

		if (connection->watcher && connection->finished)
			dismiss(connection);
		if (!connection->watcher)
			place = place ?: connection;
	}
	return place;
}

void listener_accept(struct listener *listener, struct watcher *watcher)
{
	auto_close int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	const pid_t peer = fd < 0 ? -EBADF : wire_peer(fd);
	struct connection *connection = peer < 0 ? NULL : free_place(listener);
	if (!connection)
		return;

	*connection = (struct connection){
		.watcher = watcher, .fd = fd, .peer = peer, .of_agent = listener->for_agent
	};
	if (pthread_create(&connection->thread, NULL, converse, connection) == 0)
		take_fd(&fd);
	else
		connection->watcher = NULL;
}

void listener_stop(struct listener *listener)
{
	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++)
		if (listener->connections[i].watcher)
			dismiss(&listener->connections[i]);
	close_scoped(&listener->fd);
}
