#include "fuse/index/harvest.h"
#include "fuse/index/internal.h"
#include "fuse/index/tour.h"
#include "shared/fs/path.h"

#define MAX_FILE_BYTES ((int64_t)(32 * MIB)) /* a larger one is read by every search */

/* How long after a change a second one may still get the same times. */
#define TICK_NS (20 * NS_PER_MS)
#define COARSE_TICK_NS (2 * NS_PER_SECOND + TICK_NS)

#define REST_AFTER_FAILURE_NS (30 * NS_PER_SECOND)

struct gathering {
	struct indexer *indexer;
	const struct selection *selection;
	struct index_lookup lookup;
	int64_t now_ns;
	struct harvest *harvest;
	int64_t left_over;
};

/* Whether its next change will show in its stamp. */
static bool has_settled(const struct inventory_entry *file, int64_t now_ns)
{
	const int64_t changed_ns = file->stamp.changed_ns;

	return changed_ns < now_ns - (changed_ns % NS_PER_SECOND ? TICK_NS : COARSE_TICK_NS);
}

static bool is_indexed(const struct gathering *gathering, const struct inventory_entry *file)
{
	return selection_prospect(gathering->selection, file->place) != PROSPECT_UNKNOWN;
}

static bool can_be_indexed(const struct gathering *gathering, const struct inventory_entry *file)
{
	return !file->unindexable && file->stamp.size <= MAX_FILE_BYTES &&
	       file->mapped_in != gathering->indexer->request &&
	       has_settled(file, gathering->now_ns);
}

/* An earlier run, or another guard, may have indexed it. */
static int look_up(struct gathering *gathering, const char *path, struct inventory_entry *file)
{
	struct index_file known = { path, file->inode, file->stamp, 0 };
	struct error ignored;

	const int r = index_look_up(&gathering->lookup, &known, &ignored);
	file->place = known.place;
	return r;
}

static int gather_file(struct tour *tour, struct inventory_entry *file)
{
	struct gathering *gathering = tour->context;
	const bool has_room = !harvest_is_full(gathering->harvest);
	char path[PATH_MAX];

	if (is_indexed(gathering, file) || !tour_admits(tour, file) ||
	    !can_be_indexed(gathering, file))
		return 0;
	if (!has_room && file->cleared) {
		gathering->left_over++;
		return 0;
	}
	if (path_join(path, tour->path, file->name) < 0)
		return 0;

	/* First, so that nothing depends on the keys that another view has indexed of a secret. */
	if (!file->cleared)
		indexer_may_read(gathering->indexer, path, file);
	if (!file->cleared)
		return 0;

	const int r = file->distrusted ? 0 : look_up(gathering, path, file);
	if (r < 0 || is_indexed(gathering, file))
		return r;
	if (has_room)
		return harvest_add(gathering->harvest, path, file);
	gathering->left_over++;
	return 0;
}

/* Selects, and fills the harvest with files that the index lacks. Returns how many did not fit. */
static int64_t gather(struct indexer *indexer, const struct query *query,
		      struct selection *ret_selection, struct harvest *ret_harvest)
{
	struct gathering gathering = { .indexer = indexer,
				       .selection = ret_selection,
				       .lookup.store = indexer->store,
				       .now_ns = clock_wall_ns(),
				       .harvest = ret_harvest };
	struct tour tour = { .inventory = &indexer->inventory,
			     .query = query,
			     .context = &gathering,
			     .at_file = gather_file };
	struct error ignored;

	harvest_release(ret_harvest);
	const int r =
		selection_make(indexer->store, &query->content_literals, ret_selection, &ignored)
			?: tour_run(&tour);
	index_lookup_end(&gathering.lookup);
	return r ?: gathering.left_over;
}

static int index_harvest(struct indexer *indexer, const struct query *query,
			 struct selection *selection, struct harvest *harvest,
			 struct query_answer *answer)
{
	const int root_fd = indexer->guard->root_fd;
	struct error ignored;

	const int dropped = query->flags & QUERY_RESUMED
				    ? 0
				    : index_compact(indexer->store, root_fd,
						    query->flags & QUERY_BUILD, &ignored);
	if (dropped < 0)
		return dropped;
	if (dropped > 0 && (answer->pending = gather(indexer, query, selection, harvest)) < 0)
		return (int)answer->pending;
	if (harvest->count == 0)
		return 0;

	answer->indexed = (int64_t)harvest->count;
	return harvest_index(harvest, root_fd, indexer->store)
		       ?: selection_make(indexer->store, &query->content_literals, selection,
					 &ignored);
}

int indexer_update(struct indexer *indexer, const struct query *query,
		   struct selection *ret_selection, struct query_answer *answer)
{
	const bool is_build = query->flags & QUERY_BUILD;
	auto_harvest struct harvest harvest = { 0 };

	/* A build is expected to take in what was written just before it. */
	if (is_build && !(query->flags & QUERY_RESUMED))
		nanosleep(&(struct timespec){ .tv_nsec = TICK_NS }, NULL);

	answer->pending = gather(indexer, query, ret_selection, &harvest);
	if (answer->pending < 0)
		return (int)answer->pending;
	if (harvest.count == 0 && !is_build)
		return 0;
	if (!is_build && clock_monotonic_ns() < indexer->write_again_ns)
		return indexer->write_failure;

	/* With a full disk or a locked database, each search would else try in vain. */
	const int r = index_harvest(indexer, query, ret_selection, &harvest, answer);
	indexer->write_failure = r;
	indexer->write_again_ns = r < 0 ? clock_monotonic_ns() + REST_AFTER_FAILURE_NS : 0;
	return r;
}
