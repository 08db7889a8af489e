/* Checks one view's changes against the reservations of other holders. */
#include "team/reserve/enforcer.h"

#include <inttypes.h>

#include "policy/fs_change.h"
#include "policy/links.h"
#include "policy/path_pairs.h"
#include "policy/tree_scan.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"
#include "team/reserve/pattern.h"

/* The files that others hold, by inode. */
struct held_files {
	bool are_followed;
	struct inodes inodes;
	struct path_map unlisted; /* folders that the walk has yet to enter */
	uint32_t walked_for;	  /* the generation whose reservations are all in INODES */
	uint32_t walking_for;
	uint32_t unwatched_moves;
};

struct enforcer {
	struct policy *policy;
	struct reservation_store store;
	uint64_t run;
	TAILQ_HEAD(, pending_change) pending_changes; /* oldest first */

	struct reservation_table table; /* without those that wait */
	struct path_patterns patterns;
	size_t foreign_count;
	int64_t next_expiry_ns;
	unsigned loads;
	bool is_loaded;
	int failure; /* of the last load */
	uint64_t refusing_generation;
	struct held_files files;
};

static bool enforcer_is_foreign(const struct enforcer *enforcer, size_t index)
{
	return enforcer->table.live.items[index].holder != enforcer->store.holder;
}

/* The oldest reservation that covers PREPARED, if that is another holder's; else NULL. */
static const struct reservation *enforcer_find(const struct enforcer *enforcer,
					       const struct prepared_path *prepared)
{
	const struct path_pattern *patterns = enforcer->patterns.items;

	for (size_t i = 0; i < enforcer->patterns.count; i++)
		if (path_pattern_is_possible(&patterns[i], prepared) &&
		    path_pattern_covers(&patterns[i], prepared))
			return enforcer_is_foreign(enforcer, i) ? &enforcer->table.live.items[i]
								: NULL;
	return NULL;
}

/*
 * Which inodes have a name that another holder has reserved. That only matters for a file with
 * several names, or one that has moved while open, so nothing is scanned until one is changed.
 *
 * - A reservation's folders are walked once, however the table changes around it.
 * - From then on the policy reports each name that arrives. It does not watch dependency folders,
 *   so a holder that moves or links its files there has the others walk again.
 * - Names that go, or are no longer reserved, are weeded out when met.
 */

#define SLICE_NS (4 * NS_PER_MS)

enum purpose {
	FOR_NEW_RESERVATIONS,
	FOR_ALL,
};

struct unlisted_folder {
	struct path_key key;
	enum purpose purpose;
};

static bool is_new(const struct enforcer *enforcer, size_t index, uint32_t known_generation)
{
	return generation_precedes(known_generation, enforcer->table.live.items[index].generation);
}

static bool concerns(const struct path_pattern *compiled, const struct prepared_path *prepared,
		     bool is_folder)
{
	return is_folder ? path_pattern_leads_through(compiled, prepared)
			 : path_pattern_covers(compiled, prepared);
}

static bool is_worth_noting(const struct enforcer *enforcer, const char *path, bool is_folder,
			    enum purpose purpose)
{
	struct prepared_path prepared;

	prepared_path_init(&prepared, path);
	for (size_t i = 0; i < enforcer->patterns.count; i++)
		if (enforcer_is_foreign(enforcer, i) &&
		    (purpose == FOR_ALL || is_new(enforcer, i, enforcer->files.walked_for)) &&
		    concerns(&enforcer->patterns.items[i], &prepared, is_folder))
			return true;
	return false;
}

static int note_folder(struct held_files *files, const char *path, enum purpose purpose)
{
	if (files->unlisted.count >= TREE_SCAN_MAX_RECORDS)
		return -E2BIG;

	struct unlisted_folder *folder = path_map_put(&files->unlisted, path, sizeof(*folder));
	if (!folder)
		return -ENOMEM;
	folder->purpose = MAX(folder->purpose, purpose);
	return 0;
}

static int note(struct enforcer *enforcer, const char *path, bool is_folder, enum purpose purpose)
{
	struct stat status;

	if (!is_worth_noting(enforcer, path, is_folder, purpose))
		return 0;
	if (is_folder)
		return note_folder(&enforcer->files, path, purpose);
	return file_stat_beneath(policy_root_fd(enforcer->policy), path, &status) < 0
		       ? 0
		       : inodes_note(&enforcer->files.inodes, path, &status);
}

static int list_folder(struct enforcer *enforcer, struct unlisted_folder *folder)
{
	const enum purpose purpose = folder->purpose;
	auto_listing struct listing listing = { 0 };
	char path[PATH_MAX];

	strcpy(path, folder->key.path);
	path_map_remove(&enforcer->files.unlisted, folder);
	if (policy_path_class(enforcer->policy, path, true).in_own_state)
		return 0;

	int r = listing_read(policy_root_fd(enforcer->policy), path, &listing);
	if (r == -ENOMEM || r == -EMFILE)
		return r;

	r = 0;
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const int length = path_push(path, listing.entries[i]->d_name);
		if (length < 0)
			continue;

		r = note(enforcer, path, listing.entries[i]->d_type == DT_DIR, purpose);
		path[length] = '\0';
	}
	return r;
}

static void files_forget(struct enforcer *enforcer)
{
	if (!enforcer->files.are_followed)
		return;

	policy_observe(enforcer->policy, NULL, NULL);
	inodes_release(&enforcer->files.inodes);
	path_map_clear(&enforcer->files.unlisted);
	enforcer->files = (struct held_files){ 0 };
}

static void note_new_name(const char *path, bool is_folder, void *context)
{
	struct enforcer *enforcer = context;

	inodes_note_gone(&enforcer->files.inodes, path);
	if (note(enforcer, path, is_folder, FOR_ALL) < 0)
		files_forget(enforcer);
}

/* A walk is not started over for the holders' moves, or it might never end. */
static int plan_walk(struct enforcer *enforcer)
{
	struct held_files *files = &enforcer->files;
	const uint32_t unwatched_moves = enforcer->store.page->unwatched_moves;
	const uint32_t walking_for = files->walking_for;

	files->walking_for = enforcer->table.generation;
	if (!files->are_followed ||
	    (files->unwatched_moves != unwatched_moves && !files->unlisted.count)) {
		files->are_followed = true;
		files->unwatched_moves = unwatched_moves;
		files->walked_for = files->walking_for;
		policy_observe(enforcer->policy, note_new_name, enforcer);
		return note_folder(files, "", FOR_ALL);
	}
	for (size_t i = 0; walking_for != files->walking_for && i < enforcer->patterns.count; i++)
		if (enforcer_is_foreign(enforcer, i) && is_new(enforcer, i, walking_for))
			return note_folder(files, "", FOR_NEW_RESERVATIONS);
	return 0;
}

/* -EAGAIN if there is more to do at DEADLINE_NS. */
static int scan_reserved_files(struct enforcer *enforcer, int64_t deadline_ns)
{
	struct held_files *files = &enforcer->files;
	struct unlisted_folder *folder;

	int r = policy_refresh(enforcer->policy);
	if (r == 0)
		r = plan_walk(enforcer);
	while (r == 0 && (folder = path_map_any_within(&files->unlisted, ""))) {
		r = list_folder(enforcer, folder);
		if (r == 0 && files->unlisted.count && clock_monotonic_ns() >= deadline_ns)
			return -EAGAIN;
	}
	if (r < 0) {
		files_forget(enforcer);
		return -EIO;
	}
	files->walked_for = files->walking_for;
	return 0;
}

bool enforcer_scan_some(struct enforcer *enforcer)
{
	return !enforcer_is_active(enforcer) || enforcer->failure ||
	       scan_reserved_files(enforcer, clock_monotonic_ns() + SLICE_NS) != -EAGAIN;
}

static const struct reservation *find_by_name(const struct enforcer *enforcer, const char *path,
					      const struct stat *status)
{
	struct prepared_path prepared;
	struct stat now;

	if (file_stat_beneath(policy_root_fd(enforcer->policy), path, &now) < 0 ||
	    !file_id_matches(file_id_of(status), &now))
		return NULL;
	prepared_path_init(&prepared, path);
	return enforcer_find(enforcer, &prepared);
}

/* As enforcer_find, by any name of a file. */
static int files_find(struct enforcer *enforcer, const struct stat *status,
		      const struct reservation **ret_reservation)
{
	struct held_files *files = &enforcer->files;
	char path[PATH_MAX];

	int r = scan_reserved_files(enforcer, INT64_MAX);
	if (r == 0 && files->unwatched_moves != enforcer->store.page->unwatched_moves)
		r = scan_reserved_files(enforcer, INT64_MAX);
	if (r < 0)
		return r;

	for (const struct blocked_name *name; (name = inodes_find(&files->inodes, status));) {
		if ((*ret_reservation = find_by_name(enforcer, name->key.path, status)))
			break;
		inodes_note_gone(&files->inodes, strcpy(path, name->key.path));
	}
	return 0;
}

static bool is_ours_and_unwatched(const struct enforcer *enforcer, const char *path, bool is_folder)
{
	struct prepared_path prepared;

	prepared_path_init(&prepared, path);
	for (size_t i = 0; i < enforcer->patterns.count; i++)
		if (!enforcer_is_foreign(enforcer, i) &&
		    concerns(&enforcer->patterns.items[i], &prepared, is_folder))
			return policy_path_class(enforcer->policy, path, is_folder).in_dependency;
	return false;
}

/* Whether our own rename or link concerns others, and is not reported by their policies. */
static bool files_would_be_missed(const struct enforcer *enforcer, const struct fs_change *change)
{
	const bool is_folder = S_ISDIR(change->status->st_mode);

	return is_ours_and_unwatched(enforcer, change->path2, is_folder) ||
	       (change->kind == STEP_LINK && is_ours_and_unwatched(enforcer, change->path, false));
}

/* The enforcer's copy of the table, and its slot in the reservation store */

int enforcer_open(struct policy *policy, const char *state_folder, struct enforcer **ret_enforcer,
		  struct error *error)
{
	scoped(enforcer_close_scoped) struct enforcer *enforcer = malloc(sizeof(*enforcer));
	if (!enforcer)
		return error_wrap(error, -ENOMEM, "cannot read the reservations");

	*enforcer = (struct enforcer){ .policy = policy, .store = RESERVATION_STORE_INIT };
	TAILQ_INIT(&enforcer->pending_changes);

	const int r = reservation_store_open(&enforcer->store, state_folder, error);
	if (r == 0)
		*ret_enforcer = take_ptr(&enforcer);
	return r;
}

void enforcer_close(struct enforcer *enforcer)
{
	files_forget(enforcer);
	path_patterns_release(&enforcer->patterns);
	reservation_table_release(&enforcer->table);
	reservation_store_close(&enforcer->store);
	free(enforcer);
}

static const char *name_with_run(const struct enforcer *enforcer, const char *name,
				 char ret_shown[static HOLDER_NAME_SIZE])
{
	snprintf(ret_shown, HOLDER_NAME_SIZE, "%s (run %" PRIu64 ")", name, enforcer->run);
	return ret_shown;
}

int enforcer_join(struct enforcer *enforcer, uint64_t run, struct error *error)
{
	const struct config *config = policy_config(enforcer->policy);
	char shown[HOLDER_NAME_SIZE];

	enforcer->run = run;
	if (text_equal(config->sources[SETTING_AGENT], CONFIG_SOURCE_DEFAULT))
		return reservation_store_join(&enforcer->store, NULL,
					      name_with_run(enforcer, config->agent, shown), error);
	return reservation_store_join(&enforcer->store, config->agent, config->agent, error);
}

void enforcer_show_as(struct enforcer *enforcer, const char *name)
{
	name_with_run(enforcer, name, enforcer->store.slot->agent);
}

const struct reservation_store *enforcer_reservation_store(const struct enforcer *enforcer)
{
	return &enforcer->store;
}

void enforcer_enter(struct enforcer *enforcer, struct pending_change *pending)
{
	if (pending->mark)
		return;

	pending->mark = SLOT_BUSY | enforcer->table.generation;
	if (TAILQ_EMPTY(&enforcer->pending_changes))
		enforcer->store.slot->change = pending->mark;
	TAILQ_INSERT_TAIL(&enforcer->pending_changes, pending, in_enforcer);
}

void enforcer_leave(struct enforcer *enforcer, struct pending_change *pending)
{
	if (!pending->mark)
		return;

	pending->mark = 0;
	TAILQ_REMOVE(&enforcer->pending_changes, pending, in_enforcer);

	const struct pending_change *oldest = TAILQ_FIRST(&enforcer->pending_changes);
	atomic_store_explicit(&enforcer->store.slot->change, oldest ? oldest->mark : SLOT_IDLE,
			      memory_order_release);
}

void enforcer_show_pages(struct enforcer *enforcer, uint32_t written_back_for)
{
	enforcer->store.slot->pages = SLOT_BUSY | written_back_for;
}

void enforcer_show_no_pages(struct enforcer *enforcer)
{
	enforcer->store.slot->pages = SLOT_IDLE;
}

bool enforcer_awaits_pages(const struct enforcer *enforcer)
{
	const uint64_t pages = enforcer->store.slot->pages;

	return pages != SLOT_IDLE && generation_precedes(pages, enforcer->refusing_generation);
}

void enforcer_backdate(struct enforcer *enforcer, struct pending_change *pending)
{
	struct guard_slot *slot = enforcer->store.slot;

	if (generation_precedes(slot->pages, slot->change))
		slot->change = slot->pages;
	pending->mark = slot->change;
	TAILQ_REMOVE(&enforcer->pending_changes, pending, in_enforcer);
	TAILQ_INSERT_HEAD(&enforcer->pending_changes, pending, in_enforcer);
}

static void keep_held(struct enforcer *enforcer)
{
	struct reservations *live = &enforcer->table.live;
	const size_t count = live->count;

	live->count = enforcer->foreign_count = 0;
	enforcer->next_expiry_ns = INT64_MAX;
	for (size_t i = 0; i < count; i++) {
		const struct reservation *item = &live->items[i];

		if (item->ticket)
			continue;
		enforcer->foreign_count += item->holder != enforcer->store.holder;
		enforcer->next_expiry_ns = MIN(enforcer->next_expiry_ns, item->expires_ns);
		live->items[live->count++] = *item;
	}
}

static void load(struct enforcer *enforcer)
{
	enforcer->loads++;
	enforcer->failure = reservation_store_read(&enforcer->store, &enforcer->table);
	keep_held(enforcer);
	path_patterns_release(&enforcer->patterns);
	if (!enforcer->failure)
		enforcer->failure =
			path_patterns_compile(&enforcer->patterns, &enforcer->table.live);
	enforcer->is_loaded = enforcer->failure == 0;
	if (enforcer->failure || !enforcer->foreign_count)
		files_forget(enforcer);
}

bool enforcer_is_active(struct enforcer *enforcer)
{
	if (!enforcer->is_loaded ||
	    enforcer->table.generation != enforcer->store.page->generation ||
	    (enforcer->foreign_count && clock_wall_ns() >= enforcer->next_expiry_ns))
		load(enforcer);
	return enforcer->foreign_count || enforcer->failure;
}

uint32_t enforcer_generation(const struct enforcer *enforcer)
{
	return enforcer->table.generation;
}

unsigned enforcer_epoch(const struct enforcer *enforcer)
{
	return enforcer->loads + enforcer->store.page->moves + policy_moves(enforcer->policy);
}

void enforcer_note_move(struct enforcer *enforcer, const struct fs_change *change)
{
	if (enforcer->table.live.count == enforcer->foreign_count)
		return;

	if (!change || files_would_be_missed(enforcer, change))
		enforcer->store.page->unwatched_moves++;
	enforcer->store.page->moves++;
}

/* Which reservation, if any, stands in the way of a change. */

/* A search ends with this as soon as it has found a reservation. */
#define FOUND (-EKEYREJECTED)

struct conflict_search {
	struct enforcer *enforcer;
	struct refusal *refusal;
	const struct reservation *found;
	int code; /* to refuse with, if not the rule's */
};

/* With IS_WAY, also if the name is a folder or link on the way to what is reserved. */
static int search_name(struct conflict_search *search, const char *path, bool is_way)
{
	struct prepared_path prepared;

	prepared_path_init(&prepared, path);
	search->found = enforcer_find(search->enforcer, &prepared);
	for (size_t i = 0; !search->found && is_way && i < search->enforcer->patterns.count; i++)
		if (enforcer_is_foreign(search->enforcer, i) &&
		    path_pattern_rests_on(&search->enforcer->patterns.items[i], &prepared))
			search->found = &search->enforcer->table.live.items[i];
	return search->found ? FOUND : 0;
}

/* A draft stands for its target, which is checked when it is announced and when it is replaced. */
static int search_entry(struct conflict_search *search, const char *path, mode_t type, bool is_way)
{
	if (!S_ISDIR(type) && draft_is_on(path, policy_device(search->enforcer->policy)))
		return 0;
	return search_name(search, path, is_way);
}

static int search_file(struct conflict_search *search, const struct stat *status)
{
	const int r = files_find(search->enforcer, status, &search->found);
	if (r < 0)
		return r;
	return search->found ? FOUND : 0;
}

static int search_content_change(struct conflict_search *search, const struct fs_change *change)
{
	const struct stat *status = change->status;

	const int r = search_entry(search, change->path, status->st_mode, false);
	return r == 0 && !S_ISDIR(status->st_mode) && status->st_nlink > 1
		       ? search_file(search, status)
		       : r;
}

static int search_pair(const struct pair *pair, void *search)
{
	const int r = search_name(search, pair->present.path, false);
	if (r < 0)
		return r;
	return search_name(search, pair->second.path, pair->type == DT_LNK);
}

static bool is_led_through(const struct enforcer *enforcer, const char *folder)
{
	struct prepared_path prepared;

	prepared_path_init(&prepared, folder);
	for (size_t i = 0; i < enforcer->patterns.count; i++)
		if (enforcer_is_foreign(enforcer, i) &&
		    path_pattern_leads_through(&enforcer->patterns.items[i], &prepared))
			return true;
	return false;
}

static int search_move(struct conflict_search *search, const struct fs_change *change)
{
	const struct policy *policy = search->enforcer->policy;
	const mode_t type = change->status->st_mode;

	int r = search_entry(search, change->path, type, !S_ISREG(type));
	if (r == 0)
		r = search_entry(search, change->path2, type, !S_ISDIR(type));
	if (r < 0 || !S_ISDIR(type) ||
	    !(is_led_through(search->enforcer, change->path) ||
	      is_led_through(search->enforcer, change->path2)))
		return r;

	const struct pair top = { policy_subject(policy, change->path, true, NULL),
				  policy_subject(policy, change->path2, true, NULL), DT_DIR };
	return path_pairs_check_contents(policy, &top, search_pair, search, search->refusal);
}

static int search_link(struct conflict_search *search, const struct fs_change *change)
{
	const int r = search_name(search, change->path2, S_ISLNK(change->status->st_mode));
	if (r < 0)
		return r;

	/* A copy would be allowed, and on this error installers make one. */
	search->code = -EXDEV;
	return search_content_change(search, change);
}

static int search_change(struct conflict_search *search, const void *subject)
{
	const struct fs_change *change = subject;

	switch (change->kind) {
	case STEP_CREATE:
		return search_entry(search, change->path, change->mode, S_ISLNK(change->mode));
	case STEP_CHANGE:
		return search_content_change(search, change);
	case STEP_REMOVE:
		return search_entry(search, change->path, change->status->st_mode,
				    S_ISLNK(change->status->st_mode));
	case STEP_LINK:
		return search_link(search, change);
	default:
		return search_move(search, change);
	}
}

static int refuse_found(const struct conflict_search *search)
{
	const struct reservation *found = search->found;
	const bool tells_why =
		*found->reason && !reservation_names_hidden_path(search->enforcer->policy, found);
	char holder[sizeof(search->refusal->other)];

	snprintf(holder, sizeof(holder), "%s until %s%s%s", found->agent,
		 clock_format(timespec_from_ns(found->expires_ns)).text, tells_why ? ": " : "",
		 tells_why ? found->reason : "");

	search->enforcer->refusing_generation = found->generation;
	const int r = refuse_by(search->refusal, rule_of(RULE_RESERVED), RELATION_HOLDER, holder);
	return search->code ?: r;
}

/* Runs a search. A holder's death is not announced, so it is tested for before each refusal. */
static int check(struct enforcer *enforcer,
		 int (*run)(struct conflict_search *search, const void *subject),
		 const void *subject, struct refusal *refusal)
{
	for (; enforcer_is_active(enforcer); enforcer->is_loaded = false) {
		struct conflict_search search = { .enforcer = enforcer, .refusal = refusal };

		const int r = enforcer->failure ? -EIO : run(&search, subject);
		if (r != FOUND)
			return r;
		if (reservation_store_is_alive(&enforcer->store, search.found->liveness_byte))
			return refuse_found(&search);
	}
	return 0;
}

int enforcer_check(struct enforcer *enforcer, const struct fs_change *change,
		   struct refusal *refusal)
{
	return check(enforcer, search_change, change, refusal);
}

static int search_status(struct conflict_search *search, const void *status)
{
	return search_file(search, status);
}

int enforcer_check_file(struct enforcer *enforcer, const struct stat *status,
			struct refusal *refusal)
{
	return check(enforcer, search_status, status, refusal);
}

int enforcer_check_path(struct enforcer *enforcer, const char *path, struct refusal *refusal)
{
	struct destination destination = { 0 };
	struct fs_change change = { .kind = STEP_CREATE, .path = path, .mode = S_IFREG };
	struct stat status;

	if (!enforcer_is_active(enforcer))
		return 0;
	if (links_resolve(enforcer->policy, "link", path_or_dot(path), &destination) == 0)
		change.path = destination.inside ?: path;
	if (fs_change_stat(enforcer->policy, change.path, &status))
		change = (struct fs_change){ .kind = STEP_CHANGE,
					     .path = change.path,
					     .status = &status };
	return enforcer_check(enforcer, &change, refusal);
}

bool enforcer_explain(struct enforcer *enforcer, const char *path, cJSON *explanation)
{
	cJSON *answer = cJSON_GetObjectItemCaseSensitive(explanation, "write");
	struct refusal refusal = { 0 };
	struct denial denial;

	if (!answer || json_member(answer, "denial") ||
	    enforcer_check_path(enforcer, path, &refusal) == 0 || !refusal.rule)
		return answer != NULL;

	refusal_describe(&refusal, policy_config(enforcer->policy), &denial);
	cJSON_DeleteItemFromObjectCaseSensitive(answer, "allowed");
	return cJSON_AddFalseToObject(answer, "allowed") &&
	       denial_to_json(answer, "denial", &denial);
}
