/* Removes the audit's oldest records, and leaves its hash chain sound. */
#include "audit/prune.h"

#include <inttypes.h>
#include <math.h>

#include "audit/chain.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

#define STEP_MAX_RECORDS 4096 /* bounds the time for which guards wait for the write lock */
#define READERS_WAIT_MS 250   /* guards wait too meanwhile */
#define US_PER_HOUR (60 * NS_PER_MINUTE / NS_PER_US)
#define US_PER_DAY (24 * US_PER_HOUR)

/* Sizes are met in multiples of this, or a full audit would be cut anew at every commit. */
#define GRAIN_RECORDS 1024

static const char too_young_sql[] =
	"SELECT id FROM records WHERE id <= ? AND time_us >= ? ORDER BY id LIMIT 1";

/* The last event that a cut removes. It tells an export that resumes whether it missed any. */
static const char last_event_sql[] =
	"SELECT coalesce((SELECT id FROM events WHERE id <= ? ORDER BY id DESC LIMIT 1), "
	"(SELECT max(last_event) FROM prunes))";

/* Without its start, a run that still has records would vanish from the view of runs. */
static const char unfinished_sql[] =
	"SELECT * FROM records AS began WHERE kind = 'run_start' AND id <= ?1 AND NOT EXISTS "
	"(SELECT 1 FROM records WHERE kind = 'run_end' AND run = began.run AND id <= ?1)";

struct prune_cut {
	const struct prune_rule *rule;
	int64_t max_records;
	int64_t max_id;
	struct prune_plan plan;
	struct verification doomed;
};

struct prune_rule prune_rule_of_settings(int64_t max_bytes, int64_t min_days, int64_t now_us)
{
	/* Rounded to the hour, or a full audit would be cut anew at every commit. */
	const int64_t hour_us = now_us - now_us % US_PER_HOUR;
	const int64_t age_us = MIN(min_days, hour_us / US_PER_DAY + 1) * US_PER_DAY;

	return (struct prune_rule){ max_bytes, min_days ? hour_us - age_us : PRUNE_ANY_AGE };
}

static int64_t count_excess(const struct prune_plan *plan, int64_t max_bytes)
{
	if (plan->bytes <= max_bytes)
		return 0;

	const double share = 1 - (double)max_bytes / (double)plan->bytes;

	return GRAIN_RECORDS *
	       (int64_t)ceil(share * (double)(plan->head_id - plan->cut_id) / GRAIN_RECORDS);
}

static int make_plan(struct store *store, void *context, struct error *error)
{
	struct prune_cut *step = context;
	struct prune_plan *plan = &step->plan;
	struct chain_link cut = { 0 };
	struct chain_link head = { 0 };
	int64_t young_id = 0;

	int r = chain_find_cut(store, &cut, error);
	if (r < 0)
		return r;

	r = chain_find_head(store, &head, error);
	if (r < 0)
		return r;

	r = store_size(store, &plan->bytes, error);
	if (r < 0)
		return r;

	plan->cut_id = cut.id;
	plan->head_id = head.id;

	const int64_t count = MIN(count_excess(plan, step->rule->max_bytes), step->max_records);
	const int64_t last_id = MIN(cut.id + count, MIN(head.id, step->max_id));

	if (step->rule->before_us != PRUNE_ANY_AGE)
		r = store_query_integer(
			store, too_young_sql,
			STORE_VALUES(store_integer(last_id), store_integer(step->rule->before_us)),
			&young_id, error);
	plan->last_id = MAX(cut.id, young_id ? young_id - 1 : last_id);
	return r;
}

int prune_plan(struct store *store, const struct prune_rule *rule, struct prune_plan *ret_plan,
	       struct error *error)
{
	struct prune_cut step = { .rule = rule, .max_records = INT64_MAX, .max_id = INT64_MAX };
	const int r = store_read(store, make_plan, &step, error);

	*ret_plan = step.plan;
	return r;
}

static int prepare_cut(struct store *store, void *context, struct error *error)
{
	struct prune_cut *step = context;

	int r = make_plan(store, step, error);
	if (r < 0 || step->plan.last_id == step->plan.cut_id)
		return r;

	r = audit_verify_start(store, step->plan.last_id, &step->doomed, error);
	if (step->doomed.flaw != FLAW_NONE)
		return error_set(error, r,
				 "%s; pruning would hide that, so move audit.db and its -wal file "
				 "away to start a new audit",
				 error->message);
	return r < 0 ? r : 1;
}

static int record_cut(struct store *store, struct chain *chain, const struct chain_link *cut,
		      struct error *error)
{
	int64_t last_event;
	const int r = store_query_integer(store, last_event_sql,
					  STORE_VALUES(store_integer(cut->id)), &last_event, error);
	if (r < 0)
		return r;

	const struct chain_hex hash = chain_format_hash(cut);
	struct record record = { {
		[RECORD_KIND] = store_text("cut"),
		[RECORD_TIME_US] = store_integer(clock_wall_ns() / NS_PER_US),
		[RECORD_PID] = store_integer(getpid()),
		[RECORD_BYTES] = store_integer(last_event),
		[RECORD_NUMBER] = store_integer(cut->id),
		[RECORD_CODE] = store_text(hash.text),
	} };

	return chain_append(chain, &record, error);
}

/* The copy's number is the id that the start first had. */
static int carry_start(struct store *store, struct chain *chain, sqlite3_stmt *row,
		       struct error *error)
{
	struct record record;

	if (!record_from_row(row, &record))
		return store_fail_damaged(store, "the record of a run is wrong", error);
	if (record.columns[RECORD_NUMBER].type == STORE_NULL)
		record.columns[RECORD_NUMBER] = record.columns[RECORD_ID];
	return chain_append(chain, &record, error);
}

static int carry_starts(struct store *store, struct chain *chain, int64_t last_id,
			struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;

	int r = store_query(store, unfinished_sql, STORE_VALUES(store_integer(last_id)), &row,
			    error);
	while (r > 0) {
		r = carry_start(store, chain, row, error);
		if (r == 0)
			r = store_step(row, error);
	}
	return r;
}

/* Returns 1, or 0 if another process has pruned since the plan was made. */
static int make_cut(struct store *store, void *context, struct error *error)
{
	const struct prune_cut *step = context;
	const struct chain_link *last = &step->doomed.reached;
	auto_chain struct chain *chain = NULL;
	struct chain_link cut = { 0 };

	int r = chain_open(store, &chain, error);
	if (r < 0)
		return r;

	r = chain_find_cut(store, &cut, error);
	if (r < 0 || cut.id != step->plan.cut_id)
		return r;

	r = record_cut(store, chain, last, error);
	if (r < 0)
		return r;

	r = carry_starts(store, chain, last->id, error);
	if (r < 0)
		return r;

	r = chain_save(chain, error);
	if (r < 0)
		return r;

	r = store_run(store, "DELETE FROM records WHERE id <= ?",
		      STORE_VALUES(store_integer(last->id)), error);
	return r < 0 ? r : 1;
}

int prune_step(struct store *store, struct prune_state *state, struct error *error)
{
	struct prune_cut step = {
		.rule = &state->rule,
		.max_records = STEP_MAX_RECORDS,
		.max_id = state->head_id ?: INT64_MAX,
	};

	int r = store_read(store, prepare_cut, &step, error);
	if (r <= 0)
		return r;

	state->head_id = state->head_id ?: step.plan.head_id;
	r = store_transact(store, make_cut, &step, error);
	if (r > 0)
		state->removed += step.plan.last_id - step.plan.cut_id;
	return r < 0 ? r : 1;
}

static int remove_rows(struct store *store, struct prune_state *state, int64_t expected,
		       struct error *error)
{
	auto_progress struct progress progress = { 0 };
	int r;

	progress_start(&progress, "pruning the audit");
	while ((r = prune_step(store, state, error)) > 0)
		progress_set(&progress, (uint64_t)state->removed,
			     (uint64_t)MAX(expected, state->removed));
	if (r < 0 && state->removed > 0)
		return error_set(error, r, "stopped after %" PRId64 " rows: %s", state->removed,
				 error->message);
	return r;
}

int audit_prune(struct store *store, const struct prune_rule *rule, struct prune_outcome *outcome,
		struct error *error)
{
	struct prune_state state = { .rule = *rule };
	struct prune_plan plan;

	int r = prune_plan(store, rule, &plan, error);
	if (r < 0)
		return r;

	outcome->rows = plan.last_id - plan.cut_id;
	outcome->bytes_before = outcome->bytes_after = plan.bytes;
	if (outcome->rows == 0)
		return 0;
	if (outcome->is_dry_run) {
		outcome->bytes_after =
			plan.bytes / (plan.head_id - plan.cut_id) * (plan.head_id - plan.last_id);
		return 0;
	}

	r = remove_rows(store, &state, outcome->rows, error);
	if (r < 0)
		return r;

	outcome->rows = state.removed;
	store_set_wait(store, READERS_WAIT_MS);
	if (store_empty_log(store, error) < 0)
		log_line("another program is using the audit, so the space comes back a little "
			 "later");
	return store_size(store, &outcome->bytes_after, error);
}
