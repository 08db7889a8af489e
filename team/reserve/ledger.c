#include "team/reserve/ledger.h"

#include "shared/text/text.h"
#include "team/reserve/claim.h"

/* A petition, and the table that it meets. */
struct hearing {
	const struct reservation_store *reservation_store;
	const struct petition *petition;
	const struct reservations *live;
	struct claims present;
	struct claims wanted;
};

static void hearing_release(struct hearing *hearing)
{
	claims_release(&hearing->present);
	claims_release(&hearing->wanted);
}

static bool has_ticket(const struct reservation *item, uint64_t witness, uint64_t ticket)
{
	return ticket && item->ticket == ticket && item->witness == witness;
}

static bool is_wanted(const struct hearing *hearing, const struct claim *claim)
{
	for (size_t i = 0; i < hearing->wanted.count; i++)
		if (claims_overlap(&hearing->wanted.items[i], claim))
			return true;
	return false;
}

static bool is_held_here(const struct hearing *hearing, const struct claim *claim)
{
	const struct reservation *items = hearing->live->items;

	for (size_t i = 0; i < hearing->live->count; i++)
		if (!items[i].ticket && items[i].holder == hearing->reservation_store->holder &&
		    claims_overlap(&hearing->present.items[i], claim))
			return true;
	return false;
}

/* Where the request that starts at FIRST ends, if it is one to pass; else FIRST. */
static size_t pass_waiter(const struct hearing *hearing, size_t first)
{
	const struct reservation *items = hearing->live->items;
	bool waits_for_us = false;
	size_t end = first;

	for (; end < hearing->live->count &&
	       has_ticket(&items[end], items[first].witness, items[first].ticket);
	     end++)
		waits_for_us = waits_for_us || is_held_here(hearing, &hearing->present.items[end]);
	return waits_for_us ? end : first;
}

/* Returns whether the petition is in the queue already, or a negative errno. */
static int find_obstacles(const struct hearing *hearing, struct reservations *obstacles)
{
	const struct petition *petition = hearing->petition;
	const struct reservation *items = hearing->live->items;
	bool is_queued = false;
	size_t passed = 0;

	for (size_t i = 0; i < hearing->live->count; i++) {
		const struct reservation *item = &items[i];

		if (i == 0 || !has_ticket(item, items[i - 1].witness, items[i - 1].ticket))
			passed = pass_waiter(hearing, i);
		is_queued |=
			has_ticket(item, hearing->reservation_store->witness, petition->ticket);

		if (item->holder == hearing->reservation_store->holder ||
		    (item->ticket && (is_queued || i < passed)) ||
		    !is_wanted(hearing, &hearing->present.items[i]) ||
		    petition->is_hidden(item, petition->context))
			continue;
		if (reservations_add(obstacles, item) < 0)
			return -ENOMEM;
	}
	return is_queued;
}

static int add(struct reservations *live, const struct reservation *item)
{
	return live->count < MAX_RESERVATIONS ? reservations_add(live, item) : -E2BIG;
}

static int enqueue(const struct reservation_store *reservation_store,
		   const struct petition *petition, struct table *table)
{
	const int64_t now_ns = clock_wall_ns();
	int r = 0;

	for (size_t i = 0; r == 0 && i < petition->wanted.count; i++) {
		struct reservation item = petition->wanted.items[i];

		item.holder = reservation_store->holder;
		item.witness = reservation_store->witness;
		item.ticket = petition->ticket;
		item.since_ns = now_ns;
		item.expires_ns = petition->waits_until_ns;
		r = add(&table->live, &item);
	}
	return r ?: reservation_store_write(reservation_store, table);
}

/* RET_ENDED may be NULL. Returns how many it took out, or a negative errno. */
static int take_out(struct reservations *live, reservation_test *test, void *context,
		    struct reservations *ret_ended)
{
	const size_t count = live->count;

	live->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!test(&live->items[i], context))
			live->items[live->count++] = live->items[i];
		else if (ret_ended && reservations_add(ret_ended, &live->items[i]) < 0)
			return -ENOMEM;
	}
	return (int)(count - live->count);
}

static bool is_same_request(const struct reservation *item, void *context)
{
	const struct reservation *request = context;

	return has_ticket(item, request->witness, request->ticket);
}

/* What is held already is renewed, and keeps its place. */
static int hold(struct reservations *live, struct reservation *item, bool only_extends)
{
	for (size_t i = 0; i < live->count; i++) {
		struct reservation *held = &live->items[i];

		if (held->ticket || held->holder != item->holder ||
		    !text_equal(held->pattern, item->pattern))
			continue;

		item->generation = held->generation;
		item->since_ns = held->since_ns;
		if (only_extends)
			item->expires_ns = MAX(item->expires_ns, held->expires_ns);
		if (!*item->reason)
			text_copy(item->reason, sizeof(item->reason), held->reason);
		*held = *item;
		return 0;
	}
	return add(live, item);
}

static int grant(const struct reservation_store *reservation_store, struct petition *petition,
		 struct table *table)
{
	struct reservation request = { .witness = reservation_store->witness,
				       .ticket = petition->ticket };
	const int64_t now_ns = clock_wall_ns();
	int r = 0;

	take_out(&table->live, is_same_request, &request, NULL);
	for (size_t i = 0; r == 0 && i < petition->wanted.count; i++) {
		struct reservation *item = &petition->wanted.items[i];

		item->holder = item->witness = reservation_store->holder;
		item->generation = table->generation + 1;
		item->since_ns = now_ns;
		item->expires_ns = now_ns + petition->ttl_ns;
		r = hold(&table->live, item, petition->ticket != 0);
	}
	return r ?: reservation_store_write(reservation_store, table);
}

int ledger_reserve(const struct reservation_store *reservation_store, struct petition *petition,
		   struct table *ret_table, struct reservations *ret_obstacles)
{
	scoped(hearing_release) struct hearing hearing = { .reservation_store = reservation_store,
							   .petition = petition,
							   .live = &ret_table->live };
	auto_close const int lock = claims_compile(&hearing.wanted, &petition->wanted)
					    ?: reservation_store_lock(reservation_store);
	if (lock < 0)
		return lock;

	reservations_release(ret_obstacles);
	const int is_queued = reservation_store_read(reservation_store, ret_table)
				      ?: claims_compile(&hearing.present, hearing.live)
				      ?: find_obstacles(&hearing, ret_obstacles);
	if (is_queued < 0)
		return is_queued;
	if (ret_obstacles->count == 0)
		return grant(reservation_store, petition, ret_table);
	return (petition->ticket && !is_queued ? enqueue(reservation_store, petition, ret_table)
					       : 0)
		       ?: -EBUSY;
}

int ledger_withdraw(const struct reservation_store *reservation_store,
		    const struct petition *petition)
{
	struct reservation request = { .witness = reservation_store->witness,
				       .ticket = petition->ticket };

	return petition->ticket ? ledger_end(reservation_store, is_same_request, &request, NULL)
				: 0;
}

int ledger_end(const struct reservation_store *reservation_store, reservation_test *test,
	       void *context, struct reservations *ret_ended)
{
	auto_table struct table table = { 0 };
	auto_close const int lock = reservation_store_lock(reservation_store);
	if (lock < 0)
		return lock;

	const int ended = reservation_store_read(reservation_store, &table)
				  ?: take_out(&table.live, test, context, ret_ended);
	return ended > 0 ? reservation_store_write(reservation_store, &table) : ended;
}
