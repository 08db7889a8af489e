#include "run/home/home.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "run/home/credentials.h"
#include "shared/config/places.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define SPARE_PLACE JAIL_OWN_FOLDER "/home"

/* The workspace may be the home, or hold it; and HOME may be / or /tmp. */
static bool can_replace(struct layout *layout, struct home *home, const char *named)
{
	char real[PATH_MAX];
	const int r = layout_follow(layout, named, real);

	return (r == 0 || (r == -ENOENT && !layout_holder(layout, home->real))) &&
	       *path_name(home->real) && !path_map_get(&layout->mounts, home->real);
}

int home_lay_out(struct jail_spec *spec, const char *kept, struct home *ret_home,
		 struct error *error)
{
	char named[PATH_MAX];

	int r = places_locate("~", NULL, named, error);
	if (r == 0)
		r = places_resolve(named, NULL, ret_home->real, error);
	if (r < 0)
		return r;
	if (kept && (r = checked(mkdir(kept, 0700))) < 0 && r != -EEXIST)
		return error_wrap(error, r, "cannot make the jail's home %s", kept);

	const bool in_place = can_replace(&spec->layout, ret_home, named);

	ret_home->kept = kept;
	text_copy(ret_home->place, PATH_MAX, in_place ? ret_home->real : SPARE_PLACE);
	layout_put(&spec->layout, kept ? MOUNT_KEPT : MOUNT_SCRATCH, kept, ret_home->place);
	environment_set(&spec->environment, "HOME", in_place ? named : SPARE_PLACE);
	credentials_mask(&spec->layout, ret_home->real);
	return 0;
}

int home_place_of(const struct home *home, const char *path, char ret_place[static PATH_MAX])
{
	const char *rest = path_below(path, home->real);

	if (!rest || text_equal(home->place, home->real))
		return path_join(ret_place, path, "");
	return path_join(ret_place, home->place, rest + (*rest == '/'));
}

struct home_path home_abbreviate(const struct home *home, const char *path)
{
	const char *rest = *path_name(home->real) ? path_below(path, home->real) : NULL;
	struct home_path shown;

	path_join(shown.text, rest ? "~" : "", rest ?: path);
	return shown;
}

/* A new folder takes over what jails have stored so far at its place, or at the usual one. */
static int make_kept_folder(const struct home *home, const struct mount *holder, const char *place,
			    const char *usual, char ret_path[static PATH_MAX])
{
	if (path_join(ret_path, home->folders, kept_name_for(place).text) < 0)
		return -ENAMETOOLONG;
	if (access(ret_path, F_OK) == 0)
		return 0;

	if (holder && holder->kind == MOUNT_KEPT &&
	    kept_move_out(holder->source, path_below(place, holder->key.path), ret_path) == 0)
		return 0;
	if (usual && kept_move_out(home->kept, usual, ret_path) == 0)
		return 0;
	return MIN(folder_make_all(AT_FDCWD, ret_path, 0700), 0);
}

int home_keep(const struct home *home, struct layout *layout, const struct home_folder *folder,
	      char ret_real[static PATH_MAX], char ret_place[static PATH_MAX])
{
	const char *usual = folder->usual ? text_after(folder->usual, "~/") : NULL;
	char kept[PATH_MAX];

	int r = layout_locate(layout, folder->path, ret_real);
	if (r == 0)
		r = home_place_of(home, ret_real, ret_place);
	if (r < 0)
		return r;

	const struct mount *holder = layout_holder(layout, ret_place);
	const bool is_kept = holder && holder->kind == MOUNT_KEPT;
	const bool has_moved =
		usual && !text_equal(path_below(ret_place, home->place) ?: "", usual);

	if (!*path_name(ret_real) || layout_is_masked(layout, ret_real))
		return -EACCES;
	if (holder && text_equal(holder->key.path, ret_place))
		return is_kept ? 0 : -EEXIST;
	if (!folder->is_separate && holder && holder->granted)
		return -EEXIST;
	if (!folder->is_separate && is_kept && !has_moved)
		return 0;
	if (layout_shows(layout, ret_place) && access(ret_real, F_OK) < 0)
		return -ENOENT; /* there is no mountpoint, and none can be made */

	r = make_kept_folder(home, holder, ret_place, usual, kept);
	if (r < 0)
		return r;
	return layout_put(layout, MOUNT_KEPT, kept, ret_place) ? 0 : layout->failure;
}
