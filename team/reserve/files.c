/*
 * Which inodes have a name that another holder has reserved. That only matters for a file with
 * several names, or one that has moved while open, so nothing is gathered until one is changed.
 *
 * - A reservation's folders are walked once, however the table changes around it.
 * - From then on the policy reports each name that arrives. It does not watch dependency folders,
 *   so a holder that moves or links its files there has the others walk again.
 * - Names that go, or are no longer reserved, are weeded out when met.
 */
#include "policy/tree_scan.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "team/reserve/internal.h"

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

static bool concerns(const struct claim *claim, const struct trail *trail, bool is_folder)
{
	return is_folder ? claim_leads_through(claim, trail) : claim_covers(claim, trail);
}

static bool is_worth_noting(const struct enforcer *enforcer, const char *path, bool is_folder,
			    enum purpose purpose)
{
	struct trail trail;

	trail_prepare(&trail, path);
	for (size_t i = 0; i < enforcer->claims.count; i++)
		if (enforcer_is_foreign(enforcer, i) &&
		    (purpose == FOR_ALL || is_new(enforcer, i, enforcer->files.walked_for)) &&
		    concerns(&enforcer->claims.items[i], &trail, is_folder))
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

static void take_arrival(const char *path, bool is_folder, void *context)
{
	struct enforcer *enforcer = context;

	inodes_note_gone(&enforcer->files.inodes, path);
	if (note(enforcer, path, is_folder, FOR_ALL) < 0)
		files_forget(enforcer);
}

void files_forget(struct enforcer *enforcer)
{
	if (!enforcer->files.are_followed)
		return;

	policy_observe(enforcer->policy, NULL, NULL);
	inodes_release(&enforcer->files.inodes);
	path_map_clear(&enforcer->files.unlisted);
	enforcer->files = (struct held_files){ 0 };
}

/* A walk is not started over for the holders' moves, or it might never end. */
static int plan_walk(struct enforcer *enforcer)
{
	struct held_files *files = &enforcer->files;
	const uint32_t unwatched_moves = enforcer->reservation_store.page->unwatched_moves;
	const uint32_t walking_for = files->walking_for;

	files->walking_for = enforcer->table.generation;
	if (!files->are_followed ||
	    (files->unwatched_moves != unwatched_moves && !files->unlisted.count)) {
		files->are_followed = true;
		files->unwatched_moves = unwatched_moves;
		files->walked_for = files->walking_for;
		policy_observe(enforcer->policy, take_arrival, enforcer);
		return note_folder(files, "", FOR_ALL);
	}
	for (size_t i = 0; walking_for != files->walking_for && i < enforcer->claims.count; i++)
		if (enforcer_is_foreign(enforcer, i) && is_new(enforcer, i, walking_for))
			return note_folder(files, "", FOR_NEW_RESERVATIONS);
	return 0;
}

/* -EAGAIN if there is more to do at DEADLINE_NS. */
static int gather(struct enforcer *enforcer, int64_t deadline_ns)
{
	struct held_files *files = &enforcer->files;
	struct unlisted_folder *folder;

	int r = policy_refresh(enforcer->policy) ?: plan_walk(enforcer);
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
	       gather(enforcer, clock_monotonic_ns() + SLICE_NS) != -EAGAIN;
}

static const struct reservation *holding(const struct enforcer *enforcer, const char *path,
					 const struct stat *status)
{
	struct trail trail;
	struct stat now;

	if (file_stat_beneath(policy_root_fd(enforcer->policy), path, &now) < 0 ||
	    !file_id_matches(file_id_of(status), &now))
		return NULL;
	trail_prepare(&trail, path);
	return enforcer_find(enforcer, &trail);
}

int files_find(struct enforcer *enforcer, const struct stat *status,
	       const struct reservation **ret_reservation)
{
	struct held_files *files = &enforcer->files;
	char path[PATH_MAX];

	int r = gather(enforcer, INT64_MAX);
	if (r == 0 && files->unwatched_moves != enforcer->reservation_store.page->unwatched_moves)
		r = gather(enforcer, INT64_MAX);
	if (r < 0)
		return r;

	for (const struct blocked_name *name; (name = inodes_find(&files->inodes, status));) {
		if ((*ret_reservation = holding(enforcer, name->key.path, status)))
			break;
		inodes_note_gone(&files->inodes, strcpy(path, name->key.path));
	}
	return 0;
}

static bool is_ours_and_unwatched(const struct enforcer *enforcer, const char *path, bool is_folder)
{
	struct trail trail;

	trail_prepare(&trail, path);
	for (size_t i = 0; i < enforcer->claims.count; i++)
		if (!enforcer_is_foreign(enforcer, i) &&
		    concerns(&enforcer->claims.items[i], &trail, is_folder))
			return policy_path_class(enforcer->policy, path, is_folder).in_dependency;
	return false;
}

bool files_would_be_missed(const struct enforcer *enforcer, const struct fs_change *fs_change)
{
	const bool is_folder = S_ISDIR(fs_change->status->st_mode);

	return is_ours_and_unwatched(enforcer, fs_change->path2, is_folder) ||
	       (fs_change->kind == STEP_LINK &&
		is_ours_and_unwatched(enforcer, fs_change->path, false));
}
