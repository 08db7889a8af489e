#include "cli/team/undo_warning.h"

#include "shared/text/log.h"
#include "shared/text/text.h"
#include "team/reserve/claim.h"
#include "team/reserve/store.h"

struct holdings {
	struct table table;
	struct claims claims;
	bool was_named[MAX_RESERVATIONS];
};

static void holdings_release(struct holdings *holdings)
{
	claims_release(&holdings->claims);
	table_release(&holdings->table);
}

static int holdings_read(const char *state_folder, struct holdings *holdings)
{
	auto_reservation_store struct reservation_store reservation_store = RESERVATION_STORE_INIT;
	struct error ignored;

	if (!reservation_store_exists(state_folder))
		return 0;
	return reservation_store_open(&reservation_store, state_folder, &ignored) ?: reservation_store_read(&reservation_store, &holdings->table)
		       ?: claims_compile(&holdings->claims, &holdings->table.live);
}

/* A plan lists a folder that moves without its contents. */
static void warn_of(struct holdings *holdings, const char *listed, bool moves)
{
	const bool is_folder = text_ends_with(listed, "/");
	char path[PATH_MAX];
	struct trail trail;

	snprintf(path, sizeof(path), "%.*s", (int)strlen(listed) - is_folder, listed);
	trail_prepare(&trail, path);
	for (size_t i = 0; i < holdings->claims.count; i++) {
		const struct reservation *item = &holdings->table.live.items[i];
		const struct claim *claim = &holdings->claims.items[i];

		if (item->ticket || holdings->was_named[i])
			continue;

		holdings->was_named[i] = claim_covers(claim, &trail) ||
					 (is_folder && moves && claim_leads_through(claim, &trail));
		if (holdings->was_named[i])
			log_line("%s has reserved %s, and this undo changes %s", item->agent,
				 item->pattern, listed);
	}
}

void warn_of_reserved_paths(const char *state_folder, const struct undo_plan *plan)
{
	scoped(holdings_release) struct holdings holdings = { 0 };

	fflush(stdout);
	const int r = holdings_read(state_folder, &holdings);
	if (r < 0)
		log_line("cannot tell whether an agent has reserved any of this: %s", strerror(-r));

	for (size_t i = 0; holdings.claims.count && i < plan->action_count; i++) {
		const struct undo_action *action = &plan->actions[i];

		if (action->kind <= ACTION_MOVE)
			warn_of(&holdings, action->path, action->kind == ACTION_MOVE);
		if (action->kind == ACTION_MOVE)
			warn_of(&holdings, action->other, true);
	}
}
