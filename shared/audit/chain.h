/*
 * Adds records to the hash chain, within one transaction. A record's hash is the SHA-256 of the
 * hash before it and its own encoding (see record.h).
 */
#pragma once

#include "shared/audit/record.h"
#include "shared/store/store.h"

struct chain;

/* Finds the chain's head. It only reads, so outside a transaction it is a check of the database. */
int chain_open(struct store *store, struct chain **ret_chain, struct error *error);

/* Gives RECORD, whose text is escaped, its id and hash, and inserts it. */
int chain_append(struct chain *chain, struct record *record, struct error *error);

/* Stores the new head. */
int chain_save(struct chain *chain, struct error *error);

void chain_close(struct chain *chain);
DEFINE_SCOPED(struct chain, chain_close)
#define auto_chain scoped(chain_close_scoped)
