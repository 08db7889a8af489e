#include "search/selection.h"

#include "shared/base/array.h"

struct evaluation {
	struct store *store;
	sqlite3_stmt *chunk;
	int64_t segment;
	struct error *error;
};

/* Both narrow SLOTS down, and return whether any is left. */
static int require_key(const struct evaluation *evaluation, uint16_t key, struct slots *slots)
{
	const int64_t base = evaluation->segment * KEY_COUNT;
	struct slots having;
	uint32_t any = 0;

	const int r = store_start(
		evaluation->chunk,
		STORE_VALUES(store_integer(base + key), store_integer(base + KEY_COUNT)),
		evaluation->error);
	if (r < 0)
		return r;

	struct chunk chunk = { 0 };
	if (r > 0) {
		chunk.last_key = (uint16_t)sqlite3_column_int64(evaluation->chunk, 0);
		chunk.bytes = sqlite3_column_blob(evaluation->chunk, 1);
		chunk.size = (uint32_t)sqlite3_column_bytes(evaluation->chunk, 1);
	}
	if (chunk_find(&chunk, key, &having) < 0)
		return store_fail_damaged(evaluation->store, "a chunk is missing or altered",
					  evaluation->error);

	for (size_t i = 0; i < SEGMENT_WORDS; i++)
		any |= slots->words[i] &= having.words[i];
	return any != 0;
}

static int require_clause(const struct evaluation *evaluation, const char *clause,
			  struct slots *slots)
{
	struct slots either = { 0 };
	bool any = false;

	for (const char *end = clause; *end; clause = end + 1) {
		struct slots left = *slots;
		uint16_t keys[LITERAL_MAX_KEYS];
		int r = 1;

		end = strchrnul(clause, '\n');
		const size_t count = trigrams_keys(clause, (size_t)(end - clause), keys);
		for (size_t i = 0; r > 0 && i < count; i++)
			r = require_key(evaluation, keys[i], &left);
		if (r < 0)
			return r;

		any = any || r > 0;
		for (size_t i = 0; i < SEGMENT_WORDS; i++)
			either.words[i] |= left.words[i];
	}
	*slots = either;
	return any;
}

static int evaluate(const struct evaluation *evaluation,
		    const struct required_literals *required_literals, struct slots *ret_slots)
{
	char folded[FOLDED_SIZE(LITERALS_CLAUSE_SIZE)];
	int r = 1;

	memset(ret_slots, 0xff, sizeof(*ret_slots));
	for (unsigned i = 0; r > 0 && i < required_literals->count; i++) {
		trigrams_fold(required_literals->clauses[i], folded);
		r = require_clause(evaluation, folded, ret_slots);
	}
	return r > 0 ? require_key(evaluation, KEY_OF_TEXT, ret_slots) : r;
}

static int add_segment(struct selection *selection, const struct evaluation *evaluation,
		       const struct required_literals *required_literals)
{
	if (evaluation->segment < 1 || evaluation->segment >= INT64_MAX / KEY_COUNT)
		return store_fail_damaged(evaluation->store, "a segment has no valid id",
					  evaluation->error);

	if (!ARRAY_MAKE_ROOM(selection->segments, selection->count))
		return -ENOMEM;

	struct selected *selected = &selection->segments[selection->count++];

	selected->segment = evaluation->segment;
	return evaluate(evaluation, required_literals, &selected->slots);
}

int selection_make(struct store *store, const struct required_literals *required_literals,
		   struct selection *ret_selection, struct error *error)
{
	auto_statement sqlite3_stmt *segments = NULL;
	auto_statement sqlite3_stmt *chunk = NULL;

	/* The open list of segments holds a snapshot, so none can be dropped while it is read. */
	selection_release(ret_selection);
	int r = store_prepare(store,
			      "SELECT id, bytes FROM chunks WHERE id >= ? AND id < ? ORDER BY id",
			      &chunk, error)
			?: store_query(store, "SELECT id FROM segments ORDER BY id",
				       STORE_NO_VALUES, &segments, error);
	while (r > 0) {
		const struct evaluation evaluation = { store, chunk,
						       sqlite3_column_int64(segments, 0), error };

		r = add_segment(ret_selection, &evaluation, required_literals);
		if (r >= 0)
			r = store_step(segments, error);
	}
	if (r < 0)
		selection_release(ret_selection);
	return r;
}

enum prospect selection_prospect(const struct selection *selection, index_place place)
{
	const int64_t segment = place / SEGMENT_SLOTS;

	for (size_t low = 0, high = selection->count; low < high;) {
		const size_t middle = (low + high) / 2;
		const struct selected *selected = &selection->segments[middle];

		if (selected->segment == segment)
			return slots_have(&selected->slots, (unsigned)(place % SEGMENT_SLOTS))
				       ? PROSPECT_POSSIBLE
				       : PROSPECT_NONE;
		if (selected->segment < segment)
			low = middle + 1;
		else
			high = middle;
	}
	return PROSPECT_UNKNOWN;
}

void selection_release(struct selection *selection)
{
	free(selection->segments);
	*selection = (struct selection){ 0 };
}
