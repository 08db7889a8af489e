/* The plain SHA-256 calls spare EVP's milliseconds of start-up and its allocation per digest. */
#define OPENSSL_API_COMPAT 10101

#include "shared/audit/chain.h"

#include <openssl/sha.h>

static const char insert_sql[] = "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
				 "?, ?, ?, ?, ?, ?, ?, ?, ?)";

/* Reaches for the last record too, to walk the pages that the next insert will need. */
static const char head_sql[] = "SELECT id, hash, (SELECT max(id) FROM records) FROM head";

struct chain {
	struct store *store;
	sqlite3_stmt *insert;
	int64_t id;
	unsigned char hash[SHA256_DIGEST_LENGTH];
	char encoded[RECORD_MAX_ESCAPED_BYTES];
};

static int load_head(struct chain *chain, struct error *error)
{
	auto_statement sqlite3_stmt *head = NULL;
	const int r = store_query(chain->store, head_sql, STORE_NO_VALUES, &head, error);
	if (r < 0)
		return r;

	const void *hash = r > 0 ? sqlite3_column_blob(head, 1) : NULL;
	if (!hash || sqlite3_column_bytes(head, 1) != sizeof(chain->hash) ||
	    sqlite3_column_int64(head, 0) < sqlite3_column_int64(head, 2))
		return store_fail_damaged(chain->store, "the head of its chain is wrong", error);

	chain->id = sqlite3_column_int64(head, 0);
	memcpy(chain->hash, hash, sizeof(chain->hash));
	return 0;
}

int chain_open(struct store *store, struct chain **ret_chain, struct error *error)
{
	auto_chain struct chain *chain = malloc(sizeof(*chain));
	if (!chain)
		return error_wrap(error, -ENOMEM, "cannot write the audit");

	chain->store = store;
	chain->insert = NULL;

	const int r =
		load_head(chain, error) ?: store_prepare(store, insert_sql, &chain->insert, error);
	if (r < 0)
		return r;

	*ret_chain = take_ptr(&chain);
	return 0;
}

int chain_append(struct chain *chain, struct record *record, struct error *error)
{
	SHA256_CTX digest;

	record->columns[RECORD_ID] = store_integer(++chain->id);

	const ssize_t length = record_encode(record, chain->encoded, sizeof(chain->encoded));
	if (length < 0)
		return error_wrap(error, (int)length, "cannot write an audit record");

	SHA256_Init(&digest);
	SHA256_Update(&digest, chain->hash, sizeof(chain->hash));
	SHA256_Update(&digest, chain->encoded, (size_t)length);
	SHA256_Final(chain->hash, &digest);

	record->columns[RECORD_HASH] = store_blob(chain->hash, sizeof(chain->hash));
	return store_start(chain->insert, (struct store_values){ record->columns, RECORD_COLUMNS },
			   error);
}

int chain_save(struct chain *chain, struct error *error)
{
	return store_run(chain->store, "UPDATE head SET id = ?, hash = ?",
			 STORE_VALUES(store_integer(chain->id),
				      store_blob(chain->hash, sizeof(chain->hash))),
			 error);
}

void chain_close(struct chain *chain)
{
	sqlite3_finalize(chain->insert);
	free(chain);
}
