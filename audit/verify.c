#include "audit/verify.h"

#include <inttypes.h>

#include "audit/database.h"
#include "shared/sqlite/check.h"

struct walk {
	struct verification *verification;
	int64_t last_id;
	struct chain_scratch scratch;
};

static int blame(struct verification *verification, enum audit_flaw flaw, int64_t id)
{
	verification->flaw = flaw;
	verification->bad_id = id;
	return -EBADMSG;
}

static int fail_missing(struct verification *verification, int64_t last_id, struct error *error)
{
	const int64_t id = verification->reached.id + 1;
	const int r = blame(verification, FLAW_MISSING, id);

	if (id == last_id)
		return error_set(error, r, "row %" PRId64 " was removed", id);
	return error_set(error, r, "rows %" PRId64 " to %" PRId64 " were removed", id, last_id);
}

static void arrive(struct verification *verification, const struct chain_link *link)
{
	verification->reached = *link;
	if (verification->earlier_head &&
	    memcmp(verification->earlier_head, link->hash, sizeof(link->hash)) == 0)
		verification->earlier_head_id = link->id;
}

static bool follows(struct walk *walk, sqlite3_stmt *row, struct chain_link *link)
{
	struct record record;
	const struct store_value *stored = &record.columns[RECORD_HASH];

	return record_from_row(row, &record) && chain_advance(link, &record, &walk->scratch) == 0 &&
	       stored->size == sizeof(link->hash) &&
	       memcmp(stored->bytes, link->hash, sizeof(link->hash)) == 0;
}

static int check_row(struct walk *walk, sqlite3_stmt *row, struct error *error)
{
	struct verification *verification = walk->verification;
	struct chain_link link = verification->reached;
	const int64_t id = sqlite3_column_int64(row, RECORD_ID);

	if (id <= link.id)
		return error_set(error, blame(verification, FLAW_INSERTED, id),
				 "row %" PRId64 " was inserted before the start of the chain", id);
	if (id - 1 > link.id)
		return fail_missing(verification, id - 1, error);
	if (!follows(walk, row, &link))
		return error_set(error, blame(verification, FLAW_ALTERED, id),
				 "row %" PRId64
				 " was altered, moved or inserted: its hash does not "
				 "follow from the row before",
				 id);

	arrive(verification, &link);
	if (verification->on_progress)
		verification->on_progress(verification->context, id - verification->cut.id,
					  walk->last_id - verification->cut.id);
	return 0;
}

int audit_verify_start(struct store *store, int64_t last_id, struct verification *verification,
		       struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	auto_free struct walk *walk = malloc(sizeof(*walk));
	if (!walk)
		return error_wrap(error, -ENOMEM, "cannot verify the audit");

	int r = chain_find_cut(store, &verification->cut, error);
	if (r < 0)
		return r;

	walk->verification = verification;
	walk->last_id = last_id;
	verification->earlier_head_id = -1;

	/* Anyone can write any hash into a cut, and make up all that follows. So it is no head. */
	if (verification->cut.id)
		verification->reached = verification->cut;
	else
		arrive(verification, &verification->cut);

	r = store_query(store, "SELECT * FROM records WHERE id <= ? ORDER BY id",
			STORE_VALUES(store_integer(last_id)), &row, error);
	while (r > 0)
		r = check_row(walk, row, error) ?: store_step(row, error);
	if (r == 0 && verification->reached.id < last_id)
		return fail_missing(verification, last_id, error);
	return r;
}

static int check_end(struct store *store, const struct chain_link *head,
		     struct verification *verification, struct error *error)
{
	int64_t id;
	const int r = store_query_integer(store, "SELECT min(id) FROM records WHERE id > ?",
					  STORE_VALUES(store_integer(head->id)), &id, error);
	if (r < 0)
		return r;

	if (id)
		return error_set(error, blame(verification, FLAW_INSERTED, id),
				 "row %" PRId64 " was inserted after the head of the chain", id);
	if (memcmp(head->hash, verification->reached.hash, sizeof(head->hash)) != 0)
		return error_set(error, blame(verification, FLAW_ALTERED, head->id),
				 "row %" PRId64 ", the last, is not the one that the head names",
				 head->id);
	return 0;
}

static int check_earlier_head(struct verification *verification, struct error *error)
{
	if (!verification->earlier_head || verification->earlier_head_id >= 0)
		return 0;
	return error_set(
		error, blame(verification, FLAW_UNKNOWN_HEAD, 0),
		"the chain does not pass through the given head: the audit was rewritten or "
		"cut short, or the head is %s",
		verification->cut.id ? "from the part that was pruned" : "another audit's");
}

/* The views are only as true as their definitions, and the indexes that they read. */
static int check_all(struct store *store, void *context, struct error *error)
{
	struct verification *verification = context;
	struct chain_link head = { 0 };

	const int r = store_check_schema(store, &audit_database_format, error)
			      ?: chain_find_head(store, &head, error);
	if (r < 0)
		return r;

	return audit_verify_start(store, head.id, verification, error)
		       ?: check_end(store, &head, verification, error)
		       ?: store_check_integrity(store, error)
		       ?: check_earlier_head(verification, error);
}

int audit_verify(struct store *store, struct verification *verification, struct error *error)
{
	const int r = store_read(store, check_all, verification, error);

	if (r == -EBADMSG && verification->flaw == FLAW_NONE)
		verification->flaw = FLAW_DATABASE;
	return r;
}
