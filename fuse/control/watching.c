/* What an MCP server asks for its watches. These run with the guard unlocked. */
#include "fuse/control/exchange.h"
#include "fuse/core/follower.h"
#include "fuse/core/guard.h"
#include "journal/authors.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

static bool flag_in(const cJSON *object, const char *key)
{
	return cJSON_IsTrue(json_member(object, key));
}

/* Without a journal to read, changes merely have no author. */
static void start_authors(struct exchange *exchange)
{
	const struct guard *guard = exchange->guard;
	char state_folder[PATH_MAX];
	struct error ignored;

	if (state_locate(guard->config, state_folder, &ignored) == 0)
		authors_new(state_folder, guard->root_fd, &exchange->connection->authors);
}

int answer_follow(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;

	if (!connection->follower)
		connection->follower = follower_new(exchange->guard, connection->fd);
	if (!connection->follower)
		return -ENOMEM;
	if (!connection->authors)
		start_authors(exchange);
	return follower_add(connection->follower, exchange->path,
			    flag_in(exchange->request, "recursive"));
}

int answer_unfollow(struct exchange *exchange)
{
	struct follower *follower = exchange->connection->follower;

	return follower ? follower_remove(follower, exchange->path,
					  flag_in(exchange->request, "recursive"))
			: -ENOENT;
}

/* PATH as the peer spells it, or NULL if the peer cannot see it. */
static const char *as_seen(const struct exchange *exchange, const char *path, bool is_folder)
{
	const char *below = path ? path_below(path, exchange->connection->folder) : NULL;
	HOLD(&exchange->guard->lock);

	return below && guard_shows(exchange->guard, path, is_folder) ? below : NULL;
}

static bool add_watch_event(const struct exchange *exchange, struct watch_event watch_event,
			    cJSON *rows)
{
	const bool is_all_gap = watch_event.kind == WATCH_EVENT_GAP &&
				path_below(exchange->connection->folder, watch_event.path);

	watch_event.path =
		is_all_gap ? "" : as_seen(exchange, watch_event.path, watch_event.is_folder);
	watch_event.old_path = as_seen(exchange, watch_event.old_path, watch_event.is_folder);
	return !watch_event_narrow(&watch_event, watch_event.path, watch_event.old_path) ||
	       watch_event_to_json(&watch_event, exchange_add_row(rows));
}

static int refresh_policy(struct guard *guard)
{
	HOLD(&guard->lock);

	return policy_refresh(guard->policy);
}

int answer_news(struct exchange *exchange)
{
	struct follower *follower = exchange->connection->follower;
	scoped(watch_queue_release) struct watch_queue taken = STAILQ_HEAD_INITIALIZER(taken);
	cJSON *rows = cJSON_AddArrayToObject(exchange->reply, "news");
	const struct queued_watch_event *queued;
	int count = 0;

	if (!follower)
		return 0;

	const int blindness =
		flag_in(exchange->request, "catchUp") ? follower_catch_up(follower) : 0;
	const size_t left = follower_take(follower, WIRE_MAX_ROWS_BYTES, &taken);
	const int r = refresh_policy(exchange->guard);
	if (r < 0)
		return r;

	STAILQ_FOREACH(queued, &taken, link) {
		if (!add_watch_event(exchange, queued->watch_event, rows))
			return -ENOMEM;
		count++;
	}
	return cJSON_AddNumberToObject(exchange->reply, "taken", count) &&
			       cJSON_AddNumberToObject(exchange->reply, "left", (double)left) &&
			       cJSON_AddNumberToObject(exchange->reply, "blindness", -blindness)
		       ? 0
		       : -ENOMEM;
}

static const char *author_of(const struct exchange *exchange, const cJSON *question)
{
	const struct exchange row = { .request = question };
	char given[PATH_MAX];
	char path[PATH_MAX];

	/* Only a path that is spelt as in the journal is found, so no other spelling gets past. */
	if (!exchange_bytes(&row, "path", given) || *given == '/' ||
	    path_from(path, exchange->connection->folder, given) < 0)
		return NULL;

	const char *agent = authors_find(exchange->connection->authors, path,
					 (enum authored_change)exchange_number(&row, "deed"));
	return agent && as_seen(exchange, path, false) && as_seen(exchange, path, true) ? agent
											: NULL;
}

int answer_authors(struct exchange *exchange)
{
	struct authors *authors = exchange->connection->authors;
	const double since_us = cJSON_GetNumberValue(json_member(exchange->request, "sinceUs"));
	cJSON *rows = cJSON_AddArrayToObject(exchange->reply, "authors");
	const cJSON *question;
	bool added = true;

	if (!authors || !(since_us > 0 && since_us < (double)(INT64_MAX / NS_PER_US / 2)))
		return 0;

	authors_open(authors, (int64_t)since_us * NS_PER_US);
	cJSON_ArrayForEach(question, json_member(exchange->request, "paths"))
		added = added && json_add_escaped(exchange_add_row(rows), "agent",
						  author_of(exchange, question));
	authors_close(authors);
	return added ? 0 : -ENOMEM;
}

void watching_end(struct connection *connection)
{
	follower_free_scoped(&connection->follower);
	authors_free_scoped(&connection->authors);
}
