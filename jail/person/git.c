#include "jail/person/git.h"

#include "shared/base/path.h"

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
