/* Control requests for an MCP server's watches. They run with the guard unlocked. */
#include "fuse/control/exchange.h"
#include "fuse/core/follower.h"
#include "fuse/core/guard.h"
#include "journal/authors.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

/* Without a journal to read, changes merely have no author. */
static void start_authors(struct control_exchange *exchange)
{
	const struct guard *guard = exchange->guard;
	char state_folder[PATH_MAX];
	struct error ignored;

	if (state_locate(guard->config, state_folder, &ignored) == 0)
		authors_new(state_folder, guard->root_fd, &exchange->connection->authors);
}

int handle_watch_add(struct control_exchange *exchange)
{
	struct control_connection *connection = exchange->connection;

	if (!connection->follower)
		connection->follower = follower_new(exchange->guard, connection->fd);
	if (!connection->follower)
		return -ENOMEM;
	if (!connection->authors)
		start_authors(exchange);
	return follower_add(connection->follower, exchange->path,
			    exchange->request->watch.is_recursive);
}

int handle_watch_remove(struct control_exchange *exchange)
{
	struct follower *follower = exchange->connection->follower;

	return follower ? follower_remove(follower, exchange->path,
					  exchange->request->watch.is_recursive)
			: -ENOENT;
}

/* PATH as the peer spells it, or NULL if the peer cannot see it. */
static const char *as_seen(const struct control_exchange *exchange, const char *path,
			   bool is_folder)
{
	const char *below = path ? path_below(path, exchange->connection->folder) : NULL;
	HOLD(&exchange->guard->lock);

	return below && guard_shows(exchange->guard, path, is_folder) ? below : NULL;
}

/* Rewrites EVENT as the peer may see it. False if nothing is left of it. */
static bool show_event(const struct control_exchange *exchange, struct watch_event *event)
{
	const bool is_all_gap = event->kind == WATCH_EVENT_GAP &&
				path_below(exchange->connection->folder, event->path);

	event->path = is_all_gap ? "" : as_seen(exchange, event->path, event->is_folder);
	event->old_path = as_seen(exchange, event->old_path, event->is_folder);
	return watch_event_narrow(event, event->path, event->old_path);
}

static int refresh_policy(struct guard *guard)
{
	HOLD(&guard->lock);

	return policy_refresh(guard->policy);
}

int handle_watch_read(struct control_exchange *exchange)
{
	struct follower *follower = exchange->connection->follower;
	scoped(watch_queue_release) struct watch_queue taken = STAILQ_HEAD_INITIALIZER(taken);
	const struct queued_watch_event *queued;
	struct watch_reply reply = { 0 };

	if (!follower)
		return exchange_reply(exchange, REPLY(.watch = reply));

	if (exchange->request->watch.catches_up)
		reply.catch_up_errno = -follower_catch_up(follower);
	reply.left_count = (int)follower_take(follower, WIRE_MAX_ROWS_BYTES, &taken);

	const int r = refresh_policy(exchange->guard);
	if (r < 0)
		return r;

	STAILQ_FOREACH(queued, &taken, link)
		reply.taken_count++;

	auto_free struct watch_event *events =
		calloc((size_t)reply.taken_count + 1, sizeof(*events));
	if (!events)
		return -ENOMEM;

	STAILQ_FOREACH(queued, &taken, link) {
		events[reply.count] = queued->watch_event;
		if (show_event(exchange, &events[reply.count]))
			reply.count++;
	}
	reply.events = events;
	return exchange_reply(exchange, REPLY(.watch = reply));
}

static const char *author_of(const struct control_exchange *exchange,
			     const struct author_question *question)
{
	char path[PATH_MAX];

	/* Only a path that is spelt as in the journal is found, so no other spelling gets past. */
	if (!question->path || *question->path == '/' ||
	    path_from(path, exchange->connection->folder, question->path) < 0)
		return NULL;

	const char *agent = authors_find(exchange->connection->authors, path, question->change);
	if (!agent || !as_seen(exchange, path, false) || !as_seen(exchange, path, true))
		return NULL;
	return agent;
}

int handle_watch_authors(struct control_exchange *exchange)
{
	struct authors *authors = exchange->connection->authors;
	const int64_t since_us = exchange->request->authors.since_us;
	const size_t count = exchange->request->authors.count;

	if (!authors || since_us <= 0 || since_us >= INT64_MAX / NS_PER_US / 2)
		return exchange_reply(exchange, REPLY(.authors.count = 0));

	auto_free struct author_reply *rows = calloc(count + 1, sizeof(*rows));
	if (!rows)
		return -ENOMEM;

	authors_open(authors, since_us * NS_PER_US);
	for (size_t i = 0; i < count; i++)
		rows[i].agent = author_of(exchange, &exchange->request->authors.questions[i]);

	const int r = exchange_reply(exchange, REPLY(.authors = { rows, count }));
	authors_close(authors);
	return r;
}

void connection_end_watches(struct control_connection *connection)
{
	follower_free_scoped(&connection->follower);
	authors_free_scoped(&connection->authors);
}
