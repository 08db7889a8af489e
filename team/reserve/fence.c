/* The fence's copy of the table, and its seat on the board. Its checks are in checks.c. */
#include <inttypes.h>

#include "shared/text/text.h"
#include "team/reserve/internal.h"

int fence_open(struct policy *policy, const char *state_folder, struct fence **ret_fence,
	       struct error *error)
{
	scoped(fence_close_scoped) struct fence *fence = malloc(sizeof(*fence));
	if (!fence)
		return error_wrap(error, -ENOMEM, "cannot read the reservations");

	*fence = (struct fence){ .policy = policy, .board = BOARD_INIT };
	TAILQ_INIT(&fence->passages);

	const int r = board_open(&fence->board, state_folder, error);
	if (r == 0)
		*ret_fence = take_ptr(&fence);
	return r;
}

void fence_close(struct fence *fence)
{
	files_forget(fence);
	claims_release(&fence->claims);
	table_release(&fence->table);
	board_close(&fence->board);
	free(fence);
}

static const char *name_with_run(const struct fence *fence, const char *name,
				 char ret_shown[static HOLDER_NAME_SIZE])
{
	snprintf(ret_shown, HOLDER_NAME_SIZE, "%s (run %" PRIu64 ")", name, fence->run);
	return ret_shown;
}

int fence_join(struct fence *fence, uint64_t run, struct error *error)
{
	const struct config *config = policy_config(fence->policy);
	char shown[HOLDER_NAME_SIZE];

	fence->run = run;
	if (text_equal(config->sources[SETTING_AGENT], CONFIG_SOURCE_DEFAULT))
		return board_join(&fence->board, NULL, name_with_run(fence, config->agent, shown),
				  error);
	return board_join(&fence->board, config->agent, config->agent, error);
}

void fence_show_as(struct fence *fence, const char *name)
{
	name_with_run(fence, name, fence->board.seat->agent);
}

const struct board *fence_board(const struct fence *fence)
{
	return &fence->board;
}

void fence_enter(struct fence *fence, struct passage *passage)
{
	if (passage->mark)
		return;

	passage->mark = SEAT_BUSY | fence->table.generation;
	if (TAILQ_EMPTY(&fence->passages))
		fence->board.seat->change = passage->mark;
	TAILQ_INSERT_TAIL(&fence->passages, passage, in_fence);
}

void fence_leave(struct fence *fence, struct passage *passage)
{
	if (!passage->mark)
		return;

	passage->mark = 0;
	TAILQ_REMOVE(&fence->passages, passage, in_fence);

	const struct passage *oldest = TAILQ_FIRST(&fence->passages);
	atomic_store_explicit(&fence->board.seat->change, oldest ? oldest->mark : SEAT_IDLE,
			      memory_order_release);
}

void fence_show_pages(struct fence *fence, uint32_t written_back_for)
{
	fence->board.seat->pages = SEAT_BUSY | written_back_for;
}

void fence_show_no_pages(struct fence *fence)
{
	fence->board.seat->pages = SEAT_IDLE;
}

bool fence_awaits_pages(const struct fence *fence)
{
	const uint64_t pages = fence->board.seat->pages;

	return pages != SEAT_IDLE && generation_precedes(pages, fence->refusing_generation);
}

void fence_backdate(struct fence *fence, struct passage *passage)
{
	struct seat *seat = fence->board.seat;

	if (generation_precedes(seat->pages, seat->change))
		seat->change = seat->pages;
	passage->mark = seat->change;
	TAILQ_REMOVE(&fence->passages, passage, in_fence);
	TAILQ_INSERT_HEAD(&fence->passages, passage, in_fence);
}

static void keep_held(struct fence *fence)
{
	struct reservations *live = &fence->table.live;
	const size_t count = live->count;

	live->count = fence->foreign_count = 0;
	fence->next_expiry_ns = INT64_MAX;
	for (size_t i = 0; i < count; i++) {
		const struct reservation *item = &live->items[i];

		if (item->ticket)
			continue;
		fence->foreign_count += item->holder != fence->board.holder;
		fence->next_expiry_ns = MIN(fence->next_expiry_ns, item->expires_ns);
		live->items[live->count++] = *item;
	}
}

static void load(struct fence *fence)
{
	fence->loads++;
	fence->failure = board_read(&fence->board, &fence->table);
	keep_held(fence);
	claims_release(&fence->claims);
	fence->failure = fence->failure ?: claims_compile(&fence->claims, &fence->table.live);
	fence->is_loaded = fence->failure == 0;
	if (fence->failure || !fence->foreign_count)
		files_forget(fence);
}

bool fence_is_up(struct fence *fence)
{
	if (!fence->is_loaded || fence->table.generation != fence->board.page->generation ||
	    (fence->foreign_count && clock_wall_ns() >= fence->next_expiry_ns))
		load(fence);
	return fence->foreign_count || fence->failure;
}

uint32_t fence_generation(const struct fence *fence)
{
	return fence->table.generation;
}

unsigned fence_epoch(const struct fence *fence)
{
	return fence->loads + fence->board.page->moves + policy_moves(fence->policy);
}

void fence_note_move(struct fence *fence, const struct deed *deed)
{
	if (fence->table.live.count == fence->foreign_count)
		return;

	if (!deed || files_would_be_missed(fence, deed))
		fence->board.page->unwatched_moves++;
	fence->board.page->moves++;
}

const struct reservation *fence_find(const struct fence *fence, const struct trail *trail)
{
	const struct claim *claims = fence->claims.items;

	for (size_t i = 0; i < fence->claims.count; i++)
		if (claim_is_possible(&claims[i], trail) && claim_covers(&claims[i], trail))
			return fence_is_foreign(fence, i) ? &fence->table.live.items[i] : NULL;
	return NULL;
}
