#include "audit/chain.h"

#include <openssl/crypto.h>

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

	sha256_sum(scratch->bytes, sizeof(link->hash) + (size_t)length, link->hash);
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

/* Reaching for the last record also walks the pages that the next insert will need. */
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

	const int r = chain_find_head(store, &chain->head, error)
			      ?: check_room_after_head(store, error)
			      ?: store_prepare(store, insert_sql, &chain->insert, error);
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
