#include "jail/person/git.h"

#include <fcntl.h>

#include "shared/base/folder.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/policy/git/files.h"

#define IGNORE_LIST "git/ignore"
#define USUAL_IGNORE_LIST ".config/" IGNORE_LIST

void git_offer_ignore_list(struct layout *layout, const struct home *home)
{
	const char *moved = getenv("XDG_CONFIG_HOME");
	char path[PATH_MAX];
	char place[PATH_MAX];

	const int r = moved && *moved ? path_join(path, moved, IGNORE_LIST)
				      : path_join(path, home->real, USUAL_IGNORE_LIST);
	if (r == 0 && path_join(place, home->place, USUAL_IGNORE_LIST) == 0)
		layout_offer_at(layout, MOUNT_READ, path, place);
}

/* An agent can write the record, so only a worktree that points back is believed. */
static void offer_mark(struct layout *layout, const char *common, const char *record)
{
	auto_content struct content pointer = { 0 };
	char path[PATH_MAX];
	char worktree[PATH_MAX];

	if (path_join(path, record, "gitdir") < 0 || git_file_read(AT_FDCWD, path, &pointer) < 0)
		return;

	git_trim_line_ends(pointer.bytes);
	if (path_from(path, record, pointer.bytes) < 0)
		return;

	path_pop(path);
	if (realpath(path, worktree) && git_common_directory(worktree, path) > 0 &&
	    text_equal(path, common) && path_push(worktree, ".git") >= 0)
		layout_offer(layout, worktree);
}

void git_offer_worktree_marks(struct layout *layout, const char *common)
{
	auto_close const int fd = open(common, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_listing struct listing listing = { 0 };
	char records[PATH_MAX];
	char record[PATH_MAX];

	if (fd < 0 || listing_read(fd, "worktrees", &listing) < 0 ||
	    path_join(records, common, "worktrees") < 0)
		return;
	for (int i = 0; i < listing.count; i++) {
		if (path_join(record, records, listing.entries[i]->d_name) == 0)
			offer_mark(layout, common, record);
	}
}
