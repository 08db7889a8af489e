#pragma once

#include "fuse/index/indexer.h"
#include "fuse/index/tracker.h"
#include "search/selection.h"

struct indexer {
	struct guard *guard;

	pthread_mutex_t lock; /* held through a query; taken before the feed's and the guard's */
	uint32_t request;
	struct inventory inventory;
	struct tracker tracker;

	char state_folder[PATH_MAX];
	struct store *store; /* NULL until needed, and while it cannot be opened */
	int write_failure;
	int64_t write_again_ns;
};

/* access.c */
bool indexer_may_open(const char *path, const struct stat *status, void *indexer);

/* Also notes whether FILE is barred or cleared. */
bool indexer_may_read(struct indexer *indexer, const char *path, struct inventory_entry *file);

/* Notes the files that may be mapped for writing through the view, and so change unannounced. */
void indexer_note_mapped(struct indexer *indexer);

/* update.c: indexes one harvest of what the query covers, and selects for its content's needs. */
int indexer_update(struct indexer *indexer, const struct query *query,
		   struct selection *ret_selection, struct query_answer *answer);

/* candidates.c */
int indexer_list(struct indexer *indexer, const struct query *query,
		 const struct selection *selection, const char *origin,
		 struct query_answer *answer);
int indexer_count(struct indexer *indexer, const struct query *query, struct query_answer *answer);
