/* What the indexer asks of the guard. It records nothing, and raises no question. */
#include "fuse/core/handles.h"
#include "fuse/index/internal.h"
#include "shared/fs/file.h"

static bool is_readable(struct policy *policy, const struct subject *subject)
{
	struct refusal refusal;

	if (subject->path_class.in_own_state)
		return false;

	const struct verdict verdict = policy_judge(policy, subject);
	return policy_permit(policy, &verdict, INTENT_READ, &refusal) == 0;
}

bool indexer_may_open(const char *path, const struct stat *status, void *indexer)
{
	struct guard *guard = ((struct indexer *)indexer)->guard;
	HOLD(&guard->lock);
	const struct subject subject = policy_subject(guard->policy, path, !status, status);

	return is_readable(guard->policy, &subject);
}

bool indexer_may_read(struct indexer *indexer, const char *path, struct inventory_entry *file)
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

void indexer_note_mapped(struct indexer *indexer)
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
