/* What the tools for reservations ask. The guard is not locked. */
#include <poll.h>

#include "control/client.h"
#include "fuse/control/reserving/petition.h"
#include "fuse/control/reserving/replies.h"

/* Nobody announces an expiry, a holder's death, or the end of the call that waits. */
#define LOOK_AGAIN_NS (50 * NS_PER_MS)

/* A turn is held this long for the call that waited for it, which may have been cancelled. */
#define TURN_NS (10 * NS_PER_SECOND)

static int record(struct exchange *exchange, const char *op, const struct reservations *list)
{
	struct audit_log *audit = exchange->guard->audit;
	int r = 0;
	HOLD(&exchange->guard->lock);

	for (size_t i = 0; r == 0 && i < list->count; i++) {
		exchange->path = list->items[i].pattern;
		r = (audit ? audit_log_check_room(audit) : 0) ?: exchange_record(exchange, op, 0);
	}
	exchange->path = NULL;
	return r;
}

static int report_grant(struct exchange *exchange, const struct reservations *held, bool is_settled)
{
	const struct iso_time expiry = clock_format(timespec_from_ns(held->items[0].expires_ns));

	if (!cJSON_AddStringToObject(exchange->reply, "expires_at", expiry.text) ||
	    (!is_settled && !cJSON_AddTrueToObject(exchange->reply, "unsettled")))
		return -ENOMEM;
	return record(exchange, "reserve", held)
		       ?: replies_add_patterns(exchange, "reserved", held);
}

/* A refusal and a faulty pattern travel in the reply, rather than as its errno. */
static int conclude(const struct exchange *exchange, int result)
{
	return result == PETITION_FAULTY || exchange->refusal.rule ? 0 : result;
}

int answer_reserve(struct exchange *exchange)
{
	const struct reservation_store *reservation_store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_petition struct petition petition = { 0 };
	auto_reservations struct reservations obstacles = { 0 };
	auto_table struct table table = { 0 };

	/* Only a call is recorded, and pays the rate limit. */
	if (!exchange->connection->call.number)
		return -EINVAL;

	const int r = petition_read(exchange, &petition)
			      ?: ledger_reserve(reservation_store, &petition, &table, &obstacles);
	if (r == -EBUSY)
		return replies_add_rows(exchange, "conflicts", &obstacles, 0);
	if (r < 0)
		return conclude(exchange, r);
	return report_grant(exchange, &petition.wanted,
			    reservation_store_settle(reservation_store, table.generation));
}

static bool is_abandoned(const struct exchange *exchange)
{
	return poll(&(struct pollfd){ exchange->connection->fd, POLLIN | POLLRDHUP, 0 }, 1, 0) > 0;
}

/* Returns 0 once TABLE is out of date. */
static int await_change(const struct exchange *exchange, const struct petition *petition,
			const struct table *table)
{
	const struct reservation_store *reservation_store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_table struct table now = { 0 };
	int r;

	do {
		reservation_store_await(reservation_store, table->generation, LOOK_AGAIN_NS);
		if (is_abandoned(exchange) || clock_wall_ns() >= petition->waits_until_ns)
			return -ECANCELED;
		r = reservation_store_read(reservation_store, &now);
	} while (r == 0 && now.generation == table->generation &&
		 now.live.count == table->live.count);
	return r;
}

static int await_turn(const struct exchange *exchange, struct petition *petition)
{
	const struct reservation_store *reservation_store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_reservations struct reservations obstacles = { 0 };
	auto_table struct table table = { 0 };

	int r = ledger_reserve(reservation_store, petition, &table, &obstacles);
	if (r == -EBUSY)
		wire_notify(exchange->connection->fd);
	while (r == -EBUSY)
		r = await_change(exchange, petition, &table)
			    ?: ledger_reserve(reservation_store, petition, &table, &obstacles);
	if (r < 0)
		ledger_withdraw(reservation_store, petition);
	return r;
}

int answer_queue(struct exchange *exchange)
{
	static _Atomic uint64_t tickets;
	static atomic_uint waiting;
	const int wait_ms = exchange_number(exchange, "waitMs");
	auto_petition struct petition petition = { 0 };

	/* No call covers this, so it is recorded before it can lead to anything. */
	int r = petition_read(exchange, &petition) ?: record(exchange, "queue", &petition.wanted);
	if (r < 0)
		return r;

	petition.ticket = ++tickets;
	petition.ttl_ns = MIN(petition.ttl_ns, TURN_NS);
	petition.waits_until_ns =
		clock_wall_ns() +
		MIN(wait_ms * NS_PER_MS, RESERVATION_MAX_WAIT_SECONDS * NS_PER_SECOND);
	r = ++waiting > CONTROL_MAX_QUEUED ? -EUSERS : await_turn(exchange, &petition);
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
	const struct reservation_store *reservation_store =
		enforcer_reservation_store(exchange->guard->enforcer);
	auto_reservations struct reservations named = { 0 };
	auto_reservations struct reservations ended = { 0 };
	struct parting parting = { reservation_store->holder,
				   json_member(exchange->request, "patterns") ? &named : NULL };

	if (!exchange->connection->call.number)
		return -EINVAL;

	const int r = petition_read_patterns(exchange, &(struct reservation){ 0 }, &named)
			      ?: ledger_end(reservation_store, is_parted_with, &parting, &ended);
	if (r < 0)
		return conclude(exchange, r);
	return record(exchange, "unreserve", &ended)
		       ?: replies_add_patterns(exchange, "released", &ended);
}

int answer_reservations(struct exchange *exchange)
{
	const int offset = exchange_number(exchange, "offset");
	auto_table struct table table = { 0 };

	return reservation_store_read(enforcer_reservation_store(exchange->guard->enforcer), &table)
		       ?: replies_add_rows(exchange, "reservations", &table.live,
					   (size_t)MAX(offset, 0));
}
