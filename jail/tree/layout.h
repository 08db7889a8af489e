/*
 * A jail's tree of files: at most one mount for each path, and nothing where there is none.
 *
 * A host path appears only at its real place, and the links that lead there are made anew as links.
 * So whatever covers a place (a view, a mask) covers it under every name.
 *
 * Build it in this order: guard, grant, offer. A failure to add is kept for layout_settle.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/error.h"
#include "shared/config/config.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

#define LAYOUT_MAX_MOUNTS 2048

enum mount_kind {
	MOUNT_READ,
	MOUNT_WRITE,
	MOUNT_VIEW,    /* a guarded workspace; nothing is mounted within it */
	MOUNT_KEPT,    /* a host folder that belongs to the jail, and so is not to be trusted */
	MOUNT_OVERLAY, /* a host folder, copy-on-write; see cow_layers.h */
	MOUNT_SCRATCH, /* empty, and gone with the jail */
	MOUNT_LINK,
	MOUNT_MASK, /* covers what a mount above it would show */
	MOUNT_PROC,
	MOUNT_DEV,
};

struct mount {
	struct path_key key; /* the path in the jail */
	enum mount_kind kind;
	char source[PATH_MAX]; /* a host path, or a link's text */
	bool granted;	       /* the person named it */
	bool is_settings;      /* of an overlay: if that fails, read-only is better than missing */
	int failure;	       /* of an overlay, once the jail is open */
	bool needed;	       /* this and the rest are known once the layout is settled */
	bool is_folder;
	bool in_view; /* or is one */
};

struct layout {
	struct path_map mounts;
	struct path_map guarded;
	int failure;
};

/*
 * Replaces what is at PATH, with no questions asked. SOURCE is NULL for a kind that has none.
 * Returns NULL if it could not be added.
 */
struct mount *layout_put(struct layout *layout, enum mount_kind kind, const char *source,
			 const char *path);

/* Hides a host path wherever a folder above it is shown, unless it was granted itself. */
void layout_mask(struct layout *layout, const char *path);

/* Masks a host path, and keeps every grant and offer from leading there. NAME is for messages. */
void layout_guard(struct layout *layout, const char *path, const char *name);

/* Shows a host path that the person named, or says why not. */
int layout_grant(struct layout *layout, const char *path, bool writable, struct error *error);

/*
 * Adds the links on the way to a host path, and gives the real path. Fails for one that is missing,
 * or whose way an agent could have chosen.
 */
int layout_follow(struct layout *layout, const char *path, char ret_real[static PATH_MAX]);

/* The same, but its last components may be missing. */
int layout_locate(struct layout *layout, const char *path, char ret_real[static PATH_MAX]);

/* The same as layout_follow, but it adds no link. */
int layout_resolve(const struct layout *layout, const char *path, char ret_real[static PATH_MAX]);

/* Shows a host path read-only, if that is harmless. Returns whether it was not shown before. */
bool layout_offer(struct layout *layout, const char *path);

/* Shows a host path at another PLACE, if that is harmless. */
void layout_offer_at(struct layout *layout, enum mount_kind kind, const char *path,
		     const char *place);

/* The mount at or nearest above a real PATH, masks and links aside; or NULL. */
const struct mount *layout_holder(const struct layout *layout, const char *path);

bool layout_is_guarded(const struct layout *layout, const char *path);

/* Whether a real PATH lies under a mask. */
bool layout_is_masked(const struct layout *layout, const char *path);

/* Whether the jail has the host's own file at a real PATH. */
bool layout_shows(const struct layout *layout, const char *path);

/* Whether a real FOLDER holds something that is guarded, masked or the jail's own. */
bool layout_hides_within(const struct layout *layout, const char *folder);

/* Decides which mounts are needed, and makes their mountpoints in kept folders. */
int layout_settle(struct layout *layout, struct error *error);

void layout_release(struct layout *layout);

/* Whether MOUNT, which may be NULL, shows the host's own files of its path. */
static inline bool mount_shows_host(const struct mount *mount)
{
	return mount &&
	       (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE ||
		mount->kind == MOUNT_OVERLAY) &&
	       text_equal(mount->source, mount->key.path);
}

/*
 * Adds what every jail has: the system's folders read-only, and its own /proc, /dev, /run and /tmp.
 */
void layout_add_system(struct layout *layout);

/* Guards the person's config and wardfs's state, so that the jail has no way to them. */
void layout_guard_own_files(struct layout *layout, const struct config *config);
