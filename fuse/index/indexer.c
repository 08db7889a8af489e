#include "fuse/index/internal.h"
#include "fuse/index/refresh.h"
#include "shared/state/state.h"

/* Folders that appear even later than this are read again by the next query. */
#define MAX_FOLLOWING_ROUNDS 2

#define WAIT_FOR_WRITER_MS 2000

struct indexer *indexer_new(struct guard *guard)
{
	struct indexer *indexer = calloc(1, sizeof(*indexer));
	if (!indexer)
		return NULL;

	indexer->guard = guard;
	indexer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	indexer->inventory = (struct inventory){ .root_fd = guard->root_fd,
						 .root_path = guard->config->workspace_root,
						 .may_open = indexer_may_open,
						 .context = indexer };
	tracker_init(&indexer->tracker, guard->feed);
	return indexer;
}

void indexer_free(struct indexer *indexer)
{
	if (!indexer)
		return;
	tracker_release(&indexer->tracker);
	inventory_clear(&indexer->inventory);
	store_close_scoped(&indexer->store);
	free(indexer);
}

/* A new folder is listed to learn what to follow, and again once no change can slip by. */
static int tree_scan(struct indexer *indexer, const struct query *query)
{
	struct inventory *inventory = &indexer->inventory;

	int r = refresh_names(inventory, query);
	for (int round = 0; r == 0 && inventory->has_unfollowed && round < MAX_FOLLOWING_ROUNDS;
	     round++)
		r = tracker_follow(&indexer->tracker, inventory) ?: refresh_names(inventory, query);
	return r ?: refresh_stamps(inventory, query);
}

static int refresh(struct indexer *indexer, const struct query *query)
{
	struct inventory *inventory = &indexer->inventory;
	const bool has_past = inventory->root;

	int r = tree_scan(indexer, query);
	if (has_past && r == -E2BIG) {
		/* What other queries have covered may be what takes up the room. */
		inventory_clear(inventory);
		r = tree_scan(indexer, query);
	} else if (has_past && r > 0) {
		/* A known file may have been written under a new name, in a folder not followed. */
		inventory_doubt_all(inventory);
		r = tree_scan(indexer, query);
	}

	if (r < 0)
		inventory_clear(inventory);
	else
		indexer_note_mapped(indexer);
	return MIN(r, 0);
}

static int open_index(struct indexer *indexer)
{
	struct error ignored;

	if (indexer->store)
		return 0;

	const int r = state_locate(indexer->guard->config, indexer->state_folder, &ignored)
			      ?: index_open(indexer->state_folder, &indexer->store, &ignored);
	if (r == 0)
		store_set_wait(indexer->store, WAIT_FOR_WRITER_MS);
	return r;
}

static int consult_index(struct indexer *indexer, const struct query *query,
			 struct selection *ret_selection, struct query_answer *answer)
{
	struct error ignored;

	int r = open_index(indexer);
	if (r == 0 && (query->flags & QUERY_CLEAR))
		r = index_clear(indexer->store, &ignored);
	return r ?: indexer_update(indexer, query, ret_selection, answer);
}

/* Places mean nothing in another database, so the inventory goes too. */
static void start_over(struct indexer *indexer, bool is_damaged)
{
	store_close_scoped(&indexer->store);
	indexer->store = NULL;
	indexer->write_again_ns = 0;
	inventory_clear(&indexer->inventory);
	if (is_damaged)
		index_discard(indexer->state_folder);
}

/* Trouble with the index is no failure. It goes into the answer, and more files are candidates. */
static int prepare(struct indexer *indexer, const struct query *query,
		   struct selection *ret_selection, struct query_answer *answer)
{
	const bool uses_index = (query->flags & (QUERY_CONTENT | QUERY_NO_INDEX)) == QUERY_CONTENT;

	for (bool is_retry = false;; is_retry = true) {
		const int r = refresh(indexer, query);
		if (r < 0 || !uses_index)
			return r;

		const int trouble = consult_index(indexer, query, ret_selection, answer);
		const bool is_damaged = trouble == -EBADMSG || trouble == -EIO;
		if (is_retry || !(is_damaged || trouble == -ESTALE)) {
			answer->trouble = trouble;
			answer->pending = trouble < 0 ? 0 : answer->pending;
			return 0;
		}
		selection_release(ret_selection);
		start_over(indexer, is_damaged);
	}
}

int indexer_answer(struct indexer *indexer, const struct query *query, const char *origin,
		   struct query_answer *ret_answer)
{
	HOLD(&indexer->lock);
	auto_selection struct selection selection = { 0 };

	indexer->request++;
	if (!(query->flags & QUERY_RESUMED))
		tracker_deliver(&indexer->tracker, &indexer->inventory);

	const int r = prepare(indexer, query, &selection, ret_answer);
	if (r < 0 || ret_answer->pending > 0)
		return r;
	return query->flags & QUERY_BUILD
		       ? indexer_count(indexer, query, ret_answer)
		       : indexer_list(indexer, query, &selection, origin, ret_answer);
}
