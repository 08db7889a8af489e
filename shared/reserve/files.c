/*
 * Which inodes have a name that another holder has reserved. That only matters for a file with
 * several names, or one that has moved while open, so nothing is gathered until one is changed.
 * From then on the policy reports each name that arrives. Names that go are weeded out when met.
 */
#include "shared/base/file.h"
#include "shared/base/folder.h"
#include "shared/base/path.h"
#include "shared/reserve/internal.h"

static int note_file(struct fence *fence, const char *path)
{
	struct stat status;

	return file_stat_beneath(policy_root_fd(fence->policy), path, &status) < 0
		       ? 0
		       : inodes_note(&fence->files, path, &status);
}

static bool is_worth_noting(const struct fence *fence, const char *path, bool is_folder)
{
	struct trail trail;

	trail_prepare(&trail, path);
	return fence_meets(fence, is_folder ? claim_leads_through : claim_covers, &trail);
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int gather(struct fence *fence, char path[static PATH_MAX], bool is_folder)
{
	auto_listing struct listing listing = { 0 };

	if (!is_worth_noting(fence, path, is_folder))
		return 0;
	if (!is_folder)
		return note_file(fence, path);
	if (policy_standing(fence->policy, path, true).in_own_state)
		return 0;

	int r = listing_read(policy_root_fd(fence->policy), path, &listing);
	if (r == -ENOMEM || r == -EMFILE)
		return r;

	r = 0;
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const int length = path_push(path, listing.entries[i]->d_name);
		if (length < 0)
			continue;

		r = gather(fence, path, listing.entries[i]->d_type == DT_DIR);
		path[length] = '\0';
	}
	return r;
}

static void take_arrival(const char *path, bool is_folder, void *context)
{
	struct fence *fence = context;
	char start[PATH_MAX];

	inodes_note_gone(&fence->files, path);
	fence->files_failure =
		fence->files_failure ?: gather(fence, strcpy(start, path), is_folder);
}

void files_forget(struct fence *fence)
{
	if (!fence->has_files)
		return;

	policy_observe(fence->policy, NULL, NULL);
	inodes_release(&fence->files);
	fence->has_files = false;
	fence->files_failure = 0;
}

static const struct reservation *holding(const struct fence *fence, const char *path,
					 const struct stat *status)
{
	struct trail trail;
	struct stat now;

	if (file_stat_beneath(policy_root_fd(fence->policy), path, &now) < 0 ||
	    !file_id_matches(file_id_of(status), &now))
		return NULL;
	trail_prepare(&trail, path);
	return fence_find(fence, &trail);
}

int files_find(struct fence *fence, const struct stat *status,
	       const struct reservation **ret_reservation)
{
	char path[PATH_MAX];

	if (policy_refresh(fence->policy) < 0)
		return -EIO;
	if (!fence->has_files) {
		fence->has_files = true;
		policy_observe(fence->policy, take_arrival, fence);
		take_arrival("", true, fence);
	}
	if (fence->files_failure) {
		files_forget(fence);
		return -EIO;
	}

	for (const struct blocked_name *name; (name = inodes_find(&fence->files, status));) {
		if ((*ret_reservation = holding(fence, name->key.path, status)))
			break;
		inodes_note_gone(&fence->files, strcpy(path, name->key.path));
	}
	return 0;
}
