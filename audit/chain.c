/* Appends records to the hash chain, and verifies it. */
#include "audit/chain.h"

#include <inttypes.h>
#include <openssl/crypto.h>

#include "audit/database.h"
#include "shared/sqlite/store.h"
#include "shared/text/digest.h"

static const char insert_sql[] = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
				 "?, ?, ?, ?, ?, ?, ?, ?, ?)";

static const char head_sql[] =
	"SELECT id, hash FROM head WHERE id >= 0 AND (SELECT count(*) FROM head) = 1";

static const char cut_sql[] = "SELECT number, code FROM records WHERE kind = 'cut' AND run IS NULL "
			      "AND number > 0 ORDER BY number DESC LIMIT 1";

static const char wrong_head[] = "the head of its chain is wrong";

struct chain {
	struct store *store;
	sqlite3_stmt *insert;
	struct chain_link head;
	struct chain_scratch scratch;
};

struct chain_hex chain_format_hash(const struct chain_link *link)
{
	struct chain_hex hex;

	hex_encode(link->hash, sizeof(link->hash), hex.text);
	return hex;
}

bool chain_parse_hash(const char *text, unsigned char ret_hash[static CHAIN_HASH_BYTES])
{
	size_t length;

	return OPENSSL_hexstr2buf_ex(ret_hash, CHAIN_HASH_BYTES, &length, text, '\0') &&
	       length == CHAIN_HASH_BYTES;
}

int chain_advance(struct chain_link *link, const struct record *record,
		  struct chain_scratch *scratch)
{
	char *encoding = mempcpy(scratch->bytes, link->hash, sizeof(link->hash));

	const ssize_t length = record_encode(record, encoding, RECORD_MAX_ESCAPED_BYTES);
	if (length < 0)
		return (int)length;

	const int r = sha256_sum(scratch->bytes, sizeof(link->hash) + (size_t)length, link->hash);
	if (r < 0)
		return r;

	link->id = record->columns[RECORD_ID].integer;
	return 0;
}

int chain_find_head(struct store *store, struct chain_link *ret_head, struct error *error)
{
	auto_statement sqlite3_stmt *head = NULL;
	const int r = store_query(store, head_sql, STORE_NO_VALUES, &head, error);
	if (r < 0)
		return r;

	const void *hash = r > 0 ? sqlite3_column_blob(head, 1) : NULL;
	if (!hash || sqlite3_column_bytes(head, 1) != sizeof(ret_head->hash))
		return store_fail_damaged(store, wrong_head, error);

	ret_head->id = sqlite3_column_int64(head, 0);
	memcpy(ret_head->hash, hash, sizeof(ret_head->hash));
	return 0;
}

int chain_find_cut(struct store *store, struct chain_link *ret_cut, struct error *error)
{
	auto_statement sqlite3_stmt *cut = NULL;
	const int r = store_query(store, cut_sql, STORE_NO_VALUES, &cut, error);

	*ret_cut = (struct chain_link){ 0 };
	if (r <= 0)
		return r;

	ret_cut->id = sqlite3_column_int64(cut, 0);
	if (!chain_parse_hash(store_column_text(cut, 1), ret_cut->hash))
		return store_fail_damaged(store, "the record of its latest prune is wrong", error);
	return 0;
}

/* Fails if a record lies past the head. This also reads the pages that the next insert needs. */
static int check_room_after_head(struct store *store, struct error *error)
{
	int64_t is_taken;
	const int r =
		store_query_integer(store, "SELECT id < (SELECT max(id) FROM records) FROM head",
				    STORE_NO_VALUES, &is_taken, error);

	return is_taken ? store_fail_damaged(store, wrong_head, error) : r;
}

int chain_open(struct store *store, struct chain **ret_chain, struct error *error)
{
	auto_chain struct chain *chain = malloc(sizeof(*chain));
	if (!chain)
		return error_wrap(error, -ENOMEM, "cannot write the audit");

	chain->store = store;
	chain->insert = NULL;

	int r = chain_find_head(store, &chain->head, error);
	if (r < 0)
		return r;

	r = check_room_after_head(store, error);
	if (r < 0)
		return r;

	r = store_prepare(store, insert_sql, &chain->insert, error);
	if (r < 0)
		return r;

	*ret_chain = take_ptr(&chain);
	return 0;
}

int chain_append(struct chain *chain, struct record *record, struct error *error)
{
	record->columns[RECORD_ID] = store_integer(chain->head.id + 1);

	const int r = chain_advance(&chain->head, record, &chain->scratch);
	if (r < 0)
		return error_wrap(error, r, "cannot write an audit record");

	record->columns[RECORD_HASH] = store_blob(chain->head.hash, sizeof(chain->head.hash));
	return store_start(chain->insert, (struct store_values){ record->columns, RECORD_COLUMNS },
			   error);
}

int chain_save(struct chain *chain, struct error *error)
{
	return store_run(chain->store, "UPDATE head SET id = ?, hash = ?",
			 STORE_VALUES(store_integer(chain->head.id),
				      store_blob(chain->head.hash, sizeof(chain->head.hash))),
			 error);
}

void chain_close(struct chain *chain)
{
	sqlite3_finalize(chain->insert);
	free(chain);
}

struct chain_walk {
	struct verification *verification;
	int64_t last_id;
	struct chain_scratch scratch;
};

static int note_flaw(struct verification *verification, enum audit_flaw flaw, int64_t id)
{
	verification->flaw = flaw;
	verification->bad_id = id;
	return -EBADMSG;
}

static int fail_missing(struct verification *verification, int64_t last_id, struct error *error)
{
	const int64_t id = verification->reached.id + 1;
	const int r = note_flaw(verification, FLAW_MISSING, id);

	if (id == last_id)
		return error_set(error, r, "row %" PRId64 " was removed", id);
	return error_set(error, r, "rows %" PRId64 " to %" PRId64 " were removed", id, last_id);
}

static void reach_link(struct verification *verification, const struct chain_link *link)
{
	verification->reached = *link;
	if (verification->earlier_head &&
	    memcmp(verification->earlier_head, link->hash, sizeof(link->hash)) == 0)
		verification->earlier_head_id = link->id;
}

/* Moves LINK on to ROW. Any failure but -ENOMEM means that the row's hash does not follow. */
static int follow_link(struct chain_walk *walk, sqlite3_stmt *row, struct chain_link *link)
{
	struct record record;
	const struct store_value *stored = &record.columns[RECORD_HASH];

	if (!record_from_row(row, &record) || stored->size != sizeof(link->hash))
		return -EBADMSG;

	const int r = chain_advance(link, &record, &walk->scratch);
	if (r < 0)
		return r;
	return memcmp(stored->bytes, link->hash, sizeof(link->hash)) == 0 ? 0 : -EBADMSG;
}

static int check_row(struct chain_walk *walk, sqlite3_stmt *row, struct error *error)
{
	struct verification *verification = walk->verification;
	struct chain_link link = verification->reached;
	const int64_t id = sqlite3_column_int64(row, RECORD_ID);

	if (id <= link.id)
		return error_set(error, note_flaw(verification, FLAW_INSERTED, id),
				 "row %" PRId64 " was inserted before the start of the chain", id);
	if (id - 1 > link.id)
		return fail_missing(verification, id - 1, error);

	const int r = follow_link(walk, row, &link);
	if (r == -ENOMEM)
		return error_wrap(error, r, "cannot verify the audit");
	if (r < 0)
		return error_set(error, note_flaw(verification, FLAW_ALTERED, id),
				 "row %" PRId64
				 " was altered, moved or inserted: its hash does not "
				 "follow from the row before",
				 id);

	reach_link(verification, &link);
	if (verification->on_progress)
		verification->on_progress(verification->context, id - verification->cut.id,
					  walk->last_id - verification->cut.id);
	return 0;
}

int audit_verify_start(struct store *store, int64_t last_id, struct verification *verification,
		       struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	auto_free struct chain_walk *walk = malloc(sizeof(*walk));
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
		reach_link(verification, &verification->cut);

	r = store_query(store, "SELECT * FROM records WHERE id <= ? ORDER BY id",
			STORE_VALUES(store_integer(last_id)), &row, error);
	while (r > 0) {
		r = check_row(walk, row, error);
		if (r == 0)
			r = store_step(row, error);
	}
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
		return error_set(error, note_flaw(verification, FLAW_INSERTED, id),
				 "row %" PRId64 " was inserted after the head of the chain", id);
	if (memcmp(head->hash, verification->reached.hash, sizeof(head->hash)) != 0)
		return error_set(error, note_flaw(verification, FLAW_ALTERED, head->id),
				 "row %" PRId64 ", the last, is not the one that the head names",
				 head->id);
	return 0;
}

static int check_earlier_head(struct verification *verification, struct error *error)
{
	if (!verification->earlier_head || verification->earlier_head_id >= 0)
		return 0;
	return error_set(
		error, note_flaw(verification, FLAW_UNKNOWN_HEAD, 0),
		"the chain does not pass through the given head: the audit was rewritten or "
		"cut short, or the head is %s",
		verification->cut.id ? "from the part that was pruned" : "another audit's");
}

/* The views are only as true as their definitions, and the indexes that they read. */
static int check_all(struct store *store, void *context, struct error *error)
{
	struct verification *verification = context;
	struct chain_link head = { 0 };

	int r = store_check_schema(store, &audit_database_format, error);
	if (r < 0)
		return r;

	r = chain_find_head(store, &head, error);
	if (r < 0)
		return r;

	r = audit_verify_start(store, head.id, verification, error);
	if (r < 0)
		return r;

	r = check_end(store, &head, verification, error);
	if (r < 0)
		return r;

	r = store_check_integrity(store, error);
	if (r < 0)
		return r;

	return check_earlier_head(verification, error);
}

int audit_verify(struct store *store, struct verification *verification, struct error *error)
{
	const int r = store_read(store, check_all, verification, error);

	if (r == -EBADMSG && verification->flaw == FLAW_NONE)
		verification->flaw = FLAW_DATABASE;
	return r;
}
