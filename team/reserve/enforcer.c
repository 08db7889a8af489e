/* The fence's copy of the table, and its seat on the board. Its checks are in checks.c. */
#include <inttypes.h>

#include "shared/text/text.h"
#include "team/reserve/internal.h"

int enforcer_open(struct policy *policy, const char *state_folder, struct enforcer **ret_enforcer,
		  struct error *error)
{
	scoped(enforcer_close_scoped) struct enforcer *enforcer = malloc(sizeof(*enforcer));
	if (!enforcer)
		return error_wrap(error, -ENOMEM, "cannot read the reservations");

	*enforcer =
		(struct enforcer){ .policy = policy, .reservation_store = RESERVATION_STORE_INIT };
	TAILQ_INIT(&enforcer->pending_changes);

	const int r = reservation_store_open(&enforcer->reservation_store, state_folder, error);
	if (r == 0)
		*ret_enforcer = take_ptr(&enforcer);
	return r;
}

void enforcer_close(struct enforcer *enforcer)
{
	files_forget(enforcer);
	claims_release(&enforcer->claims);
	table_release(&enforcer->table);
	reservation_store_close(&enforcer->reservation_store);
	free(enforcer);
}

static const char *name_with_run(const struct enforcer *enforcer, const char *name,
				 char ret_shown[static HOLDER_NAME_SIZE])
{
	snprintf(ret_shown, HOLDER_NAME_SIZE, "%s (run %" PRIu64 ")", name, enforcer->run);
	return ret_shown;
}

int enforcer_join(struct enforcer *enforcer, uint64_t run, struct error *error)
{
	const struct config *config = policy_config(enforcer->policy);
	char shown[HOLDER_NAME_SIZE];

	enforcer->run = run;
	if (text_equal(config->sources[SETTING_AGENT], CONFIG_SOURCE_DEFAULT))
		return reservation_store_join(&enforcer->reservation_store, NULL,
					      name_with_run(enforcer, config->agent, shown), error);
	return reservation_store_join(&enforcer->reservation_store, config->agent, config->agent,
				      error);
}

void enforcer_show_as(struct enforcer *enforcer, const char *name)
{
	name_with_run(enforcer, name, enforcer->reservation_store.seat->agent);
}

const struct reservation_store *enforcer_reservation_store(const struct enforcer *enforcer)
{
	return &enforcer->reservation_store;
}

void enforcer_enter(struct enforcer *enforcer, struct pending_change *pending_change)
{
	if (pending_change->mark)
		return;

	pending_change->mark = SEAT_BUSY | enforcer->table.generation;
	if (TAILQ_EMPTY(&enforcer->pending_changes))
		enforcer->reservation_store.seat->change = pending_change->mark;
	TAILQ_INSERT_TAIL(&enforcer->pending_changes, pending_change, in_enforcer);
}

void enforcer_leave(struct enforcer *enforcer, struct pending_change *pending_change)
{
	if (!pending_change->mark)
		return;

	pending_change->mark = 0;
	TAILQ_REMOVE(&enforcer->pending_changes, pending_change, in_enforcer);

	const struct pending_change *oldest = TAILQ_FIRST(&enforcer->pending_changes);
	atomic_store_explicit(&enforcer->reservation_store.seat->change,
			      oldest ? oldest->mark : SEAT_IDLE, memory_order_release);
}

void enforcer_show_pages(struct enforcer *enforcer, uint32_t written_back_for)
{
	enforcer->reservation_store.seat->pages = SEAT_BUSY | written_back_for;
}

void enforcer_show_no_pages(struct enforcer *enforcer)
{
	enforcer->reservation_store.seat->pages = SEAT_IDLE;
}

bool enforcer_awaits_pages(const struct enforcer *enforcer)
{
	const uint64_t pages = enforcer->reservation_store.seat->pages;

	return pages != SEAT_IDLE && generation_precedes(pages, enforcer->refusing_generation);
}

void enforcer_backdate(struct enforcer *enforcer, struct pending_change *pending_change)
{
	struct seat *seat = enforcer->reservation_store.seat;

	if (generation_precedes(seat->pages, seat->change))
		seat->change = seat->pages;
	pending_change->mark = seat->change;
	TAILQ_REMOVE(&enforcer->pending_changes, pending_change, in_enforcer);
	TAILQ_INSERT_HEAD(&enforcer->pending_changes, pending_change, in_enforcer);
}

static void keep_held(struct enforcer *enforcer)
{
	struct reservations *live = &enforcer->table.live;
	const size_t count = live->count;

	live->count = enforcer->foreign_count = 0;
	enforcer->next_expiry_ns = INT64_MAX;
	for (size_t i = 0; i < count; i++) {
		const struct reservation *item = &live->items[i];

		if (item->ticket)
			continue;
		enforcer->foreign_count += item->holder != enforcer->reservation_store.holder;
		enforcer->next_expiry_ns = MIN(enforcer->next_expiry_ns, item->expires_ns);
		live->items[live->count++] = *item;
	}
}

static void load(struct enforcer *enforcer)
{
	enforcer->loads++;
	enforcer->failure = reservation_store_read(&enforcer->reservation_store, &enforcer->table);
	keep_held(enforcer);
	claims_release(&enforcer->claims);
	enforcer->failure =
		enforcer->failure ?: claims_compile(&enforcer->claims, &enforcer->table.live);
	enforcer->is_loaded = enforcer->failure == 0;
	if (enforcer->failure || !enforcer->foreign_count)
		files_forget(enforcer);
}

bool enforcer_is_active(struct enforcer *enforcer)
{
	if (!enforcer->is_loaded ||
	    enforcer->table.generation != enforcer->reservation_store.page->generation ||
	    (enforcer->foreign_count && clock_wall_ns() >= enforcer->next_expiry_ns))
		load(enforcer);
	return enforcer->foreign_count || enforcer->failure;
}

uint32_t enforcer_generation(const struct enforcer *enforcer)
{
	return enforcer->table.generation;
}

unsigned enforcer_epoch(const struct enforcer *enforcer)
{
	return enforcer->loads + enforcer->reservation_store.page->moves +
	       policy_moves(enforcer->policy);
}

void enforcer_note_move(struct enforcer *enforcer, const struct fs_change *fs_change)
{
	if (enforcer->table.live.count == enforcer->foreign_count)
		return;

	if (!fs_change || files_would_be_missed(enforcer, fs_change))
		enforcer->reservation_store.page->unwatched_moves++;
	enforcer->reservation_store.page->moves++;
}

const struct reservation *enforcer_find(const struct enforcer *enforcer, const struct trail *trail)
{
	const struct claim *claims = enforcer->claims.items;

	for (size_t i = 0; i < enforcer->claims.count; i++)
		if (claim_is_possible(&claims[i], trail) && claim_covers(&claims[i], trail))
			return enforcer_is_foreign(enforcer, i) ? &enforcer->table.live.items[i]
								: NULL;
	return NULL;
}
