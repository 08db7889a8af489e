#include "fuse/core/last_folder.h"

#include "shared/text/text.h"

bool last_folder_is(const struct last_folder *last, const struct policy *policy, struct file_id id,
		    const char *path)
{
	return last->fd >= 0 && last->epoch == policy_folders_epoch(policy) &&
	       file_id_compare(last->id, id) == 0 && text_equal(last->path, path);
}

bool last_folder_replace(struct last_folder *last, const struct policy *policy, struct file_id id,
			 const char *path, int fd)
{
	if (last->borrowers || !policy_follows_folder(policy, path))
		return false;

	last_folder_drop(last);
	last->fd = fd;
	last->epoch = policy_folders_epoch(policy);
	last->id = id;
	text_copy(last->path, sizeof(last->path), path);
	return true;
}

void last_folder_drop(struct last_folder *last)
{
	if (last->fd >= 0 && !last->borrowers)
		close(take_fd(&last->fd));
}
