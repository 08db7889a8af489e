/* Accepts connections to the control socket, and passes each request to its handler. */
#include "fuse/control/listener.h"

#include <sys/socket.h>

#include "fuse/control/exchange.h"

#define MAX_ATTACHMENT_BYTES MIB

enum handler_flags {
	NEEDS_PATH = 1 << 0,	      /* one in the workspace; if locked, policy is refreshed too */
	CATCHES_UP = 1 << 1,	      /* the view first takes in every outside change */
	CATCHES_UP_IF_STALE = 1 << 2, /* after -ESTALE, for the next attempt */
	UNLOCKED = 1 << 3, /* it may take long, so it locks the guard only where it must */
};

static const struct {
	control_handler *handle;
	enum handler_flags flags;
} handlers[CONTROL_OP_COUNT] = {
	[CONTROL_ENTER] = { handle_enter, NEEDS_PATH },
	[CONTROL_SETTINGS] = { handle_settings, 0 },
	[CONTROL_CALL_BEGIN] = { handle_call_begin, CATCHES_UP },
	[CONTROL_CALL_PAUSE] = { handle_call_pause, 0 },
	[CONTROL_CALL_RESUME] = { handle_call_resume, CATCHES_UP },
	[CONTROL_CALL_JOIN] = { handle_call_join, 0 },
	[CONTROL_CALL_DENIAL] = { handle_call_denial, 0 },
	[CONTROL_CALL_END] = { handle_call_end, UNLOCKED },
	[CONTROL_CHECK] = { handle_check, NEEDS_PATH },
	[CONTROL_CHECK_PLANNED] = { handle_check_planned, NEEDS_PATH },
	[CONTROL_DRAFT] = { handle_draft, NEEDS_PATH | CATCHES_UP_IF_STALE },
	[CONTROL_BIRTH] = { handle_birth, NEEDS_PATH },
	[CONTROL_QUERY] = { handle_query, NEEDS_PATH },
	[CONTROL_EXPLAIN] = { handle_explain, NEEDS_PATH },
	[CONTROL_LINK_TEXT] = { handle_link_text, NEEDS_PATH },
	[CONTROL_BATCH_BEGIN] = { handle_batch_begin, 0 },
	[CONTROL_BATCH_COMMIT] = { handle_batch_commit, 0 },
	[CONTROL_BATCH_ROLL_BACK] = { handle_batch_roll_back, UNLOCKED },
	[CONTROL_HISTORY] = { handle_history, UNLOCKED },
	[CONTROL_CHECKPOINT] = { handle_checkpoint, 0 },
	[CONTROL_WATCH_ADD] = { handle_watch_add, NEEDS_PATH | UNLOCKED },
	[CONTROL_WATCH_REMOVE] = { handle_watch_remove, NEEDS_PATH | UNLOCKED },
	[CONTROL_WATCH_READ] = { handle_watch_read, UNLOCKED },
	[CONTROL_WATCH_AUTHORS] = { handle_watch_authors, UNLOCKED },
	[CONTROL_RESERVE] = { handle_reserve, UNLOCKED },
	[CONTROL_QUEUE] = { handle_queue, UNLOCKED },
	[CONTROL_RELEASE] = { handle_release, UNLOCKED },
	[CONTROL_RESERVATIONS] = { handle_reservations, UNLOCKED },
	[CONTROL_TEAM] = { handle_team, UNLOCKED },
	[CONTROL_TEAM_SETTLE] = { handle_team_settle, UNLOCKED },
	[CONTROL_SUMMARY] = { handle_summary, 0 },
	[CONTROL_UNMOUNTING] = { handle_unmounting, UNLOCKED },
	[CONTROL_RECORD_HOST] = { handle_record_host, 0 },
	[CONTROL_QUESTION] = { handle_question, 0 },
	[CONTROL_ANSWER] = { handle_answer, 0 },
	[CONTROL_GRANT] = { handle_grant, NEEDS_PATH },
	[CONTROL_RELAY_EVENT] = { handle_relay_event, 0 },
	[CONTROL_RELAY_CALL] = { handle_relay_call, 0 },
	[CONTROL_RELAY_END] = { handle_relay_end, 0 },
};

static int run_locked(struct control_exchange *exchange)
{
	const enum control_op op = exchange->request->op;
	int r = 0;

	guard_lock(exchange->guard);
	if (handlers[op].flags & NEEDS_PATH)
		r = policy_refresh(exchange->guard->policy);
	if (r == 0)
		r = handlers[op].handle(exchange);
	guard_unlock(exchange->guard);
	return r;
}

static int dispatch(struct control_exchange *exchange)
{
	const enum control_op op = exchange->request->op;
	const enum handler_flags flags = handlers[op].flags;

	if ((flags & NEEDS_PATH) && !path_is_in_workspace(exchange->path))
		return -EINVAL;
	if (flags & CATCHES_UP)
		watcher_catch_up(exchange->connection->watcher);

	const int r = flags & UNLOCKED ? handlers[op].handle(exchange) : run_locked(exchange);
	if (r == -ESTALE && (flags & CATCHES_UP_IF_STALE))
		watcher_catch_up(exchange->connection->watcher);
	return r;
}

cJSON *connection_answer(struct control_connection *connection, cJSON *message, bool *ret_is_wanted)
{
	auto_control_request struct control_request request;
	struct control_exchange exchange = { .guard = connection->watcher->guard,
					     .connection = connection,
					     .request = &request };
	char path[PATH_MAX];

	int r = control_request_decode(message, connection->of_agent, &request);
	if (r == 0) {
		exchange.path = exchange_resolve(&exchange, request.path, path);
		r = dispatch(&exchange);
	}
	*ret_is_wanted = !request.wants_no_reply;

	auto_json cJSON *reply = exchange.reply;
	if (r < 0)
		return control_failure_encode(r);
	if (exchange.refusal.rule) {
		struct control_reply denied = { .is_denied = true };

		refusal_describe(&exchange.refusal, exchange.guard->config, &denied.denial);
		return control_reply_encode(request.op, &denied);
	}
	return reply ? take_ptr(&reply) : cJSON_CreateObject();
}

void connection_hang_up(struct control_connection *connection)
{
	connection_roll_back_batch(connection);
	connection_end_watches(connection);
	connection_leave_team(connection);
	connection_end_calls(connection);
}

static int serve_request(struct control_connection *connection)
{
	const struct attachment *to_send = &connection->to_send;
	auto_json cJSON *request = NULL;
	bool is_wanted;

	int r = wire_receive(connection->fd, &request);
	if (r < 0)
		return r;

	r = attachment_receive_text(connection->fd, request, MAX_ATTACHMENT_BYTES,
				    &connection->received);
	if (r < 0)
		return r;

	auto_json cJSON *reply = connection_answer(connection, take_ptr(&request), &is_wanted);
	if (!reply)
		return -ENOMEM;
	return is_wanted ? wire_send(connection->fd, reply, to_send->text, to_send->fd) : 0;
}

static void *serve_connection(void *context)
{
	struct control_connection *connection = context;

	connection->received = connection->to_send = ATTACHMENT_EMPTY;
	for (int r = 0; r == 0;) {
		r = serve_request(connection);
		attachment_clear(&connection->received);
		attachment_clear(&connection->to_send);
	}
	connection_hang_up(connection);
	shutdown(connection->fd, SHUT_RDWR);
	connection->finished = true;
	return NULL;
}

static void close_connection(struct control_connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	pthread_join(connection->thread, NULL);
	close(connection->fd);
	connection->watcher = NULL;
}

static struct control_connection *find_free_slot(struct listener *listener)
{
	struct control_connection *slot = NULL;

	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++) {
		struct control_connection *connection = &listener->connections[i];

		if (connection->watcher && connection->finished)
			close_connection(connection);
		if (!slot && !connection->watcher)
			slot = connection;
	}
	return slot;
}

void listener_accept(struct listener *listener, struct watcher *watcher)
{
	auto_close int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	const pid_t peer = fd < 0 ? -EBADF : wire_peer(fd);
	struct control_connection *connection = peer < 0 ? NULL : find_free_slot(listener);
	if (!connection)
		return;

	*connection = (struct control_connection){
		.watcher = watcher, .fd = fd, .peer = peer, .of_agent = listener->for_agent
	};
	if (pthread_create(&connection->thread, NULL, serve_connection, connection) == 0)
		take_fd(&fd);
	else
		connection->watcher = NULL;
}

void listener_stop(struct listener *listener)
{
	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++)
		if (listener->connections[i].watcher)
			close_connection(&listener->connections[i]);
	close_scoped(&listener->fd);
}
