/* Stores segments and the files in them in index.db, and finds the files that may match. */
#include "search/index.h"

#include "shared/base/array.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define MAX_THIN_SEGMENTS 8
#define THIN "files < ?1 AND bytes < ?2"

extern const struct embedded_file index_migrations[];

static const struct store_format format = {
	.application_id = 0x77696478, /* "widx" */
	.migrations = index_migrations,
};

struct segment_addition {
	const struct segment *segment;
	const struct index_file *files;
	size_t count;
	int64_t id;
};

struct compaction {
	int root_fd;
	bool at_once;
};

int index_open(const char *state_folder, struct store **ret_store, struct error *error)
{
	char path[PATH_MAX];

	const int r = path_join(path, state_folder, "index.db");
	if (r < 0)
		return r;
	return store_open(path, &format, ret_store, error);
}

void index_discard(const char *state_folder)
{
	static const char *const names[] = { "index.db-wal", "index.db-shm", "index.db" };
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (path_join(path, state_folder, names[i]) == 0)
			unlink(path);
}

static struct store_value path_value(const char *path)
{
	return store_blob(path, (uint32_t)strlen(path));
}

static int64_t seal_of(const struct index_file *file, index_place place)
{
	const int64_t facts[] = { place, (int64_t)file->inode, file->stamp.size,
				  file->stamp.modified_ns, file->stamp.changed_ns };

	return (int64_t)segment_checksum(facts, sizeof(facts),
					 segment_checksum(file->path, strlen(file->path), 0));
}

static int start_lookup(struct index_lookup *lookup, struct error *error)
{
	/* While one statement stands at a row, the others need not each take a lock. */
	const int r = store_query(lookup->store, "SELECT added FROM upkeep", STORE_NO_VALUES,
				  &lookup->snapshot, error);

	return r < 0 ? r
		     : store_prepare(lookup->store, "SELECT place, seal FROM files WHERE path = ?",
				     &lookup->row, error);
}

int index_look_up(struct index_lookup *lookup, struct index_file *file, struct error *error)
{
	int r = lookup->row ? 0 : start_lookup(lookup, error);
	if (r == 0)
		r = store_start(lookup->row, STORE_VALUES(path_value(file->path)), error);
	if (r <= 0)
		return r;

	const index_place place = sqlite3_column_int64(lookup->row, 0);
	if (sqlite3_column_int64(lookup->row, 1) == seal_of(file, place))
		file->place = place;
	return 0;
}

void index_lookup_end(struct index_lookup *lookup)
{
	sqlite3_finalize(take_ptr(&lookup->row));
	sqlite3_finalize(take_ptr(&lookup->snapshot));
}

static int insert_chunks(struct store *store, const struct segment_addition *addition,
			 struct error *error)
{
	auto_statement sqlite3_stmt *insert = NULL;
	int r = store_prepare(store, "REPLACE INTO chunks VALUES (?, ?)", &insert, error);

	for (size_t i = 0; r == 0 && i < addition->segment->chunk_count; i++) {
		const struct chunk *chunk = &addition->segment->chunks[i];

		r = store_start(
			insert,
			STORE_VALUES(store_integer(addition->id * KEY_COUNT + chunk->last_key),
				     store_blob(chunk->bytes, chunk->size)),
			error);
	}
	return r;
}

static int insert_files(struct store *store, const struct segment_addition *addition,
			struct error *error)
{
	auto_statement sqlite3_stmt *insert = NULL;
	int r = store_prepare(store,
			      "INSERT INTO files VALUES (?1, ?2, ?3, ?4) "
			      "ON CONFLICT DO UPDATE SET place = ?2, seal = ?3, size = ?4",
			      &insert, error);

	for (size_t i = 0; r == 0 && i < addition->count; i++) {
		const struct index_file *file = &addition->files[i];
		const index_place place = addition->id * SEGMENT_SLOTS + file->place;

		if (file->place >= 0)
			r = store_start(insert,
					STORE_VALUES(path_value(file->path), store_integer(place),
						     store_integer(seal_of(file, place)),
						     store_integer(file->stamp.size)),
					error);
	}
	return r;
}

static int add(struct store *store, void *context, struct error *error)
{
	struct segment_addition *addition = context;
	int64_t files = 0;
	int64_t bytes = 0;

	for (size_t i = 0; i < addition->count; i++)
		if (addition->files[i].place >= 0) {
			files++;
			bytes += addition->files[i].stamp.size;
		}

	int r = store_query_integer(store, "INSERT INTO segments VALUES (NULL, ?, ?) RETURNING id",
				    STORE_VALUES(store_integer(files), store_integer(bytes)),
				    &addition->id, error);
	if (r < 0)
		return r;

	r = insert_chunks(store, addition, error);
	if (r < 0)
		return r;

	r = insert_files(store, addition, error);
	if (r < 0)
		return r;

	return store_run(store, "UPDATE upkeep SET added = added + ?",
			 STORE_VALUES(store_integer(files)), error);
}

int index_add(struct store *store, const struct segment *segment, struct index_file *files,
	      size_t count, struct error *error)
{
	struct segment_addition addition = { segment, files, count, 0 };
	const int r = store_transact(store, add, &addition, error);

	for (size_t i = 0; i < count; i++)
		files[i].place = r < 0 || files[i].place < 0
					 ? 0
					 : addition.id * SEGMENT_SLOTS + files[i].place;
	return r;
}

static void is_gone(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	const struct compaction *compaction = sqlite3_user_data(context);
	const char *path = (const char *)sqlite3_value_text(arguments[0]);
	struct stat status;

	sqlite3_result_int(context,
			   !path || file_stat_beneath(compaction->root_fd, path, &status) < 0 ||
				   !S_ISREG(status.st_mode));
}

static int forget_gone(struct store *store, struct compaction *compaction, struct error *error)
{
	int64_t is_due;

	int r = store_query_integer(
		store, "SELECT added > ? + (SELECT total(files) FROM segments) / 2 FROM upkeep",
		STORE_VALUES(store_integer(SEGMENT_SLOTS)), &is_due, error);
	if (r < 0 || !(is_due || compaction->at_once))
		return r;

	r = store_define_function(store, "is_gone", 1, is_gone, compaction, error);
	if (r < 0)
		return r;

	r = store_run(store, "DELETE FROM files WHERE is_gone(path)", STORE_NO_VALUES, error);
	if (r < 0)
		return r;

	return store_run(store, "UPDATE upkeep SET added = 0", STORE_NO_VALUES, error);
}

static int compact(struct store *store, void *context, struct error *error)
{
	const struct store_values half_full = STORE_VALUES(store_integer(SEGMENT_SLOTS / 2),
							   store_integer(SEGMENT_TEXT_BYTES / 2));
	int64_t thin = 0;

	int r = forget_gone(store, context, error);
	if (r < 0)
		return r;

	r = store_query_integer(store, "SELECT count(*) FROM segments WHERE " THIN, half_full,
				&thin, error);
	if (r < 0 || thin <= MAX_THIN_SEGMENTS)
		return r;
	r = store_run(store, "DELETE FROM segments WHERE " THIN, half_full, error);
	return r < 0 ? r : (int)thin;
}

int index_compact(struct store *store, int root_fd, bool at_once, struct error *error)
{
	return store_transact(store, compact, &(struct compaction){ root_fd, at_once }, error);
}

static int clear(struct store *store, UNUSED void *context, struct error *error)
{
	const int r = store_run(store, "DELETE FROM segments", STORE_NO_VALUES, error);
	if (r < 0)
		return r;
	return store_run(store, "DELETE FROM files", STORE_NO_VALUES, error);
}

int index_clear(struct store *store, struct error *error)
{
	return store_transact(store, clear, NULL, error);
}

int index_share(struct store *store, int64_t text_bytes, int64_t *ret_bytes, struct error *error)
{
	return store_query_integer(
		store,
		"SELECT (page_count - freelist_count) * page_size * "
		"min(1, ? / (SELECT total(bytes) FROM segments)) "
		"FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
		STORE_VALUES(store_integer(text_bytes)), ret_bytes, error);
}

struct evaluation {
	struct store *store;
	sqlite3_stmt *chunk;
	int64_t segment;
	struct error *error;
};

/* This and require_clause narrow SLOTS down, and return whether any is left. */
static int require_key(const struct evaluation *evaluation, uint16_t key, struct slots *slots)
{
	const int64_t base = evaluation->segment * KEY_COUNT;
	struct slots having;
	uint32_t any = 0;

	const int r = store_start(
		evaluation->chunk,
		STORE_VALUES(store_integer(base + key), store_integer(base + KEY_COUNT)),
		evaluation->error);
	if (r < 0)
		return r;

	struct chunk chunk = { 0 };
	if (r > 0) {
		chunk.last_key = (uint16_t)sqlite3_column_int64(evaluation->chunk, 0);
		chunk.bytes = sqlite3_column_blob(evaluation->chunk, 1);
		chunk.size = (uint32_t)sqlite3_column_bytes(evaluation->chunk, 1);
	}
	if (chunk_find(&chunk, key, &having) < 0)
		return store_fail_damaged(evaluation->store, "a chunk is missing or altered",
					  evaluation->error);

	for (size_t i = 0; i < SEGMENT_WORDS; i++)
		any |= slots->words[i] &= having.words[i];
	return any != 0;
}

static int require_clause(const struct evaluation *evaluation, const char *clause,
			  struct slots *slots)
{
	struct slots either = { 0 };
	bool any = false;

	for (const char *end = clause; *end; clause = end + 1) {
		struct slots left = *slots;
		uint16_t keys[LITERAL_MAX_KEYS];
		int r = 1;

		end = strchrnul(clause, '\n');
		const size_t count = trigrams_keys(clause, (size_t)(end - clause), keys);
		for (size_t i = 0; r > 0 && i < count; i++)
			r = require_key(evaluation, keys[i], &left);
		if (r < 0)
			return r;

		any = any || r > 0;
		for (size_t i = 0; i < SEGMENT_WORDS; i++)
			either.words[i] |= left.words[i];
	}
	*slots = either;
	return any;
}

static int evaluate(const struct evaluation *evaluation, const struct required_literals *literals,
		    struct slots *ret_slots)
{
	char folded[FOLDED_SIZE(LITERALS_CLAUSE_SIZE)];
	int r = 1;

	memset(ret_slots, 0xff, sizeof(*ret_slots));
	for (unsigned i = 0; r > 0 && i < literals->count; i++) {
		trigrams_fold(literals->clauses[i], folded);
		r = require_clause(evaluation, folded, ret_slots);
	}
	return r > 0 ? require_key(evaluation, KEY_OF_TEXT, ret_slots) : r;
}

static int add_segment(struct index_selection *selection, const struct evaluation *evaluation,
		       const struct required_literals *literals)
{
	if (evaluation->segment < 1 || evaluation->segment >= INT64_MAX / KEY_COUNT)
		return store_fail_damaged(evaluation->store, "a segment has no valid id",
					  evaluation->error);

	if (!ARRAY_MAKE_ROOM(selection->segments, selection->count))
		return -ENOMEM;

	struct selected *selected = &selection->segments[selection->count++];

	selected->segment = evaluation->segment;
	return evaluate(evaluation, literals, &selected->slots);
}

int selection_make(struct store *store, const struct required_literals *literals,
		   struct index_selection *ret_selection, struct error *error)
{
	auto_statement sqlite3_stmt *segments = NULL;
	auto_statement sqlite3_stmt *chunk = NULL;

	/* The open list of segments holds a snapshot, so none can be dropped while it is read. */
	selection_release(ret_selection);
	int r = store_prepare(store,
			      "SELECT id, bytes FROM chunks WHERE id >= ? AND id < ? ORDER BY id",
			      &chunk, error);
	if (r == 0)
		r = store_query(store, "SELECT id FROM segments ORDER BY id", STORE_NO_VALUES,
				&segments, error);
	while (r > 0) {
		const struct evaluation evaluation = { store, chunk,
						       sqlite3_column_int64(segments, 0), error };

		r = add_segment(ret_selection, &evaluation, literals);
		if (r >= 0)
			r = store_step(segments, error);
	}
	if (r < 0)
		selection_release(ret_selection);
	return r;
}

enum index_match selection_match(const struct index_selection *selection, index_place place)
{
	const int64_t segment = place / SEGMENT_SLOTS;

	for (size_t low = 0, high = selection->count; low < high;) {
		const size_t middle = (low + high) / 2;
		const struct selected *selected = &selection->segments[middle];

		if (selected->segment == segment)
			return slots_have(&selected->slots, (unsigned)(place % SEGMENT_SLOTS))
				       ? INDEX_MATCH_POSSIBLE
				       : INDEX_MATCH_NONE;
		if (selected->segment < segment)
			low = middle + 1;
		else
			high = middle;
	}
	return INDEX_MATCH_UNKNOWN;
}

void selection_release(struct index_selection *selection)
{
	free(selection->segments);
	*selection = (struct index_selection){ 0 };
}
