#include "audit/commit.h"

#include "audit/chain.h"
#include "shared/base/clock.h"

/* Bounds the time for which other runs wait for the write lock. */
#define GROUP_MAX_RECORDS 16384

struct group {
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
static int enter_run(struct store *store, struct group *group, struct error *error)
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

static int load_progress(struct store *store, struct group *group, struct error *error)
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

static int save_progress(struct store *store, const struct group *group, struct error *error)
{
	return store_run(store, "UPDATE progress SET position = ?, finished = ? WHERE run = ?",
			 STORE_VALUES(store_integer((int64_t)group->position),
				      store_integer(group->is_finished), store_integer(group->run)),
			 error);
}

/* The spool knows a call by its number in the run, and the database by its record's id. */
static int resolve_call(struct group *group, struct store_value *call, struct error *error)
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

static int add(struct group *group, struct record *record, struct error *error)
{
	record->columns[RECORD_RUN] = store_integer(group->run);
	record_escape(record, group->escaped);
	return resolve_call(group, &record->columns[RECORD_CALL], error)
		       ?: chain_append(group->chain, record, error);
}

static bool read_record(struct group *group, uint64_t *position, struct record *ret_record)
{
	uint64_t next = *position;
	const ssize_t length = spool_read(group->spool, &next, group->raw);

	if (length < 0 || record_decode(group->raw, (size_t)length, ret_record) < 0)
		return false;
	*position = next;
	return true;
}

/* Goes on to the next sound record, and leaves an event that says how much lay before it. */
static int skip_damage(struct group *group, struct error *error)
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
	return add(group, &record, error);
}

static int add_run_end(struct group *group, struct error *error)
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
	return add(group, &record, error);
}

/* Returns 1 if there may be more. */
static int add_next(struct group *group, struct error *error)
{
	const bool is_expected = group->position < group->head;
	struct record record;

	/* An orphan is read past its head, which a power failure can leave behind the entries. */
	if ((is_expected || group->is_closed) && read_record(group, &group->position, &record))
		return add(group, &record, error) ?: 1;
	if (is_expected)
		return skip_damage(group, error) ?: 1;
	return group->is_closed ? add_run_end(group, error) : 0;
}

static int fill_group(struct store *store, void *context, struct error *error)
{
	struct group *group = context;
	auto_chain struct chain *chain = NULL;
	auto_statement sqlite3_stmt *find_call = NULL;

	int r = load_progress(store, group, error);
	if (r < 0 || group->is_finished)
		return r;

	r = chain_open(store, &chain, error)
		    ?: store_prepare(store,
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
	return chain_save(chain, error) ?: save_progress(store, group, error) ?: more;
}

static int commit(struct store *store, struct spool *spool, bool is_closed, uint64_t *ret_position,
		  struct error *error)
{
	auto_free struct group *group = calloc(1, sizeof(*group));
	if (!group)
		return error_wrap(error, -ENOMEM, "cannot write the audit");

	group->spool = spool;
	group->is_closed = is_closed;

	const int r = store_transact(store, fill_group, group, error);
	if (r >= 0)
		*ret_position = group->position;
	return r;
}

int commit_group(struct store *store, struct spool *spool, uint64_t *ret_position,
		 struct error *error)
{
	return commit(store, spool, false, ret_position, error);
}

int commit_rest(struct store *store, struct spool *spool, struct error *error)
{
	uint64_t position;
	int r;

	do
		r = commit(store, spool, true, &position, error);
	while (r > 0);
	return r ?: spool_retire(spool, error);
}
