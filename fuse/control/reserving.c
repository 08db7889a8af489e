/* What the tools for reservations ask. The guard is locked only while policy is consulted. */
#include <poll.h>

#include "fuse/control/exchange.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/control/reserving.h"
#include "shared/reserve/ledger.h"
#include "shared/reserve/sight.h"
#include "shared/reserve/wish.h"

/* Nobody announces an expiry, a holder's death, or the end of the call that waits. */
#define LOOK_AGAIN_NS (50 * NS_PER_MS)

/* A turn is held this long for the call that waited for it, which may have been cancelled. */
#define TURN_NS (10 * NS_PER_SECOND)

#define MAX_ROWS_BYTES (32 * KIB)

static void petition_release(struct petition *petition)
{
	reservations_release(&petition->wanted);
}
#define auto_petition scoped(petition_release)

static bool is_hidden(const struct reservation *reservation, void *context)
{
	struct guard *guard = context;
	HOLD(&guard->lock);

	return sight_hiding_rule(guard->policy, reservation->pattern);
}

static int reject(const struct exchange *exchange, const char *pattern, const char *problem)
{
	return json_add_escaped(exchange->reply, "pattern", pattern) &&
			       json_add_escaped(exchange->reply, "problem", problem)
		       ? -EILSEQ
		       : -ENOMEM;
}

/* From the connection's folder; absolute if it lies elsewhere. */
static const char *show(const struct exchange *exchange, const char *pattern,
			char buffer[static PATH_MAX])
{
	const char *below = path_below(pattern, exchange->connection->folder);

	if (below && *below)
		return below;
	return path_join(buffer, exchange->guard->config->workspace_root, pattern) < 0 ? pattern
										       : buffer;
}

static int read_pattern(struct exchange *exchange, const char *text,
			const struct reservation *model, struct reservations *wanted)
{
	struct policy *policy = exchange->guard->policy;
	char pattern[PATH_MAX];
	char shown[PATH_MAX];
	struct error error;

	if (!path_is_in_workspace(exchange_path_of(exchange, text, pattern)))
		return -EINVAL;

	const struct rule *hiding = sight_hiding_rule(policy, pattern);
	if (hiding)
		return refuse_by(&exchange->refusal, hiding, BEARING_DIRECT, "");

	const int r = wish_add(policy, pattern, model, wanted, &error);
	return r == -EINVAL ? reject(exchange, show(exchange, pattern, shown), error.message) : r;
}

static int read_patterns(struct exchange *exchange, const struct reservation *model,
			 struct reservations *wanted)
{
	const cJSON *patterns = json_member(exchange->request, "patterns");
	const cJSON *item;
	HOLD(&exchange->guard->lock);

	int r = cJSON_GetArraySize(patterns) > RESERVING_MAX_PATTERNS
			? -EINVAL
			: policy_refresh(exchange->guard->policy);
	cJSON_ArrayForEach(item, patterns)
		r = r ?: read_pattern(exchange, cJSON_GetStringValue(item), model, wanted);
	return r;
}

static int read_petition(struct exchange *exchange, struct petition *petition)
{
	struct guard *guard = exchange->guard;
	const int seconds = exchange_number(exchange, "seconds");
	struct reservation model = { 0 };
	char reason[PATH_MAX];

	if (guard->config->read_only)
		return refuse(&exchange->refusal, RULE_READ_ONLY_MODE);
	if (seconds < 1 || seconds > RESERVATION_MAX_TTL_SECONDS)
		return -EINVAL;

	text_copy(model.agent, sizeof(model.agent), fence_board(guard->fence)->seat->agent);
	text_copy(model.reason, sizeof(model.reason),
		  exchange_bytes(exchange, "reason", reason) ?: "");
	*petition = (struct petition){ .ttl_ns = seconds * NS_PER_SECOND,
				       .is_hidden = is_hidden,
				       .context = guard };
	return read_patterns(exchange, &model, &petition->wanted)
		       ?: (petition->wanted.count ? 0 : -EINVAL);
}

static cJSON *make_row(const struct exchange *exchange, struct reservation item)
{
	struct guard *guard = exchange->guard;
	char buffer[PATH_MAX];
	char pattern[sizeof(item.pattern)];
	HOLD(&guard->lock);

	const bool is_veiled = sight_is_veiled(guard->policy, &item);
	text_copy(pattern, sizeof(pattern), item.pattern);
	text_copy(item.pattern, sizeof(item.pattern),
		  is_veiled ? "(hidden)" : show(exchange, pattern, buffer));
	if (is_veiled)
		*item.reason = '\0';

	auto_json cJSON *row = reservation_to_json(&item);
	return item.holder != fence_board(guard->fence)->holder ||
			       cJSON_AddTrueToObject(row, "yours")
		       ? take_ptr(&row)
		       : NULL;
}

/* Those that are not hidden, from OFFSET on and as many as fit, with their total. */
static int add_rows(const struct exchange *exchange, const char *key,
		    const struct reservations *list, size_t offset)
{
	cJSON *rows = cJSON_AddArrayToObject(exchange->reply, key);
	size_t bytes = 0;
	size_t total = 0;

	for (size_t i = 0; rows && i < list->count; i++) {
		const struct reservation *item = &list->items[i];

		if (is_hidden(item, exchange->guard) || total++ < offset || bytes > MAX_ROWS_BYTES)
			continue;

		auto_json cJSON *row = make_row(exchange, *item);
		auto_free char *text = cJSON_PrintUnformatted(row);
		if (!text || !cJSON_AddItemToArray(rows, take_ptr(&row)))
			return -ENOMEM;
		bytes += strlen(text);
	}
	return rows && cJSON_AddNumberToObject(exchange->reply, "total", (double)total) ? 0
											: -ENOMEM;
}

/* Records each as OP, and names it under KEY. */
static int report(struct exchange *exchange, const char *op, const char *key,
		  const struct reservations *list)
{
	cJSON *patterns = cJSON_AddArrayToObject(exchange->reply, key);
	char buffer[PATH_MAX];
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	size_t bytes = 0;
	int r = patterns ? 0 : -ENOMEM;
	HOLD(&exchange->guard->lock);

	for (size_t i = 0; r == 0 && i < list->count; i++) {
		exchange->path = list->items[i].pattern;
		r = exchange_record(exchange, op, 0);
		if (bytes > MAX_ROWS_BYTES ||
		    sight_is_veiled(exchange->guard->policy, &list->items[i]))
			continue;

		text_escape(show(exchange, exchange->path, buffer), escaped, sizeof(escaped));
		bytes += strlen(escaped);
		if (!cJSON_AddItemToArray(patterns, cJSON_CreateString(escaped)))
			r = -ENOMEM;
	}
	exchange->path = NULL;
	return r
		       ?: (cJSON_AddNumberToObject(exchange->reply, "total", (double)list->count)
				   ? 0
				   : -ENOMEM);
}

static int report_grant(struct exchange *exchange, const struct reservations *held, bool is_settled)
{
	const struct iso_time expiry = clock_format(timespec_from_ns(held->items[0].expires_ns));

	if (!cJSON_AddStringToObject(exchange->reply, "expires_at", expiry.text) ||
	    (!is_settled && !cJSON_AddTrueToObject(exchange->reply, "unsettled")))
		return -ENOMEM;
	return report(exchange, "reserve", "reserved", held);
}

/* A refusal and a faulty pattern travel in the reply, rather than as its errno. */
static int conclude(const struct exchange *exchange, int result)
{
	return result == -EILSEQ || exchange->refusal.rule ? 0 : result;
}

int answer_reserve(struct exchange *exchange)
{
	const struct board *board = fence_board(exchange->guard->fence);
	auto_petition struct petition petition = { 0 };
	auto_reservations struct reservations obstacles = { 0 };
	auto_table struct table table = { 0 };

	/* Only a call is recorded, and pays the rate limit. */
	if (!exchange->connection->call.number)
		return -EINVAL;

	const int r = read_petition(exchange, &petition)
			      ?: ledger_reserve(board, &petition, &table, &obstacles);
	if (r == -EBUSY)
		return add_rows(exchange, "conflicts", &obstacles, 0);
	if (r < 0)
		return conclude(exchange, r);
	return report_grant(exchange, &petition.wanted, board_settle(board, table.generation));
}

static bool is_abandoned(const struct exchange *exchange)
{
	return poll(&(struct pollfd){ exchange->connection->fd, POLLIN | POLLRDHUP, 0 }, 1, 0) > 0;
}

/* Returns 0 once TABLE is out of date. */
static int await_change(const struct exchange *exchange, const struct petition *petition,
			const struct table *table)
{
	const struct board *board = fence_board(exchange->guard->fence);
	auto_table struct table now = { 0 };
	int r;

	do {
		board_await(board, table->generation, LOOK_AGAIN_NS);
		if (is_abandoned(exchange) || clock_wall_ns() >= petition->waits_until_ns)
			return -ECANCELED;
		r = board_read(board, &now);
	} while (r == 0 && now.generation == table->generation &&
		 now.live.count == table->live.count);
	return r;
}

static int await_turn(const struct exchange *exchange, struct petition *petition)
{
	const struct board *board = fence_board(exchange->guard->fence);
	auto_reservations struct reservations obstacles = { 0 };
	auto_table struct table table = { 0 };

	int r = ledger_reserve(board, petition, &table, &obstacles);
	if (r == -EBUSY)
		wire_ring(exchange->connection->fd);
	while (r == -EBUSY)
		r = await_change(exchange, petition, &table)
			    ?: ledger_reserve(board, petition, &table, &obstacles);
	if (r < 0)
		ledger_withdraw(board, petition);
	return r;
}

int answer_queue(struct exchange *exchange)
{
	static _Atomic uint64_t tickets;
	static atomic_uint waiting;
	const int wait_ms = exchange_number(exchange, "waitMs");
	auto_petition struct petition petition = { 0 };

	int r = read_petition(exchange, &petition);
	if (r < 0)
		return r;

	petition.ticket = ++tickets;
	petition.ttl_ns = MIN(petition.ttl_ns, TURN_NS);
	petition.waits_until_ns =
		clock_wall_ns() +
		MIN(wait_ms * NS_PER_MS, RESERVATION_MAX_WAIT_SECONDS * NS_PER_SECOND);
	r = ++waiting > RESERVING_MAX_WAITS ? -EUSERS : await_turn(exchange, &petition);
	waiting--;
	return r;
}

struct parting {
	uint64_t holder;
	const struct reservations *named; /* NULL for all */
};

static bool is_parted_with(const struct reservation *item, void *context)
{
	const struct parting *parting = context;

	if (item->ticket || item->holder != parting->holder)
		return false;
	for (size_t i = 0; parting->named && i < parting->named->count; i++)
		if (reservation_is_named(item, parting->named->items[i].pattern))
			return true;
	return !parting->named;
}

int answer_release(struct exchange *exchange)
{
	const struct board *board = fence_board(exchange->guard->fence);
	auto_reservations struct reservations named = { 0 };
	auto_reservations struct reservations ended = { 0 };
	struct parting parting = { board->holder,
				   json_member(exchange->request, "patterns") ? &named : NULL };

	if (!exchange->connection->call.number)
		return -EINVAL;

	const int r = read_patterns(exchange, &(struct reservation){ 0 }, &named)
			      ?: ledger_end(board, is_parted_with, &parting, &ended);
	return r < 0 ? conclude(exchange, r) : report(exchange, "unreserve", "released", &ended);
}

int answer_reservations(struct exchange *exchange)
{
	const int offset = exchange_number(exchange, "offset");
	auto_table struct table table = { 0 };

	return board_read(fence_board(exchange->guard->fence), &table)
		       ?: add_rows(exchange, "reservations", &table.live, (size_t)MAX(offset, 0));
}
