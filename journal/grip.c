#include "journal/grip.h"

#include <fcntl.h>

#include "journal/reinstate.h"
#include "shared/fs/file.h"

#define WAIT_US 20000
#define AUDIT_WAITS 500

void grip_leave_host(const struct hands *hands)
{
	if (hands->host && hands->host->leave)
		hands->host->leave(hands->host);
}

void grip_enter_host(const struct hands *hands)
{
	if (hands->host && hands->host->enter)
		hands->host->enter(hands->host);
}

static void wait_outside(const struct hands *hands)
{
	grip_leave_host(hands);
	usleep(WAIT_US);
	grip_enter_host(hands);
}

int grip_permit(const struct hands *hands, struct fs_change fs_change)
{
	return hands->host ? hands->host->permit(hands->host, &fs_change) : 0;
}

int grip_note(const struct hands *hands, int result, const char *op, const char *path,
	      const char *path2)
{
	const struct audit_event event = { .op = op,
					   .path = path,
					   .path2 = path2,
					   .bytes = -1,
					   .pid = getpid(),
					   .program = "wardfs",
					   .call = hands->call };

	if (result < 0 || !hands->audit)
		return MIN(result, 0);
	for (int i = 0; i < AUDIT_WAITS && audit_log_check_room(hands->audit) < 0; i++)
		wait_outside(hands);
	return audit_log_event(hands->audit, &event);
}

bool grip_did_deferred_io(const struct hands *hands, int *result, struct deferred_io *deferred_io)
{
	if (*result == RECORDER_WAIT) {
		wait_outside(hands);
		return true;
	}
	if (*result != RECORDER_DEFERRED_IO)
		return false;

	grip_leave_host(hands);
	recorder_do(hands->recorder, deferred_io);
	grip_enter_host(hands);
	*result = recorder_settle(hands->recorder, deferred_io);
	return *result == 0;
}

/* Others may have been at it during a chore. */
static int check_still(const struct held *held)
{
	struct stat status;

	if (fstat(held->fd, &status) < 0)
		return last_error();

	const struct image before = image_of(&held->status);
	const struct image after = image_of(&status);
	return image_matches(&before, &after) ? 0 : -ESTALE;
}

int grip_begin_change(const struct hands *hands, const struct held *held, unsigned effect)
{
	struct deferred_io deferred_io;
	int r;

	do
		r = recorder_keep(hands->recorder, held->fd, held->path, &held->status,
				  effect & STEP_WRITTEN, &deferred_io);
	while (grip_did_deferred_io(hands, &r, &deferred_io) && (r = check_still(held)) == 0);

	return r ?: recorder_restoring(hands->recorder, &held->status, effect);
}

int grip_end_change(const struct hands *hands, struct held *held, int result,
		    const struct keeping *from)
{
	const int r = checked(fstat(held->fd, &held->status));

	recorder_restored(hands->recorder, &held->status, result == 0 ? from : NULL);
	return result ?: r;
}

int grip_hold(int folder_fd, const char *name, struct held *held)
{
	held->fd = file_open_beneath(folder_fd, name, O_PATH | O_NOFOLLOW);
	if (held->fd == -ENOENT || held->fd == -ENOTDIR || held->fd == -ELOOP)
		return -ESTALE;
	return MIN(held->fd, 0) ?: checked(fstat(held->fd, &held->status));
}

int grip_permit_change(const struct hands *hands, const struct held *held, mode_t mode)
{
	return grip_permit(hands, (struct fs_change){ .kind = STEP_CHANGE,
						      .path = held->path,
						      .status = &held->status,
						      .mode = mode });
}

int grip_open_up(const struct hands *hands, struct item *folder, struct held *held)
{
	const mode_t mode = held->status.st_mode;

	if ((mode & S_IRWXU) == S_IRWXU || held->status.st_uid != geteuid() || geteuid() == 0)
		return 0;

	const int r = grip_permit_change(hands, held, mode | S_IRWXU);
	if (r < 0)
		return r;

	folder->part->relock_mode = mode;
	return grip_begin_change(hands, held, STEP_ALTERED)
		       ?: grip_note(hands,
				    grip_end_change(
					    hands, held,
					    reinstate_mode(held->fd, &held->status, mode | S_IRWXU),
					    NULL),
				    "chmod", held->path, NULL);
}

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
/* Makes the folder one in which its owner may work. */
static int enter(const struct hands *hands, struct item *folder, struct held *held)
{
	folder->part->is_entered = true;
	return grip_hold_folder(hands, folder, held) ?: grip_open_up(hands, folder, held);
}

int grip_hold_folder(const struct hands *hands, const struct item *folder, struct held *held)
{
	const struct history *history = hands->history;
	const int root_fd = history->journal->root_fd;

	int r = item_path(history, folder, TENSE_NOW, held->path);
	if (r < 0)
		return r;

	if (folder == history->root) {
		held->fd = checked(fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
		return MIN(held->fd, 0) ?: checked(fstat(held->fd, &held->status));
	}

	r = grip_hold(root_fd, held->path, held);
	if (r == -EACCES) {
		r = enter(hands, folder->names->folder, held);
		auto_close const int above = take_fd(&held->fd);
		r = r ?: item_path(history, folder, TENSE_NOW, held->path)
		      ?: grip_hold(above, folder->names->name, held);
	}
	return r ?: S_ISDIR(held->status.st_mode) ? 0 : -ESTALE;
}
/* NOLINTEND(misc-no-recursion) */

int grip_locate(const struct hands *hands, const struct slot *slot, struct site *site)
{
	struct held *file = &site->file;

	int r = enter(hands, slot->folder, &site->folder) ?: slot_path(slot, TENSE_NOW, file->path);
	site->spot = (struct spot){ site->folder.fd, file_id_of(&site->folder.status), file->path,
				    slot->now ? &file->status : NULL, false };
	if (r < 0 || !slot->now || (r = grip_hold(site->folder.fd, slot->name, file)) < 0)
		return r;

	const struct image image = image_of(&file->status);
	const bool is_as_planned = item_is_folder(slot->now) ? S_ISDIR(image.mode)
							     : item_is_as_left(slot->now, &image);
	return is_as_planned ? 0 : -ESTALE;
}
