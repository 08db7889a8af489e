/* Answering a search: asking policy, indexing the files that changed, and listing candidates. */
#include "fuse/index/indexer.h"

#include <fcntl.h>

#include "fuse/core/handles.h"
#include "fuse/index/inventory.h"
#include "search/index.h"
#include "shared/base/thread.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"

struct indexer {
	struct guard *guard;

	pthread_mutex_t lock; /* held through a query; taken before the feed's and the guard's */
	uint32_t request;
	struct search_inventory inventory;
	struct tracker tracker;

	char state_folder[PATH_MAX];
	struct store *store; /* NULL until needed, and while it cannot be opened */
	int write_failure;
	int64_t write_again_ns;
};

/* The indexer's questions to policy are not recorded, and never reach the person. */

static bool is_readable(struct policy *policy, const struct subject *subject)
{
	return !subject->path_class.in_own_state &&
	       fs_change_is_permitted(policy, subject, INTENT_READ);
}

static bool indexer_may_open(const char *path, const struct stat *status, void *indexer)
{
	struct guard *guard = ((struct indexer *)indexer)->guard;
	HOLD(&guard->lock);
	const struct subject subject = policy_subject(guard->policy, path, !status, status);

	return is_readable(guard->policy, &subject);
}

/* Also notes whether FILE is barred or cleared. */
static bool indexer_may_read(struct indexer *indexer, const char *path,
			     struct inventory_entry *file)
{
	struct guard *guard = indexer->guard;
	struct stat status;

	if (file_stat_beneath(guard->root_fd, path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	HOLD(&guard->lock);
	const struct subject subject = policy_subject(guard->policy, path, false, &status);

	file->barred = rule_protection(subject.path_class.firm) >= PROTECTION_BLOCKED;
	if (!is_readable(guard->policy, &subject))
		return false;

	/* The verdict is on the file as it is now, and its keys are looked up by its stamp. */
	file->cleared = file->inode == status.st_ino && stamp_matches(file->stamp, &status);
	return true;
}

/* Notes the files that may be mapped for writing through the view, and so change unannounced. */
static void indexer_note_mapped(struct indexer *indexer)
{
	HOLD(&indexer->guard->lock);
	const struct handle *handle;
	char path[PATH_MAX];

	LIST_FOREACH(handle, &indexer->guard->mappable, in_mappable) {
		struct inventory_entry *file = node_path(handle->node, path) < 0
						       ? NULL
						       : inventory_find(&indexer->inventory, path);
		if (file) {
			file->place = 0;
			file->distrusted = true;
			file->mapped_in = indexer->request;
		}
	}
}

/* An index job is a list of files that are read into new segments, on several cores. */

/* Sized to take well under a second, after which the caller reports progress or gives up. */
#define INDEX_JOB_MAX_FILES ((size_t)8 * SEGMENT_SLOTS)
#define INDEX_JOB_MAX_BYTES (8 * SEGMENT_TEXT_BYTES)

/* Starts zeroed. */
struct index_job {
	struct index_file *files;
	struct inventory_entry **entries;
	size_t count;
	int64_t bytes;
};

static inline bool index_job_is_full(const struct index_job *job)
{
	return job->count == INDEX_JOB_MAX_FILES || job->bytes >= INDEX_JOB_MAX_BYTES;
}

#define auto_index_job scoped(index_job_release)

#define MAX_THREADS 4 /* each takes about 10 MiB */

struct job_progress {
	struct index_job *job;
	int root_fd;

	pthread_mutex_t lock; /* for the next two */
	size_t next;
	int failure;

	pthread_mutex_t store_lock;
	struct store *store;
};

struct job_range {
	size_t first;
	size_t end;
};

static int index_job_add(struct index_job *job, const char *path, struct inventory_entry *entry)
{
	if (!job->files)
		job->files = reallocarray(NULL, INDEX_JOB_MAX_FILES, sizeof(*job->files));
	if (!job->entries)
		job->entries = reallocarray(NULL, INDEX_JOB_MAX_FILES, sizeof(void *));

	const char *copy = job->files && job->entries ? strdup(path) : NULL;
	if (!copy)
		return -ENOMEM;

	job->files[job->count] = (struct index_file){ copy, entry->inode, entry->stamp, 0 };
	job->entries[job->count++] = entry;
	job->bytes += entry->stamp.size;
	return 0;
}

static void index_job_release(struct index_job *job)
{
	for (size_t i = 0; i < job->count; i++)
		free((void *)job->files[i].path);
	free(job->files);
	free((void *)job->entries);
	*job = (struct index_job){ 0 };
}

/* The files for one segment; none after a failure, such as the caller's own last RESULT. */
static struct job_range take_range(struct job_progress *progress, int result)
{
	HOLD(&progress->lock);
	struct job_range range = { progress->next, progress->next };

	if (progress->failure == 0)
		progress->failure = result;
	for (int64_t bytes = 0; progress->failure == 0 && range.end < progress->job->count &&
				range.end - range.first < SEGMENT_SLOTS &&
				bytes < SEGMENT_TEXT_BYTES;)
		bytes += progress->job->files[range.end++].stamp.size;
	progress->next = range.end;
	return range;
}

/* Returns the file's slot, or -ESTALE if it is no longer as its stamp says. */
static int read_file(int root_fd, const struct index_file *file, struct segment *segment,
		     struct text_reader *reader)
{
	struct stat status;

	auto_close const int fd =
		file_open_beneath(root_fd, file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	reader_start(reader, fd);
	const int slot = segment_add(segment, reader);
	if (slot < 0)
		return slot;

	const bool is_same = fstat(fd, &status) == 0 && status.st_ino == file->inode &&
			     stamp_matches(file->stamp, &status);
	return is_same ? slot : -ESTALE;
}

static int index_range(struct job_progress *progress, struct job_range range,
		       struct text_reader *reader)
{
	struct index_file *files = progress->job->files;
	struct inventory_entry **entries = progress->job->entries;
	auto_segment struct segment segment = { 0 };
	struct error ignored;

	for (size_t i = range.first; i < range.end; i++) {
		files[i].place = read_file(progress->root_fd, &files[i], &segment, reader);
		entries[i]->unindexable = files[i].place < 0;
	}

	int r = segment_seal(&segment);
	if (r < 0)
		return r;

	HOLD(&progress->store_lock);
	r = index_add(progress->store, &segment, files + range.first, range.end - range.first,
		      &ignored);
	for (size_t i = range.first; i < range.end; i++) {
		entries[i]->place = files[i].place;
		entries[i]->distrusted = entries[i]->distrusted && !files[i].place;
	}
	return r;
}

static void *index_ranges(void *context)
{
	auto_reader struct text_reader reader = { 0 };

	for (struct job_range range = take_range(context, 0); range.first < range.end;)
		range = take_range(context, index_range(context, range, &reader));
	return NULL;
}

/* Gives each entry its place in the index, or marks it as unindexable. */
static int index_job_run(struct index_job *job, int root_fd, struct store *store)
{
	struct job_progress progress = { .job = job,
					 .root_fd = root_fd,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .store_lock = PTHREAD_MUTEX_INITIALIZER,
					 .store = store };
	const size_t ranges = 1 + MAX((job->count - 1) / SEGMENT_SLOTS,
				      (size_t)(job->bytes / SEGMENT_TEXT_BYTES));

	thread_share(MIN(ranges, MAX_THREADS), index_ranges, &progress);
	return progress.failure;
}

#define MAX_FILE_BYTES ((int64_t)(32 * MIB)) /* a larger one is read by every search */

/* How long after a change a second one may still get the same times. */
#define TICK_NS (20 * NS_PER_MS)
#define COARSE_TICK_NS (2 * NS_PER_SECOND + TICK_NS)

#define REST_AFTER_FAILURE_NS (30 * NS_PER_SECOND)

struct job_scan {
	struct indexer *indexer;
	const struct index_selection *selection;
	struct index_lookup lookup;
	int64_t now_ns;
	struct index_job *job;
	int64_t left_over;
};

/* Whether its next change will show in its stamp. */
static bool has_settled(const struct inventory_entry *file, int64_t now_ns)
{
	const int64_t changed_ns = file->stamp.changed_ns;

	return changed_ns < now_ns - (changed_ns % NS_PER_SECOND ? TICK_NS : COARSE_TICK_NS);
}

static bool is_indexed(const struct job_scan *scan, const struct inventory_entry *file)
{
	return selection_match(scan->selection, file->place) != INDEX_MATCH_UNKNOWN;
}

static bool can_be_indexed(const struct job_scan *scan, const struct inventory_entry *file)
{
	return !file->unindexable && file->stamp.size <= MAX_FILE_BYTES &&
	       file->mapped_in != scan->indexer->request && has_settled(file, scan->now_ns);
}

/* An earlier run, or another guard, may have indexed it. */
static int look_up(struct job_scan *scan, const char *path, struct inventory_entry *file)
{
	struct index_file known = { path, file->inode, file->stamp, 0 };
	struct error ignored;

	const int r = index_look_up(&scan->lookup, &known, &ignored);
	file->place = known.place;
	return r;
}

static int scan_file(struct inventory_walk *walk, struct inventory_entry *file)
{
	struct job_scan *scan = walk->context;
	const bool has_room = !index_job_is_full(scan->job);
	char path[PATH_MAX];

	if (is_indexed(scan, file) || !inventory_walk_admits(walk, file) ||
	    !can_be_indexed(scan, file))
		return 0;
	if (!has_room && file->cleared) {
		scan->left_over++;
		return 0;
	}
	if (path_join(path, walk->path, file->name) < 0)
		return 0;

	/* First, so that nothing depends on the keys that another view has indexed of a secret. */
	if (!file->cleared)
		indexer_may_read(scan->indexer, path, file);
	if (!file->cleared)
		return 0;

	const int r = file->distrusted ? 0 : look_up(scan, path, file);
	if (r < 0 || is_indexed(scan, file))
		return r;
	if (has_room)
		return index_job_add(scan->job, path, file);
	scan->left_over++;
	return 0;
}

/* Selects, and fills the job with files that the index lacks. Returns how many did not fit. */
static int64_t fill_job(struct indexer *indexer, const struct index_query *query,
			struct index_selection *ret_selection, struct index_job *ret_job)
{
	struct job_scan scan = { .indexer = indexer,
				 .selection = ret_selection,
				 .lookup.store = indexer->store,
				 .now_ns = clock_wall_ns(),
				 .job = ret_job };
	struct inventory_walk walk = { .inventory = &indexer->inventory,
				       .query = query,
				       .context = &scan,
				       .at_file = scan_file };
	struct error ignored;

	index_job_release(ret_job);
	int r = selection_make(indexer->store, &query->content_literals, ret_selection, &ignored);
	if (r == 0)
		r = inventory_walk_run(&walk);
	index_lookup_end(&scan.lookup);
	if (r < 0)
		return r;
	return scan.left_over;
}

static int store_job(struct indexer *indexer, const struct index_query *query,
		     struct index_selection *selection, struct index_job *job,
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
	if (dropped > 0 && (answer->pending = fill_job(indexer, query, selection, job)) < 0)
		return (int)answer->pending;
	if (job->count == 0)
		return 0;

	answer->indexed = (int64_t)job->count;
	const int r = index_job_run(job, root_fd, indexer->store);
	if (r < 0)
		return r;
	return selection_make(indexer->store, &query->content_literals, selection, &ignored);
}

/* Indexes one job's worth of what the query covers, and selects by its required literals. */
static int indexer_update(struct indexer *indexer, const struct index_query *query,
			  struct index_selection *ret_selection, struct query_answer *answer)
{
	const bool is_build = query->flags & QUERY_BUILD;
	auto_index_job struct index_job job = { 0 };

	/* A build is expected to take in what was written just before it. */
	if (is_build && !(query->flags & QUERY_RESUMED))
		nanosleep(&(struct timespec){ .tv_nsec = TICK_NS }, NULL);

	answer->pending = fill_job(indexer, query, ret_selection, &job);
	if (answer->pending < 0)
		return (int)answer->pending;
	if (job.count == 0 && !is_build)
		return 0;
	if (!is_build && clock_monotonic_ns() < indexer->write_again_ns)
		return indexer->write_failure;

	/* With a full disk or a locked database, each search would else try in vain. */
	const int r = store_job(indexer, query, ret_selection, &job, answer);
	indexer->write_failure = r;
	indexer->write_again_ns = r < 0 ? clock_monotonic_ns() + REST_AFTER_FAILURE_NS : 0;
	return r;
}

/* With one more path of the longest kind, an answer still fits in a packet. */
#define MAX_ANSWER_BYTES (96 * KIB)

struct candidate_list {
	struct indexer *indexer;
	const struct index_selection *selection;
	const char *origin;
	struct query_answer *answer;
	int count;
	size_t bytes;

	/* The most telling clause of the name's required literals, folded, and its bytes. */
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

static bool may_match_name(const struct inventory_walk *walk, const struct inventory_entry *file)
{
	const struct candidate_list *list = walk->context;
	char path[PATH_MAX];

	if (!*list->clause)
		return true;
	if (walk->query->flags & QUERY_WHOLE_PATH)
		return path_join(path, walk->path, file->name) == 0 &&
		       meets_clause(path, list->clause);
	return (list->name_bytes & ~file->name_bytes) == 0 &&
	       meets_clause(file->name, list->clause);
}

static int list_file(struct inventory_walk *walk, struct inventory_entry *file)
{
	struct candidate_list *list = walk->context;
	enum query_flags how = walk->query->flags & (QUERY_NAMES | QUERY_CONTENT);
	char path[PATH_MAX];

	if ((how & QUERY_NAMES) && !may_match_name(walk, file))
		how &= ~QUERY_NAMES;
	if (selection_match(list->selection, file->place) == INDEX_MATCH_NONE)
		how &= ~QUERY_CONTENT;
	if (!how || !inventory_walk_admits(walk, file) ||
	    path_join(path, walk->path, file->name) < 0 ||
	    !indexer_may_read(list->indexer, path, file))
		return 0;

	if (list->count++ == walk->query->max_candidates || list->bytes > MAX_ANSWER_BYTES) {
		list->answer->has_more = true;
		return 1;
	}

	const int size = query_add_candidate(list->answer, path_below(path, list->origin), how);
	list->bytes += (size_t)MAX(size, 0);
	return MIN(size, 0);
}

static int indexer_list(struct indexer *indexer, const struct index_query *query,
			const struct index_selection *selection, const char *origin,
			struct query_answer *answer)
{
	struct candidate_list list = {
		.indexer = indexer, .selection = selection, .origin = origin, .answer = answer
	};
	struct inventory_walk walk = { .inventory = &indexer->inventory,
				       .query = query,
				       .context = &list,
				       .at_file = list_file };

	if (query->name_literals.count > 0)
		trigrams_fold(query->name_literals.clauses[0], list.clause);
	list.name_bytes = common_bytes(list.clause);

	const int r = inventory_walk_run(&walk);
	return MIN(r, 0);
}

static int count_file(struct inventory_walk *walk, struct inventory_entry *file)
{
	const struct candidate_list *list = walk->context;
	char path[PATH_MAX];

	if (inventory_walk_admits(walk, file) && path_join(path, walk->path, file->name) == 0 &&
	    indexer_may_read(list->indexer, path, file)) {
		list->answer->files++;
		list->answer->bytes += file->stamp.size;
	}
	return 0;
}

static int indexer_count(struct indexer *indexer, const struct index_query *query,
			 struct query_answer *answer)
{
	struct candidate_list list = { .indexer = indexer, .answer = answer };
	struct inventory_walk walk = { .inventory = &indexer->inventory,
				       .query = query,
				       .context = &list,
				       .at_file = count_file };
	struct error ignored;

	const int r = inventory_walk_run(&walk);
	if (r == 0 && indexer->store && !answer->trouble)
		answer->trouble =
			index_share(indexer->store, answer->bytes, &answer->index_bytes, &ignored);
	return r;
}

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
	indexer->inventory = (struct search_inventory){ .root_fd = guard->root_fd,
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
static int tree_scan(struct indexer *indexer, const struct index_query *query)
{
	struct search_inventory *inventory = &indexer->inventory;

	int r = refresh_names(inventory, query);
	for (int round = 0; r == 0 && inventory->has_unfollowed && round < MAX_FOLLOWING_ROUNDS;
	     round++) {
		r = tracker_follow(&indexer->tracker, inventory);
		if (r == 0)
			r = refresh_names(inventory, query);
	}
	if (r < 0)
		return r;
	return refresh_stamps(inventory, query);
}

static int refresh(struct indexer *indexer, const struct index_query *query)
{
	struct search_inventory *inventory = &indexer->inventory;
	const bool had_entries = inventory->root;

	int r = tree_scan(indexer, query);
	if (had_entries && r == -E2BIG) {
		/* What other queries have covered may be what takes up the room. */
		inventory_clear(inventory);
		r = tree_scan(indexer, query);
	} else if (had_entries && r > 0) {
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

	int r = state_locate(indexer->guard->config, indexer->state_folder, &ignored);
	if (r == 0)
		r = index_open(indexer->state_folder, &indexer->store, &ignored);
	if (r == 0)
		store_set_wait(indexer->store, WAIT_FOR_WRITER_MS);
	return r;
}

static int consult_index(struct indexer *indexer, const struct index_query *query,
			 struct index_selection *ret_selection, struct query_answer *answer)
{
	struct error ignored;

	int r = open_index(indexer);
	if (r == 0 && (query->flags & QUERY_CLEAR))
		r = index_clear(indexer->store, &ignored);
	if (r < 0)
		return r;
	return indexer_update(indexer, query, ret_selection, answer);
}

/* Places in the index mean nothing in another database, so the inventory goes too. */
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
static int prepare(struct indexer *indexer, const struct index_query *query,
		   struct index_selection *ret_selection, struct query_answer *answer)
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

int indexer_answer(struct indexer *indexer, const struct index_query *query, const char *origin,
		   struct query_answer *ret_answer)
{
	HOLD(&indexer->lock);
	auto_selection struct index_selection selection = { 0 };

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
