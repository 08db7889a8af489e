/*
 * Checks the hash chain. Ids have no gaps, so an audit is sound when its rows are exactly those
 * from its latest cut to its head, and each hash follows from the one before.
 */
#pragma once

#include "audit/chain.h"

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
