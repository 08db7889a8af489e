/* What every change of an undo does: hold its files, ask its host, and record itself. */
#pragma once

#include "journal/hands.h"

/* A file or folder that the undo has in hand. */
struct held {
	int fd; /* O_PATH */
	struct stat status;
	char path[PATH_MAX];
};

/* A slot on disk. It points into itself. */
struct site {
	struct held folder;
	struct held file; /* whose descriptor is negative for an empty slot */
	struct spot spot;
};

static inline void held_release(struct held *held)
{
	close_scoped(&held->fd);
}

static inline void site_release(struct site *site)
{
	held_release(&site->folder);
	held_release(&site->file);
}

#define HELD(name) scoped(held_release) struct held name = { .fd = -EBADF }
#define SITE(name) \
	scoped(site_release) struct site name = { .folder.fd = -EBADF, .file.fd = -EBADF }

void grip_leave_host(const struct hands *hands);
void grip_enter_host(const struct hands *hands);
int grip_permit(const struct hands *hands, struct fs_change fs_change);

/* Records a change that has succeeded. Returns RESULT. */
int grip_note(const struct hands *hands, int result, const char *op, const char *path,
	      const char *path2);

/* Does the chore that *RESULT asks for, and tells whether to call the recorder again. */
bool grip_did_deferred_io(const struct hands *hands, int *result, struct deferred_io *deferred_io);

int grip_begin_change(const struct hands *hands, const struct held *held, unsigned effect);

/* FROM is NULL unless a change that succeeds puts it back whole. Returns RESULT. */
int grip_end_change(const struct hands *hands, struct held *held, int result,
		    const struct keeping *from);

int grip_hold(int folder_fd, const char *name, struct held *held);
int grip_permit_change(const struct hands *hands, const struct held *held, mode_t mode);
int grip_open_up(const struct hands *hands, struct item *folder, struct held *held);
int grip_hold_folder(const struct hands *hands, const struct item *folder, struct held *held);
int grip_locate(const struct hands *hands, const struct slot *slot, struct site *site);

static inline void end_turn(struct hands *const *hands)
{
	grip_leave_host(*hands);
}

/* Comes after a function's sites, which then close outside it: that can free a large file. */
#define TURN(hands)             \
	UNUSED scoped(end_turn) \
	struct hands *const turn = (grip_enter_host(hands), (hands))
