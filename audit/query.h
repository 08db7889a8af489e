/* The reading side of the audit: the events that pass a filter, in order of id. */
#pragma once

#include <stdint.h>

#include "shared/fs/glob.h"
#include "shared/json/json.h"
#include "shared/sqlite/store.h"

#define AUDIT_RUN_LAST (-1)
#define AUDIT_UNTIL_ANY (-1)

/* NULL means any, as does 0 for the run. */
struct audit_filter {
	int64_t run;
	const char *agent;	 /* in its escaped form */
	const char *path;	 /* a workspace path, raw; it covers what is below it */
	const struct glob *glob; /* what PATH also covers, if it has wildcards */
	const char *op;
	const char *result;
	int64_t since_ms; /* both are included */
	int64_t until_ms;
};

struct audit_query;

/* What FILTER points to must outlive the query. */
int audit_query_open(struct store *store, const struct audit_filter *filter,
		     struct audit_query **ret_query, struct error *error);

/* Skips all but the latest COUNT events. Returns 1 if there were others, else 0. */
int audit_query_keep_latest(struct audit_query *query, int64_t count, struct error *error);

/* Skips the events up to AFTER_ID, which an earlier reader had. */
int audit_query_resume(struct audit_query *query, int64_t after_id, struct error *error);

/*
 * Gives the next events as an array of rows of the events view, and returns their number. After 0
 * it may be asked again, for those added since. No transaction stays open between calls, so a slow
 * reader does not make the write-ahead log grow.
 */
int audit_query_next_page(struct audit_query *query, cJSON **ret_events, struct error *error);

/* The same, a row at a time. After the view's columns come the call's tool, and the hash in hex. */
typedef int audit_visitor(sqlite3_stmt *row, void *context);
int audit_query_visit_page(struct audit_query *query, audit_visitor *visit, void *context,
			   struct error *error);

struct audit_gap {
	int64_t first_id;
	int64_t last_id;
};

/* Whether events before the latest page were pruned before the query came to them. */
bool audit_query_take_gap(struct audit_query *query, struct audit_gap *ret_gap);

void audit_query_close(struct audit_query *query);
DEFINE_SCOPED(struct audit_query, audit_query_close)
#define auto_audit_query scoped(audit_query_close_scoped)
