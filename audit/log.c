/*
 * Writes the audit: commits spools to the database, recovers those of killed runs, and appends a
 * live run's records to its own.
 */
#include "audit/log.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "audit/chain.h"
#include "audit/database.h"
#include "audit/prune.h"
#include "audit/spool.h"
#include "shared/base/clock.h"
#include "shared/base/thread.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/sqlite/store.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* Bounds the time for which other runs wait for the write lock. */
#define GROUP_MAX_RECORDS 16384

#define GATHER_NS (100 * NS_PER_MS)
#define RETRY_NS NS_PER_SECOND
#define COMMITTER_WAIT_MS 250 /* for the database's lock; short, so that a close is noticed */
#define RESERVED_BYTES (256 * RECORD_MAX_RAW_BYTES)
#define PRUNE_STEPS_PER_GROUP 6 /* they remove more than a group can add */

/*
 * Moves records from a spool into the database, each exactly once: the position to go on from is
 * read and written in the transaction that adds them. So a process may be killed at any moment,
 * and several may commit the same orphan.
 */

struct commit_group {
	struct spool *spool;
	bool is_closed; /* nobody appends any more */
	uint64_t head;

	/* The spool's row in the progress table. */
	int64_t run;
	uint64_t position;
	bool is_finished;

	struct chain *chain;
	sqlite3_stmt *find_call;
	char raw[RECORD_MAX_RAW_BYTES];
	char escaped[RECORD_MAX_ESCAPED_BYTES];
};

/* A run is entered here, so that a locked database does not keep it from starting. */
static int enter_run(struct store *store, struct commit_group *group, struct error *error)
{
	const int64_t wanted =
		spool_is_damaged(group->spool) ? 0 : (int64_t)spool_run(group->spool);

	return store_query_integer(
		store,
		"INSERT INTO progress (spool, run) VALUES (?1, (SELECT ?2 WHERE ?2 > 0 AND "
		"?2 NOT IN (SELECT run FROM progress))) RETURNING run",
		STORE_VALUES(store_text(spool_name(group->spool)), store_integer(wanted)),
		&group->run, error);
}

static int load_progress(struct store *store, struct commit_group *group, struct error *error)
{
	const struct store_values name = STORE_VALUES(store_text(spool_name(group->spool)));
	auto_statement sqlite3_stmt *known = NULL;

	const int r =
		store_query(store, "SELECT run, position, finished FROM progress WHERE spool = ?",
			    name, &known, error);
	if (r < 0)
		return r;
	if (r == 0)
		return enter_run(store, group, error);

	group->run = sqlite3_column_int64(known, 0);
	group->position = (uint64_t)sqlite3_column_int64(known, 1);
	group->is_finished = sqlite3_column_int(known, 2);
	return 0;
}

static int save_progress(struct store *store, const struct commit_group *group, struct error *error)
{
	return store_run(store, "UPDATE progress SET position = ?, finished = ? WHERE run = ?",
			 STORE_VALUES(store_integer((int64_t)group->position),
				      store_integer(group->is_finished), store_integer(group->run)),
			 error);
}

/* The spool knows a call by its number in the run, and the database by its record's id. */
static int resolve_call(struct commit_group *group, struct store_value *call, struct error *error)
{
	if (call->type == STORE_NULL)
		return 0;

	const int r = store_start(group->find_call, STORE_VALUES(store_integer(group->run), *call),
				  error);
	if (r < 0)
		return r;

	*call = r > 0 ? store_integer(sqlite3_column_int64(group->find_call, 0)) : store_null();
	sqlite3_reset(group->find_call);
	return 0;
}

static int add_record(struct commit_group *group, struct record *record, struct error *error)
{
	record->columns[RECORD_RUN] = store_integer(group->run);
	record_escape(record, group->escaped);
	const int r = resolve_call(group, &record->columns[RECORD_CALL], error);
	if (r < 0)
		return r;
	return chain_append(group->chain, record, error);
}

static bool read_record(struct commit_group *group, uint64_t *position, struct record *ret_record)
{
	uint64_t next = *position;
	const ssize_t length = spool_read(group->spool, &next, group->raw);

	if (length < 0 || record_decode(group->raw, (size_t)length, ret_record) < 0)
		return false;
	*position = next;
	return true;
}

/* Goes on to the next sound record, and leaves an event that says how much lay before it. */
static int skip_damage(struct commit_group *group, struct error *error)
{
	const uint64_t start = group->position;
	struct record record;

	/* What lies more than a lap behind the head has been overwritten. */
	if (group->head - start > SPOOL_RING_BYTES)
		group->position = group->head - SPOOL_RING_BYTES;
	while (group->position < group->head &&
	       !read_record(group, &(uint64_t){ group->position }, &record))
		group->position += SPOOL_ALIGNMENT;

	spool_set_damaged(group->spool);
	record = (struct record){ {
		[RECORD_KIND] = store_text("event"),
		[RECORD_TIME_US] = store_integer(clock_wall_ns() / NS_PER_US),
		[RECORD_OP] = store_text("lost"),
		[RECORD_RESULT] = store_text("error"),
		[RECORD_ERRNO] = store_integer(EBADMSG),
		[RECORD_BYTES] = store_integer((int64_t)(group->position - start)),
	} };
	return add_record(group, &record, error);
}

static int add_run_end(struct commit_group *group, struct error *error)
{
	const bool is_damaged = spool_is_damaged(group->spool);
	const int64_t ended_us = is_damaged ? 0 : spool_ended_us(group->spool);
	const char *status = ended_us ? "ended" : "killed";
	struct record record = { {
		[RECORD_KIND] = store_text("run_end"),
		[RECORD_TIME_US] = store_integer(ended_us ?: clock_wall_ns() / NS_PER_US),
		[RECORD_CODE] = store_text(is_damaged ? "damaged" : status),
	} };

	group->is_finished = true;
	return add_record(group, &record, error);
}

/* Returns 1 if there may be more. */
static int add_next(struct commit_group *group, struct error *error)
{
	const bool is_expected = group->position < group->head;
	struct record record;
	int r;

	/* An orphan is read past its head, which a power failure can leave behind the entries. */
	if ((is_expected || group->is_closed) && read_record(group, &group->position, &record))
		r = add_record(group, &record, error);
	else if (is_expected)
		r = skip_damage(group, error);
	else
		return group->is_closed ? add_run_end(group, error) : 0;

	return r < 0 ? r : 1;
}

static int fill_group(struct store *store, void *context, struct error *error)
{
	struct commit_group *group = context;
	auto_chain struct chain *chain = NULL;
	auto_statement sqlite3_stmt *find_call = NULL;

	int r = load_progress(store, group, error);
	if (r < 0 || group->is_finished)
		return r;

	r = chain_open(store, &chain, error);
	if (r < 0)
		return r;

	r = store_prepare(store,
			  "SELECT id FROM records WHERE kind = 'call' AND run = ? AND "
			  "number = ?",
			  &find_call, error);
	if (r < 0)
		return r;

	group->chain = chain;
	group->find_call = find_call;
	group->head = spool_head(group->spool);

	int more = 1;
	for (int count = 0; more > 0 && count < GROUP_MAX_RECORDS; count++)
		more = add_next(group, error);
	if (more < 0)
		return more;
	r = chain_save(chain, error);
	if (r < 0)
		return r;

	r = save_progress(store, group, error);
	return r < 0 ? r : more;
}

static int commit(struct store *store, struct spool *spool, bool is_closed, uint64_t *ret_position,
		  struct error *error)
{
	auto_free struct commit_group *group = calloc(1, sizeof(*group));
	if (!group)
		return error_wrap(error, -ENOMEM, "cannot write the audit");

	group->spool = spool;
	group->is_closed = is_closed;

	const int r = store_transact(store, fill_group, group, error);
	if (r >= 0)
		*ret_position = group->position;
	return r;
}

/*
 * Commits one group from the spool of a live run. The ring before *RET_POSITION is then free.
 * Returns 1 if the group was full, else 0.
 */
static int commit_group(struct store *store, struct spool *spool, uint64_t *ret_position,
			struct error *error)
{
	return commit(store, spool, false, ret_position, error);
}

/* Commits the rest of a spool that nobody appends to, and the end of its run, and retires it. */
static int commit_rest(struct store *store, struct spool *spool, struct error *error)
{
	uint64_t position;
	int r;

	do
		r = commit(store, spool, true, &position, error);
	while (r > 0);
	if (r < 0)
		return r;
	return spool_retire(spool, error);
}

static int recover_spool(const char *state_folder, const char *name, struct error *error)
{
	auto_spool struct spool *spool = NULL;
	auto_store struct store *store = NULL;
	char path[PATH_MAX];

	int r = path_join(path, state_folder, name);
	if (r < 0)
		return error_wrap(error, r, "cannot read %s in %s", name, state_folder);

	r = spool_adopt(path, &spool, error);
	if (r <= 0)
		return r;
	r = audit_database_open(state_folder, &store, error);
	if (r < 0)
		return r;
	return commit_rest(store, spool, error);
}

int audit_recover(const char *state_folder, struct error *error)
{
	auto_listing struct listing listing = { 0 };
	auto_close const int fd = checked(open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC));

	int r = fd < 0 ? fd : listing_read(fd, "", &listing);
	if (r < 0)
		return r == -ENOENT ? 0 : error_wrap(error, r, "cannot read %s", state_folder);

	for (int i = 0; i < listing.count && r >= 0; i++)
		if (text_ends_with(listing.entries[i]->d_name, SPOOL_SUFFIX))
			r = recover_spool(state_folder, listing.entries[i]->d_name, error);
	return MIN(r, 0);
}

/*
 * Appenders and the committer share one lock, which nobody holds over a call into SQLite. The
 * committer sleeps without a timer while the spool is empty, and only the append that finds it so
 * makes a system call. It then lets a group gather before it commits.
 */

struct audit_log {
	struct spool *spool;
	struct store *store;		/* the committer's, while it runs */
	const struct config *retention; /* likewise; NULL once pruning is given up */
	pthread_t committer;
	char agent[PATH_MAX];

	_Atomic uint64_t tail; /* the spool's committed position */

	pthread_mutex_t lock; /* guards appending, and the fields below */
	pthread_cond_t wake;
	bool is_idle;
	bool is_closing;
};

static const char *const result_names[] = {
	[AUDIT_OK] = "ok",
	[AUDIT_DENIED] = "denied",
	[AUDIT_ERROR] = "error",
};

static struct store_value optional_text(const char *text)
{
	if (!text || !*text)
		return store_null();
	return (struct store_value){
		.type = STORE_TEXT,
		.size = strnlen(text, PATH_MAX - 1),
		.bytes = text,
	};
}

static struct store_value optional_path(const char *path)
{
	return path ? optional_text(path_or_dot(path)) : store_null();
}

static struct store_value optional_integer(int64_t integer)
{
	return integer ? store_integer(integer) : store_null();
}

static int append(struct audit_log *log, struct record *record)
{
	char encoded[RECORD_MAX_RAW_BYTES];

	record->columns[RECORD_TIME_US] = store_integer(clock_wall_ns() / NS_PER_US);
	record->columns[RECORD_AGENT] = optional_text(log->agent);

	const ssize_t length = record_encode(record, encoded, sizeof(encoded));
	if (length < 0)
		return (int)length;

	HOLD(&log->lock);
	if (log->is_idle) {
		log->is_idle = false;
		pthread_cond_signal(&log->wake);
	}
	return spool_append(log->spool, log->tail, encoded, (size_t)length);
}

int audit_log_check_room(struct audit_log *log)
{
	/* Read first, or it could pass the head that it is compared with. */
	const uint64_t tail = log->tail;

	return spool_head(log->spool) - tail > SPOOL_RING_BYTES - RESERVED_BYTES ? -ENOSPC : 0;
}

int audit_log_event(struct audit_log *log, const struct audit_event *event)
{
	struct record record = { {
		[RECORD_KIND] = store_text("event"),
		[RECORD_PID] = optional_integer(event->pid),
		[RECORD_PROGRAM] = optional_text(event->program),
		[RECORD_CALL] = optional_integer((int64_t)event->call),
		[RECORD_OP] = optional_text(event->op),
		[RECORD_PATH] = optional_path(event->path),
		[RECORD_PATH2] = optional_path(event->path2),
		[RECORD_RESULT] = store_text(result_names[event->result]),
		[RECORD_ERRNO] =
			optional_integer(event->result == AUDIT_OK ? 0 : abs(event->errno_value)),
		[RECORD_RULE] = optional_text(event->rule),
		[RECORD_BYTES] = event->bytes < 0 ? store_null() : store_integer(event->bytes),
	} };

	return append(log, &record);
}

int audit_log_call(struct audit_log *log, const struct audit_call *call)
{
	struct record record = { {
		[RECORD_KIND] = store_text("call"),
		[RECORD_PID] = optional_integer(call->pid),
		[RECORD_PATH] = optional_path(call->path),
		[RECORD_TOOL] = optional_text(call->tool),
		[RECORD_NUMBER] = store_integer((int64_t)call->number),
	} };

	return append(log, &record);
}

int audit_log_call_end(struct audit_log *log, const struct audit_call_end *end)
{
	struct record record = { {
		[RECORD_KIND] = store_text("call_end"),
		[RECORD_CALL] = store_integer((int64_t)end->number),
		[RECORD_RESULT] = store_text(result_names[end->result]),
		[RECORD_RULE] = optional_text(end->rule),
		[RECORD_CODE] = optional_text(end->code),
	} };

	return append(log, &record);
}

static int log_run_start(struct audit_log *log, const struct audit_run *run)
{
	struct record record = { {
		[RECORD_KIND] = store_text("run_start"),
		[RECORD_PID] = store_integer(getpid()),
		[RECORD_COMMAND] = optional_text(run->command),
		[RECORD_WORKSPACE] = optional_text(run->workspace),
	} };

	return append(log, &record);
}

/* Waits for a record if it MAY_IDLE, then for PAUSE_NS. Returns false once the log is closing. */
static bool await_group(struct audit_log *log, bool may_idle, int64_t pause_ns)
{
	HOLD(&log->lock);

	log->is_idle = may_idle && spool_head(log->spool) == log->tail;
	while (log->is_idle && !log->is_closing)
		pthread_cond_wait(&log->wake, &log->lock);

	const struct timespec deadline = timespec_from_ns(clock_monotonic_ns() + pause_ns);
	while (!log->is_closing &&
	       pthread_cond_clockwait(&log->wake, &log->lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	return !log->is_closing;
}

/* A lock or a full disk may pass, and the next commit tries again. A broken chain stays broken. */
static void apply_retention(struct audit_log *log)
{
	const struct config *config = log->retention;
	struct error error;
	int r = 1;

	if (!config)
		return;

	struct prune_state pruning = {
		.rule = prune_rule_of_settings(config->max_audit_bytes, config->min_audit_days,
					       clock_wall_ns() / NS_PER_US),
	};
	for (int step = 0; r > 0 && step < PRUNE_STEPS_PER_GROUP; step++)
		r = prune_step(log->store, &pruning, &error);
	if (r == -EBADMSG) {
		log_line("the audit is not pruned: %s", error.message);
		log->retention = NULL;
	}
}

/* Returns false while a reader keeps the write-ahead log long. It never waits for that one. */
static bool shorten_write_ahead_log(struct store *store)
{
	struct error ignored;

	if (!store_has_long_log(store))
		return true;

	store_set_wait(store, 0);
	const int r = store_empty_log(store, &ignored);
	store_set_wait(store, COMMITTER_WAIT_MS);
	return r != -EBUSY;
}

static void *run_committer(void *context)
{
	struct audit_log *log = context;
	int64_t pause_ns = 0;
	bool may_idle = true;
	int reported = 0;

	store_set_wait(log->store, COMMITTER_WAIT_MS);
	while (await_group(log, may_idle, pause_ns)) {
		struct error error;
		uint64_t position;
		const int r = commit_group(log->store, log->spool, &position, &error);

		if (r >= 0) {
			log->tail = position;
			pause_ns = r > 0 ? 0 : GATHER_NS;
			reported = 0;
			apply_retention(log);
			may_idle = shorten_write_ahead_log(log->store);
		} else if (r == -EBUSY) {
			pause_ns = GATHER_NS;
		} else {
			if (r != reported)
				log_line("the audit waits in its spool: %s", error.message);
			pause_ns = RETRY_NS;
			reported = r;
		}
	}
	store_set_wait(log->store, STORE_DEFAULT_WAIT_MS);
	return NULL;
}

static void stop_committer(struct audit_log *log)
{
	pthread_mutex_lock(&log->lock);
	log->is_closing = true;
	pthread_cond_signal(&log->wake);
	pthread_mutex_unlock(&log->lock);
	pthread_join(log->committer, NULL);
}

static void log_free(struct audit_log *log)
{
	if (log->spool)
		spool_close(log->spool);
	if (log->store)
		store_close(log->store);
	free(log);
}
DEFINE_SCOPED(struct audit_log, log_free)

static int open_database(struct audit_log *log, const char *state_folder, struct error *error)
{
	auto_chain struct chain *chain = NULL;

	int r = audit_database_open(state_folder, &log->store, error);
	if (r < 0)
		return r;

	r = chain_open(log->store, &chain, error);
	if (r < 0)
		return r;

	/* Orphans keep until the database is free; that is no reason to refuse this run. */
	r = audit_recover(state_folder, error);
	return r == -EBUSY ? 0 : r;
}

int audit_log_open(const struct audit_run *run, struct audit_log **ret_log, struct error *error)
{
	scoped(log_free_scoped) struct audit_log *log = calloc(1, sizeof(*log));
	if (!log)
		return error_wrap(error, -ENOMEM, "cannot start the audit");

	log->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	log->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	log->retention = run->config;
	text_copy(log->agent, sizeof(log->agent), run->agent ?: "");

	int r = open_database(log, run->state_folder, error);
	if (r < 0)
		return r;

	r = spool_create(run->state_folder, &log->spool, error);
	if (r < 0)
		return r;

	spool_set_run(log->spool, run->number);
	r = log_run_start(log, run);
	if (r == 0)
		r = thread_start_masked(&log->committer, run_committer, log);
	if (r < 0)
		return error_wrap(error, r, "cannot start the audit");

	*ret_log = take_ptr(&log);
	return 0;
}

int audit_log_close(struct audit_log *log, struct error *error)
{
	stop_committer(log);
	spool_set_ended(log->spool, clock_wall_ns() / NS_PER_US);

	const int r = commit_rest(log->store, log->spool, error);
	if (r == 0) {
		store_set_wait(log->store, COMMITTER_WAIT_MS);
		apply_retention(log);
	}
	log_free(log);
	if (r < 0)
		return error_set(error, r, "the audit waits in its spool for the next start: %s",
				 error->message);
	return 0;
}
