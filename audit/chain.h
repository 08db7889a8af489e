/*
 * The hash chain. A record's hash is the SHA-256 of the hash before it and its own encoding (see
 * database.h). It runs from the cut, which is the last record that was pruned, to the head.
 */
#pragma once

#include "audit/database.h"
#include "shared/sqlite/store.h"

#define CHAIN_HASH_BYTES 32

/* A record's place in the chain. Zeroed, it is the place before the first. */
struct chain_link {
	int64_t id;
	unsigned char hash[CHAIN_HASH_BYTES];
};

struct chain_hex {
	char text[2 * CHAIN_HASH_BYTES + 1];
};

struct chain_scratch {
	char bytes[CHAIN_HASH_BYTES + RECORD_MAX_ESCAPED_BYTES];
};

struct chain_hex chain_format_hash(const struct chain_link *link);
bool chain_parse_hash(const char *text, unsigned char ret_hash[static CHAIN_HASH_BYTES]);

/* Moves LINK on to RECORD, which has its id. Fails with -E2BIG or -ENOMEM. */
int chain_advance(struct chain_link *link, const struct record *record,
		  struct chain_scratch *scratch);

int chain_find_head(struct store *store, struct chain_link *ret_head, struct error *error);
int chain_find_cut(struct store *store, struct chain_link *ret_cut, struct error *error);

/* Adds records, within one transaction. */
struct chain;

/* Only reads, so outside a transaction it serves as a check of the database. */
int chain_open(struct store *store, struct chain **ret_chain, struct error *error);

/* Gives RECORD, whose text is escaped, its id and hash, and inserts it. */
int chain_append(struct chain *chain, struct record *record, struct error *error);

/* Stores the new head. */
int chain_save(struct chain *chain, struct error *error);

void chain_close(struct chain *chain);
DEFINE_SCOPED(struct chain, chain_close)
#define auto_chain scoped(chain_close_scoped)

/*
 * Checks the hash chain. Ids have no gaps, so an audit is sound when its rows are exactly those
 * from its latest cut to its head, and each hash follows from the one before.
 */

enum audit_flaw {
	FLAW_NONE,
	FLAW_ALTERED, /* or moved: the id is part of the hash */
	FLAW_MISSING,
	FLAW_INSERTED,
	FLAW_DATABASE, /* its schema, an index or a page */
	FLAW_UNKNOWN_HEAD,
};

/* The caller fills in the first three fields, or leaves them zero. */
struct verification {
	const unsigned char *earlier_head; /* a hash that the chain must have passed through */
	void (*on_progress)(void *context, int64_t done, int64_t total);
	void *context;

	struct chain_link cut;	   /* where the chain starts */
	struct chain_link reached; /* the last sound row */
	int64_t earlier_head_id;   /* negative until it is found */
	enum audit_flaw flaw;
	int64_t bad_id; /* for the flaws of a row */
};

/* Checks one snapshot, so guards may write meanwhile. A flaw is -EBADMSG, worded in ERROR. */
int audit_verify(struct store *store, struct verification *verification, struct error *error);

/* Only the rows from the cut up to LAST_ID. Call it within a transaction. */
int audit_verify_start(struct store *store, int64_t last_id, struct verification *verification,
		       struct error *error);
