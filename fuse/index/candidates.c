#include "fuse/index/internal.h"
#include "fuse/index/tour.h"
#include "shared/fs/path.h"

/* With one more path of the longest kind, an answer still fits in a packet. */
#define MAX_ANSWER_BYTES (96 * KIB)

struct shortlist {
	struct indexer *indexer;
	const struct selection *selection;
	const char *origin;
	struct query_answer *answer;
	int count;
	size_t bytes;

	/* The most telling clause of the name's needs, folded, and the bytes that it calls for. */
	char clause[FOLDED_SIZE(LITERALS_CLAUSE_SIZE)];
	uint64_t name_bytes;
};

static bool meets_clause(const char *text, const char *clause)
{
	char folded[FOLDED_SIZE(PATH_MAX)];

	trigrams_fold(text, folded);
	for (const char *end = clause; *end; clause = end + 1) {
		end = strchrnul(clause, '\n');
		if (memmem(folded, strlen(folded), clause, (size_t)(end - clause)))
			return true;
	}
	return false;
}

/* The bytes that every literal of the clause has. */
static uint64_t common_bytes(const char *clause)
{
	char copy[FOLDED_SIZE(LITERALS_CLAUSE_SIZE)];
	uint64_t bytes = UINT64_MAX;

	stpcpy(copy, clause);
	for (char *rest = copy; rest;)
		bytes &= glob_bytes_of(strsep(&rest, "\n"));
	return bytes;
}

static bool may_match_name(const struct tour *tour, const struct inventory_entry *file)
{
	const struct shortlist *list = tour->context;
	char path[PATH_MAX];

	if (!*list->clause)
		return true;
	if (tour->query->flags & QUERY_WHOLE_PATH)
		return path_join(path, tour->path, file->name) == 0 &&
		       meets_clause(path, list->clause);
	return (list->name_bytes & ~file->name_bytes) == 0 &&
	       meets_clause(file->name, list->clause);
}

static int list_file(struct tour *tour, struct inventory_entry *file)
{
	struct shortlist *list = tour->context;
	enum query_flags how = tour->query->flags & (QUERY_NAMES | QUERY_CONTENT);
	char path[PATH_MAX];

	if ((how & QUERY_NAMES) && !may_match_name(tour, file))
		how &= ~QUERY_NAMES;
	if (selection_prospect(list->selection, file->place) == PROSPECT_NONE)
		how &= ~QUERY_CONTENT;
	if (!how || !tour_admits(tour, file) || path_join(path, tour->path, file->name) < 0 ||
	    !indexer_may_read(list->indexer, path, file))
		return 0;

	if (list->count++ == tour->query->max_candidates || list->bytes > MAX_ANSWER_BYTES) {
		list->answer->has_more = true;
		return 1;
	}

	const int size = query_add_candidate(list->answer, path_below(path, list->origin), how);
	list->bytes += (size_t)MAX(size, 0);
	return MIN(size, 0);
}

int indexer_list(struct indexer *indexer, const struct query *query,
		 const struct selection *selection, const char *origin, struct query_answer *answer)
{
	struct shortlist list = {
		.indexer = indexer, .selection = selection, .origin = origin, .answer = answer
	};
	struct tour tour = { .inventory = &indexer->inventory,
			     .query = query,
			     .context = &list,
			     .at_file = list_file };

	if (query->name_literals.count > 0)
		trigrams_fold(query->name_literals.clauses[0], list.clause);
	list.name_bytes = common_bytes(list.clause);

	const int r = tour_run(&tour);
	return MIN(r, 0);
}

static int count_file(struct tour *tour, struct inventory_entry *file)
{
	const struct shortlist *list = tour->context;
	char path[PATH_MAX];

	if (tour_admits(tour, file) && path_join(path, tour->path, file->name) == 0 &&
	    indexer_may_read(list->indexer, path, file)) {
		list->answer->files++;
		list->answer->bytes += file->stamp.size;
	}
	return 0;
}

int indexer_count(struct indexer *indexer, const struct query *query, struct query_answer *answer)
{
	struct shortlist list = { .indexer = indexer, .answer = answer };
	struct tour tour = { .inventory = &indexer->inventory,
			     .query = query,
			     .context = &list,
			     .at_file = count_file };
	struct error ignored;

	const int r = tour_run(&tour);
	if (r == 0 && indexer->store && !answer->trouble)
		answer->trouble =
			index_share(indexer->store, answer->bytes, &answer->index_bytes, &ignored);
	return r;
}
