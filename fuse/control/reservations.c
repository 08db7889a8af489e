/*
 * Control requests to reserve, queue for, release and list files. They run with the guard unlocked,
 * and lock it to ask policy, so that no hidden name shows through a reservation.
 */
#include <poll.h>

#include "fuse/control/exchange.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/grant.h"
#include "team/reserve/pattern.h"

#define MAX_ROWS_BYTES (32 * KIB)

/* Nobody announces an expiry, a holder's death, or the end of the call that waits. */
#define LOOK_AGAIN_NS (50 * NS_PER_MS)

/* A turn is held this long for the call that waited for it, which may have been cancelled. */
#define TURN_NS (10 * NS_PER_SECOND)

/* The reply has been given the pattern that cannot be used, and why. */
#define FAULTY_PATTERN (-EILSEQ)

/* Whether the view hides all that RESERVATION covers. CONTEXT is the guard. */
static bool is_hidden_from_view(const struct reservation *reservation, void *context)
{
	struct guard *guard = context;
	HOLD(&guard->lock);

	return pattern_hiding_rule(guard->policy, reservation->pattern);
}

/* PATTERN from the connection's folder; absolute if it lies elsewhere. */
static const char *show_pattern(const struct control_exchange *exchange, const char *pattern,
				char buffer[static PATH_MAX])
{
	const char *below = path_below(pattern, exchange->connection->folder);

	if (below && *below)
		return below;
	return path_join(buffer, exchange->guard->config->workspace_root, pattern) < 0 ? pattern
										       : buffer;
}

static cJSON *make_row(const struct control_exchange *exchange, struct reservation item)
{
	struct guard *guard = exchange->guard;
	char buffer[PATH_MAX];
	char pattern[sizeof(item.pattern)];
	HOLD(&guard->lock);

	const bool names_hidden_path = reservation_names_hidden_path(guard->policy, &item);
	text_copy(pattern, sizeof(pattern), item.pattern);
	text_copy(item.pattern, sizeof(item.pattern),
		  names_hidden_path ? "(hidden)" : show_pattern(exchange, pattern, buffer));
	if (names_hidden_path)
		*item.reason = '\0';

	auto_json cJSON *row = reservation_to_json(&item);
	if (item.holder == enforcer_reservation_store(guard->enforcer)->holder &&
	    !cJSON_AddTrueToObject(row, "yours"))
		return NULL;
	return take_ptr(&row);
}

/* Replies with those of LIST that are not hidden, from OFFSET on and as many as fit. */
static int reply_with_reservations(struct control_exchange *exchange,
				   const struct reservations *list, int offset)
{
	auto_json cJSON *rows = cJSON_CreateArray();
	size_t bytes = 0;
	int total = 0;

	if (!rows)
		return -ENOMEM;

	for (size_t i = 0; i < list->count; i++) {
		const struct reservation *item = &list->items[i];

		if (is_hidden_from_view(item, exchange->guard) || total++ < offset ||
		    bytes > MAX_ROWS_BYTES)
			continue;

		auto_json cJSON *row = make_row(exchange, *item);
		auto_free char *text = cJSON_PrintUnformatted(row);
		if (!text || !cJSON_AddItemToArray(rows, take_ptr(&row)))
			return -ENOMEM;
		bytes += strlen(text);
	}
	return exchange_reply(exchange, REPLY(.reserve = { .reservations = rows, .total = total }));
}

/* Sends REPLY with the patterns of LIST, and their total if some do not fit. */
static int reply_with_patterns(struct control_exchange *exchange, const struct reservations *list,
			       struct reservation_reply reply)
{
	auto_json cJSON *patterns = cJSON_CreateArray();
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char buffer[PATH_MAX];
	size_t bytes = 0;
	HOLD(&exchange->guard->lock);

	if (!patterns)
		return -ENOMEM;

	for (size_t i = 0; i < list->count; i++) {
		const struct reservation *item = &list->items[i];

		if (bytes > MAX_ROWS_BYTES) {
			reply.total = (int)list->count;
			break;
		}
		if (reservation_names_hidden_path(exchange->guard->policy, item))
			continue;

		text_escape(show_pattern(exchange, item->pattern, buffer), escaped,
			    sizeof(escaped));
		bytes += strlen(escaped);
		if (!cJSON_AddItemToArray(patterns, cJSON_CreateString(escaped)))
			return -ENOMEM;
	}
	reply.patterns = patterns;
	return exchange_reply(exchange, REPLY(.reserve = reply));
}

static int reject(struct control_exchange *exchange, const char *pattern, const char *problem)
{
	const int r = exchange_reply(
		exchange, REPLY(.reserve = { .faulty_pattern = pattern, .problem = problem }));

	return r < 0 ? r : FAULTY_PATTERN;
}

static int read_pattern(struct control_exchange *exchange, const char *text,
			const struct reservation *model, struct reservations *wanted)
{
	struct policy *policy = exchange->guard->policy;
	char pattern[PATH_MAX];
	char shown[PATH_MAX];
	struct error error;

	if (!path_is_in_workspace(exchange_resolve(exchange, text, pattern)))
		return -EINVAL;

	const struct rule *hiding = pattern_hiding_rule(policy, pattern);
	if (hiding)
		return refuse_by(&exchange->refusal, hiding, RELATION_DIRECT, "");

	const int r = reservations_expand(policy, pattern, model, wanted, &error);
	return r == -EINVAL
		       ? reject(exchange, show_pattern(exchange, pattern, shown), error.message)
		       : r;
}

/* Adds a copy of MODEL to WANTED for each pattern that the request's stand for. */
static int read_patterns(struct control_exchange *exchange, const struct reservation *model,
			 struct reservations *wanted)
{
	const struct text_list *patterns =
		exchange->request->reserve.patterns ?: &(struct text_list){ 0 };
	HOLD(&exchange->guard->lock);

	if (text_list_count(patterns) > CONTROL_MAX_PATTERNS)
		return -EINVAL;

	int r = policy_refresh(exchange->guard->policy);
	if (r < 0)
		return r;

	TEXT_LIST_EACH(pattern, patterns) {
		r = read_pattern(exchange, pattern, model, wanted);
		if (r < 0)
			return r;
	}
	return 0;
}

static int read_request(struct control_exchange *exchange, struct grant_request *request)
{
	struct guard *guard = exchange->guard;
	const int seconds = exchange->request->reserve.seconds;
	struct reservation model = { 0 };

	if (guard->config->read_only)
		return refuse(&exchange->refusal, RULE_READ_ONLY_MODE);
	if (seconds < 1 || seconds > RESERVATION_MAX_TTL_SECONDS)
		return -EINVAL;

	guard_lock(guard);
	text_copy(model.agent, sizeof(model.agent),
		  enforcer_reservation_store(guard->enforcer)->slot->agent);
	guard_unlock(guard);
	text_copy(model.reason, sizeof(model.reason), exchange->request->reserve.reason ?: "");
	*request = (struct grant_request){ .ttl_ns = seconds * NS_PER_SECOND,
					   .is_hidden = is_hidden_from_view,
					   .context = guard };

	const int r = read_patterns(exchange, &model, &request->wanted);
	if (r < 0)
		return r;
	return request->wanted.count ? 0 : -EINVAL;
}

/* Records OP once for each pattern of LIST. */
static int record(struct control_exchange *exchange, const char *op,
		  const struct reservations *list)
{
	int r = 0;
	HOLD(&exchange->guard->lock);

	for (size_t i = 0; r == 0 && i < list->count; i++) {
		exchange->path = list->items[i].pattern;
		r = exchange_check_audit_room(exchange);
		if (r == 0)
			r = exchange_record(exchange, op, 0);
	}
	exchange->path = NULL;
	return r;
}

static int report_grant(struct control_exchange *exchange, const struct reservations *held,
			bool is_settled)
{
	const struct iso_time expiry = clock_format(timespec_from_ns(held->items[0].expires_ns));
	const struct reservation_reply reply = { .expires_at = expiry.text,
						 .is_unsettled = !is_settled };

	const int r = record(exchange, "reserve", held);
	if (r < 0)
		return r;
	return reply_with_patterns(exchange, held, reply);
}

/* A refusal and a faulty pattern travel in the reply, rather than as its errno. */
static int conclude(const struct control_exchange *exchange, int result)
{
	return result == FAULTY_PATTERN || exchange->refusal.rule ? 0 : result;
}

int handle_reserve(struct control_exchange *exchange)
{
	const struct reservation_store *store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_grant_request struct grant_request request = { 0 };
	auto_reservations struct reservations obstacles = { 0 };
	auto_reservation_table struct reservation_table table = { 0 };

	/* Only a call is recorded, and pays the rate limit. */
	if (!exchange->connection->call.number)
		return -EINVAL;

	int r = read_request(exchange, &request);
	if (r == 0)
		r = reservations_grant(store, &request, &table, &obstacles);
	if (r == -EBUSY)
		return reply_with_reservations(exchange, &obstacles, 0);
	if (r != 0)
		return conclude(exchange, r);
	return report_grant(exchange, &request.wanted,
			    reservation_store_await_changes(store, table.generation));
}

static bool is_abandoned(const struct control_exchange *exchange)
{
	return poll(&(struct pollfd){ exchange->connection->fd, POLLIN | POLLRDHUP, 0 }, 1, 0) > 0;
}

/* Returns 0 once TABLE is out of date. */
static int await_change(const struct control_exchange *exchange,
			const struct grant_request *request, const struct reservation_table *table)
{
	const struct reservation_store *store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_reservation_table struct reservation_table now = { 0 };
	int r;

	do {
		reservation_store_await(store, table->generation, LOOK_AGAIN_NS);
		if (is_abandoned(exchange) || clock_wall_ns() >= request->waits_until_ns)
			return -ECANCELED;
		r = reservation_store_read(store, &now);
	} while (r == 0 && now.generation == table->generation &&
		 now.live.count == table->live.count);
	return r;
}

static int await_turn(const struct control_exchange *exchange, struct grant_request *request)
{
	const struct reservation_store *store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_reservations struct reservations obstacles = { 0 };
	auto_reservation_table struct reservation_table table = { 0 };

	int r = reservations_grant(store, request, &table, &obstacles);
	if (r == -EBUSY)
		wire_notify(exchange->connection->fd);
	while (r == -EBUSY) {
		r = await_change(exchange, request, &table);
		if (r == 0)
			r = reservations_grant(store, request, &table, &obstacles);
	}
	if (r < 0)
		reservations_leave_queue(store, request);
	return r;
}

int handle_queue(struct control_exchange *exchange)
{
	static _Atomic uint64_t tickets;
	static atomic_uint waiting;
	const int wait_ms = exchange->request->reserve.wait_ms;
	auto_grant_request struct grant_request request = { 0 };

	int r = read_request(exchange, &request);
	if (r < 0)
		return r;

	/* No call covers this, so it is recorded before it can lead to anything. */
	r = record(exchange, "queue", &request.wanted);
	if (r < 0)
		return r;

	request.ticket = ++tickets;
	request.ttl_ns = MIN(request.ttl_ns, TURN_NS);
	request.waits_until_ns =
		clock_wall_ns() +
		MIN(wait_ms * NS_PER_MS, RESERVATION_MAX_WAIT_SECONDS * NS_PER_SECOND);
	r = ++waiting > CONTROL_MAX_QUEUED ? -EUSERS : await_turn(exchange, &request);
	waiting--;
	return r;
}

struct release_filter {
	uint64_t holder;
	const struct reservations *named; /* NULL for all */
};

static bool is_to_release(const struct reservation *item, void *context)
{
	const struct release_filter *filter = context;

	if (item->ticket || item->holder != filter->holder)
		return false;
	for (size_t i = 0; filter->named && i < filter->named->count; i++)
		if (reservation_is_named(item, filter->named->items[i].pattern))
			return true;
	return !filter->named;
}

int handle_release(struct control_exchange *exchange)
{
	const struct reservation_store *store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_reservations struct reservations named = { 0 };
	auto_reservations struct reservations ended = { 0 };
	struct release_filter filter = { store->holder,
					 exchange->request->reserve.patterns ? &named : NULL };

	if (!exchange->connection->call.number)
		return -EINVAL;

	int r = read_patterns(exchange, &(struct reservation){ 0 }, &named);
	if (r == 0)
		r = reservations_end(store, is_to_release, &filter, &ended);
	if (r < 0)
		return conclude(exchange, r);

	r = record(exchange, "unreserve", &ended);
	if (r < 0)
		return r;
	return reply_with_patterns(exchange, &ended, (struct reservation_reply){ 0 });
}

int handle_reservations(struct control_exchange *exchange)
{
	auto_reservation_table struct reservation_table table = { 0 };

	const int r = reservation_store_read(enforcer_reservation_store(exchange->guard->enforcer),
					     &table);
	if (r < 0)
		return r;
	return reply_with_reservations(exchange, &table.live,
				       exchange->request->reservations.offset);
}
