#include "run/home/caches.h"

#include <fcntl.h>

#include "jail/tree/cow_layers.h"
#include "run/home/setting_values.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define PNPM_STORE_VARIABLE "pnpm_config_store_dir"
#define MAX_SETTINGS_BYTES MIB

/* The mount id of PATH, or of the nearest folder above it that exists. */
static uint64_t mount_id_of(const char *path)
{
	struct statx status = { 0 };
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	while (statx(AT_FDCWD, folder, 0, STATX_MNT_ID, &status) < 0 && *path_name(folder))
		path_pop(folder);
	return status.stx_mnt_id;
}

static bool is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_provided(const struct layout *layout, const char *place)
{
	const struct mount *holder = layout_holder(layout, place);

	return holder && (holder->kind == MOUNT_OVERLAY ||
			  (holder->granted && text_equal(holder->key.path, place)));
}

/* A cache that a variable or a link moves has an empty folder by now, which hides no secret. */
static int add_overlay(struct caches *caches, const char *real, const char *place, bool is_settings)
{
	struct layout *layout = &caches->spec->layout;
	struct mount *own = path_map_get(&layout->mounts, place);

	if (!own || own->kind != MOUNT_KEPT || !path_below(own->source, caches->home->folders))
		return cow_layers_add(layout, real, place, is_settings);

	own->kind = MOUNT_OVERLAY;
	const int r = cow_layers_add(layout, real, place, is_settings);
	if (r < 0)
		own->kind = MOUNT_KEPT;
	return r;
}

/*
 * npm and Go clean a cache by removing its folder, which a mountpoint would refuse. So where the
 * folder above is theirs too, the overlay goes there. Returns whether it did.
 */
static bool add_folder_above(struct caches *caches, const char *real)
{
	char above[PATH_MAX];
	char place[PATH_MAX];

	if (!text_ends_with(real, "/.npm/_cacache") && !text_ends_with(real, "/go/pkg/mod"))
		return false;

	text_copy(above, sizeof(above), real);
	path_pop(above);
	if (!is_folder(above) || mount_id_of(above) != mount_id_of(real) ||
	    home_place_of(caches->home, above, place) < 0)
		return false;

	const struct layout *layout = &caches->spec->layout;
	const struct mount *holder = layout_holder(layout, place);

	/* The overlay would cover whatever else is mounted there. */
	if (path_map_any_within(&layout->mounts, place) || (holder && holder->granted))
		return false;
	return add_overlay(caches, above, place, false) == 0 &&
	       text_list_add(&caches->places, place) >= 0;
}

int caches_add(struct caches *caches, const char *path, bool is_settings)
{
	struct layout *layout = &caches->spec->layout;
	char real[PATH_MAX];
	char place[PATH_MAX];

	if (layout_locate(layout, path, real) < 0 || home_place_of(caches->home, real, place) < 0)
		return 0;
	if (is_provided(layout, place) || add_folder_above(caches, real))
		return 0;
	if (text_list_add(&caches->places, place) < 0)
		return -ENOMEM;

	if (is_folder(real)) {
		const int r = add_overlay(caches, real, place, is_settings);
		if (r != -EPERM)
			return r;
		log_line("%s holds what a jail must not see, so the jail has an empty one",
			 home_abbreviate(caches->home, real).text);
	}
	home_keep(caches->home, layout, &(struct home_folder){ .path = path }, real, place);
	return 0;
}

static void find_store_key(const char *key, UNUSED const char *value, void *context)
{
	*(bool *)context |= text_equal(key, "storeDir");
}

static bool project_names_store(const char *workspace)
{
	auto_free char *text = NULL;
	char path[PATH_MAX];
	bool found = false;

	if (path_join(path, workspace, "pnpm-workspace.yaml") == 0 &&
	    file_read_path(path, MAX_SETTINGS_BYTES, &text) > 0)
		setting_values_each(text, find_store_key, &found);
	return found;
}

/* As pnpm chooses: the home's, or one in the highest writable folder of the project's mount. */
static int find_pnpm_store(const char *workspace, const char *usual,
			   char ret_store[static PATH_MAX])
{
	const uint64_t mount = mount_id_of(workspace);
	char folder[PATH_MAX];

	if (mount == mount_id_of(usual))
		return path_join(ret_store, usual, "");

	*ret_store = '\0';
	text_copy(folder, sizeof(folder), workspace);
	for (path_pop(folder); *path_name(folder) && mount_id_of(folder) == mount;
	     path_pop(folder)) {
		if (access(folder, W_OK) == 0)
			path_join(ret_store, folder, ".pnpm-store");
	}
	return *ret_store ? 0 : -ENOENT;
}

int caches_configure_pnpm_and_uv(struct caches *caches, const char *workspace,
				 const char *usual_store)
{
	struct environment *environment = &caches->spec->environment;
	const char *chosen = getenv(PNPM_STORE_VARIABLE) ?: getenv("PNPM_CONFIG_STORE_DIR");
	char store[PATH_MAX];
	char place[PATH_MAX];

	if (!environment_get(environment, "UV_LINK_MODE"))
		environment_set(environment, "UV_LINK_MODE", "copy");
	if (chosen)
		return caches_add(caches, chosen, false);
	if (caches->names_pnpm_store || project_names_store(workspace) ||
	    find_pnpm_store(workspace, usual_store, store) < 0 ||
	    home_place_of(caches->home, store, place) < 0)
		return 0;

	environment_set(environment, PNPM_STORE_VARIABLE, place);
	return caches_add(caches, store, false);
}

struct overlay_failures {
	const struct home *home;
	struct text_list missing;
	struct text_list read_only;
	int code;
};

static void note_failure(void *record, void *context)
{
	const struct mount *mount = record;
	struct overlay_failures *failures = context;

	if (!mount->failure)
		return;
	failures->code = mount->failure;
	text_list_add(mount->is_settings ? &failures->read_only : &failures->missing,
		      home_abbreviate(failures->home, mount->source).text);
}

void caches_report(const struct caches *caches)
{
	struct overlay_failures failures = { .home = caches->home };

	path_map_each(&caches->spec->layout.mounts, note_failure, &failures);
	text_list_log(&failures.missing, "the jail does without your ", "");
	text_list_log(&failures.read_only, "the jail cannot change its ", "");
	if (failures.code)
		log_line(
			"overlayfs failed on those (%s); it takes Linux 5.11, and a --state-dir on "
			"a local disk",
			strerror(-failures.code));
	text_list_release(&failures.missing);
	text_list_release(&failures.read_only);
}
