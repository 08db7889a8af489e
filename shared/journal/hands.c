#include "shared/journal/hands.h"

#include <fcntl.h>

#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/journal/reinstate.h"

#define WAIT_US 20000
#define AUDIT_WAITS 500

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

static void held_release(struct held *held)
{
	close_scoped(&held->fd);
}

static void site_release(struct site *site)
{
	held_release(&site->folder);
	held_release(&site->file);
}

#define HELD(name) scoped(held_release) struct held name = { .fd = -EBADF }
#define SITE(name) \
	scoped(site_release) struct site name = { .folder.fd = -EBADF, .file.fd = -EBADF }

static void leave_host(const struct hands *hands)
{
	if (hands->host && hands->host->leave)
		hands->host->leave(hands->host);
}

static void enter_host(const struct hands *hands)
{
	if (hands->host && hands->host->enter)
		hands->host->enter(hands->host);
}

static void end_turn(struct hands *const *hands)
{
	leave_host(*hands);
}

/* Comes after a function's sites, which then close outside it: that can free a large file. */
#define TURN(hands)             \
	UNUSED scoped(end_turn) \
	struct hands *const turn = (enter_host(hands), (hands))

static void wait_outside(const struct hands *hands)
{
	leave_host(hands);
	usleep(WAIT_US);
	enter_host(hands);
}

static int permit(const struct hands *hands, struct deed deed)
{
	return hands->host ? hands->host->permit(hands->host, &deed) : 0;
}

/* Records a change that has succeeded. Returns RESULT. */
static int note(const struct hands *hands, int result, const char *op, const char *path,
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

/* Does the chore that *RESULT asks for, and tells whether to call the recorder again. */
static bool did_chore(const struct hands *hands, int *result, struct chore *chore)
{
	if (*result == RECORDER_WAIT) {
		wait_outside(hands);
		return true;
	}
	if (*result != RECORDER_CHORE)
		return false;

	leave_host(hands);
	recorder_do(hands->recorder, chore);
	enter_host(hands);
	*result = recorder_settle(hands->recorder, chore);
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

static int begin_change(const struct hands *hands, const struct held *held, unsigned effect)
{
	struct chore chore;
	int r;

	do
		r = recorder_keep(hands->recorder, held->fd, held->path, &held->status,
				  effect & STEP_WRITTEN, &chore);
	while (did_chore(hands, &r, &chore) && (r = check_still(held)) == 0);

	return r ?: recorder_restoring(hands->recorder, &held->status, effect);
}

/* FROM is NULL unless a change that succeeds puts it back whole. Returns RESULT. */
static int end_change(const struct hands *hands, struct held *held, int result,
		      const struct keeping *from)
{
	const int r = checked(fstat(held->fd, &held->status));

	recorder_restored(hands->recorder, &held->status, result == 0 ? from : NULL);
	return result ?: r;
}

static int hold(int folder_fd, const char *name, struct held *held)
{
	held->fd = file_open_beneath(folder_fd, name, O_PATH | O_NOFOLLOW);
	if (held->fd == -ENOENT || held->fd == -ENOTDIR || held->fd == -ELOOP)
		return -ESTALE;
	return MIN(held->fd, 0) ?: checked(fstat(held->fd, &held->status));
}

static int permit_change(const struct hands *hands, const struct held *held, mode_t mode)
{
	return permit(hands, (struct deed){ .kind = STEP_CHANGE,
					    .path = held->path,
					    .status = &held->status,
					    .mode = mode });
}

static int open_up(const struct hands *hands, struct item *folder, struct held *held)
{
	const mode_t mode = held->status.st_mode;

	if ((mode & S_IRWXU) == S_IRWXU || held->status.st_uid != geteuid() || geteuid() == 0)
		return 0;

	const int r = permit_change(hands, held, mode | S_IRWXU);
	if (r < 0)
		return r;

	folder->part->relock_mode = mode;
	return begin_change(hands, held, STEP_ALTERED)
		       ?: note(hands,
			       end_change(hands, held,
					  reinstate_mode(held->fd, &held->status, mode | S_IRWXU),
					  NULL),
			       "chmod", held->path, NULL);
}

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int hold_folder(const struct hands *hands, const struct item *folder, struct held *held);

/* Makes the folder one in which its owner may work. */
static int enter(const struct hands *hands, struct item *folder, struct held *held)
{
	folder->part->is_entered = true;
	return hold_folder(hands, folder, held) ?: open_up(hands, folder, held);
}

static int hold_folder(const struct hands *hands, const struct item *folder, struct held *held)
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

	r = hold(root_fd, held->path, held);
	if (r == -EACCES) {
		r = enter(hands, folder->names->folder, held);
		auto_close const int above = take_fd(&held->fd);
		r = r ?: item_path(history, folder, TENSE_NOW, held->path)
		      ?: hold(above, folder->names->name, held);
	}
	return r ?: S_ISDIR(held->status.st_mode) ? 0 : -ESTALE;
}
/* NOLINTEND(misc-no-recursion) */

static int locate(const struct hands *hands, const struct slot *slot, struct site *site)
{
	struct held *file = &site->file;

	int r = enter(hands, slot->folder, &site->folder) ?: slot_path(slot, TENSE_NOW, file->path);
	site->spot = (struct spot){ site->folder.fd, file_id_of(&site->folder.status), file->path,
				    slot->now ? &file->status : NULL, false };
	if (r < 0 || !slot->now || (r = hold(site->folder.fd, slot->name, file)) < 0)
		return r;

	const struct image image = image_of(&file->status);
	const bool is_as_planned = item_is_folder(slot->now) ? S_ISDIR(image.mode)
							     : item_is_as_left(slot->now, &image);
	return is_as_planned ? 0 : -ESTALE;
}

/* After a chore it has to start over, since the name may lead to another file by then. */
static int try_removing(struct hands *hands, struct slot *slot)
{
	struct chore chore;
	SITE(site);
	TURN(hands);
	const struct stat *status = &site.file.status;

	int r = locate(hands, slot, &site)
			?: permit(hands, (struct deed){ .kind = STEP_REMOVE,
							.path = site.file.path,
							.status = status });
	if (r < 0)
		return r;

	site.spot.in_use =
		hands->host && hands->host->is_open && hands->host->is_open(hands->host, status);
	r = recorder_remove(hands->recorder, &site.spot, &chore);
	if (did_chore(hands, &r, &chore))
		return RECORDER_CHORE;
	if (r < 0)
		return r;

	slot_fill(slot, NULL);
	if (S_ISREG(status->st_mode) && status->st_nlink == 1)
		hands->grown_bytes -= status->st_size;
	return note(hands, 0, S_ISDIR(status->st_mode) ? "rmdir" : "delete", site.file.path, NULL);
}

int hands_remove(struct hands *hands, struct slot *slot)
{
	int r;

	do
		r = try_removing(hands, slot);
	while (r == RECORDER_CHORE);
	return r;
}

static int locate_both(const struct hands *hands, enum step_kind kind, const struct slot *from,
		       const struct slot *to, struct site *source, struct site *target)
{
	const struct deed deed = { .kind = kind,
				   .path = source->file.path,
				   .status = &source->file.status,
				   .path2 = target->file.path };

	return locate(hands, from, source) ?: locate(hands, to, target) ?: permit(hands, deed);
}

/* Nothing is replaced, so there is no chore. */
static int move_to_empty(const struct hands *hands, const struct spot *from, const struct spot *to)
{
	struct stat status;

	const int r = recorder_move(hands->recorder, from, to, RENAME_NOREPLACE, NULL);
	if (r != -EINVAL)
		return r;

	/* NFS and many FUSE filesystems lack that flag. */
	if (fstatat(to->folder_fd, path_name(to->path), &status, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;
	return errno == ENOENT ? recorder_move(hands->recorder, from, to, 0, NULL) : last_error();
}

int hands_move(struct hands *hands, struct slot *from, struct slot *to)
{
	struct item *item = from->now;
	SITE(source);
	SITE(target);
	TURN(hands);

	/* A folder that moves has its ".." rewritten. */
	int r = locate_both(hands, STEP_MOVE, from, to, &source, &target);
	if (r == 0 && item_is_folder(item))
		r = open_up(hands, item, &source.file);
	r = r ?: move_to_empty(hands, &source.spot, &target.spot);
	if (r == 0) {
		slot_fill(from, NULL);
		slot_fill(to, item);
	}
	return note(hands, r, "rename", source.file.path, target.file.path);
}

int hands_link(struct hands *hands, struct slot *from, struct slot *to)
{
	SITE(source);
	SITE(target);
	TURN(hands);

	const int r = locate_both(hands, STEP_LINK, from, to, &source, &target)
			      ?: recorder_link(hands->recorder, source.file.fd, source.file.path,
					       &source.file.status, &target.spot);
	if (r == 0)
		slot_fill(to, from->now);
	return note(hands, r, "link", source.file.path, target.file.path);
}

static int restore_file(struct hands *hands, struct held *held, struct item *item, bool writes)
{
	const struct keeping from = item_keeping(item, writes);
	const off_t size_before = held->status.st_size;

	int r = begin_change(hands, held, STEP_ALTERED | (writes ? STEP_WRITTEN : 0));
	if (r < 0)
		return r;

	leave_host(hands);
	r = writes ? reinstate_content(held->fd, item) : 0;
	if (r == 0)
		r = reinstate_attributes(held->fd, &held->status, item)
			    ?: reinstate_times(held->fd, &held->status, item);
	enter_host(hands);

	r = end_change(hands, held, r, &from);
	hands->grown_bytes += held->status.st_size - size_before;
	item->now = image_of(&held->status);
	item->is_written = item->is_altered = false;
	return r;
}

static int make(const struct site *site, const char *name, const struct item *item)
{
	const mode_t type = item->was.mode & S_IFMT;

	if (type == S_IFDIR)
		return checked(mkdirat(site->folder.fd, name, 0700));
	if (type == S_IFLNK)
		return checked(
			symlinkat(step_link_text(item->attributes.step), site->folder.fd, name));
	if (type == S_IFCHR || type == S_IFBLK)
		return -EOPNOTSUPP;
	if (type != S_IFREG)
		return checked(mknodat(site->folder.fd, name, type | 0600, 0));

	auto_close const int fd = checked(
		openat(site->folder.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	return MIN(fd, 0);
}

int hands_create(struct hands *hands, struct slot *slot)
{
	struct item *item = slot->was;
	const mode_t mode = item->was.mode;
	const char *link_text = S_ISLNK(mode) ? step_link_text(item->attributes.step) : NULL;
	SITE(site);
	TURN(hands);

	int r = locate(hands, slot, &site)
			?: permit(hands, (struct deed){ .kind = STEP_CREATE,
							.path = site.file.path,
							.path2 = link_text,
							.mode = mode });
	if (r < 0)
		return r;

	r = recorder_creating(hands->recorder, &site.spot)
		?: make(&site, slot->name, item) ?: hold(site.folder.fd, slot->name, &site.file);
	recorder_created(hands->recorder, r == 0 ? &site.file.status : NULL);
	if (r < 0)
		return r;

	recorder_succeed(hands->recorder, &site.file.status, item->id);
	slot_fill(slot, item);
	item->is_altered = true;
	if (S_ISDIR(mode))
		return note(hands, 0, "mkdir", site.file.path, NULL);

	r = restore_file(hands, &site.file, item, S_ISREG(mode));
	if (S_ISLNK(mode))
		return note(hands, r, "symlink", site.file.path, link_text);
	return note(hands, r, S_ISREG(mode) ? "create" : "mknod", site.file.path, NULL);
}

int hands_rewrite(struct hands *hands, struct slot *slot)
{
	const bool writes = slot->now->is_written;
	SITE(site);
	TURN(hands);

	int r = locate(hands, slot, &site) ?: permit_change(hands, &site.file, slot->now->was.mode);
	if (r == 0)
		r = restore_file(hands, &site.file, slot->now, writes);
	return note(hands, r, writes ? "write" : "chmod", site.file.path, NULL);
}

int hands_finish_folder(struct hands *hands, struct item *folder)
{
	const struct part *part = folder->part;
	const bool restores = plan_includes(folder) && folder->is_altered && !folder->is_created;
	bool retimes = part->may_retime && (plan_includes(folder) || part->is_entered) &&
		       folder_is_as_it_was(folder);
	HELD(held);

	if (!restores && !retimes && !part->relock_mode)
		return 0;

	TURN(hands);
	int r = hold_folder(hands, folder, &held)
			?: permit_change(hands, &held,
					 restores ? folder->was.mode : held.status.st_mode);
	retimes = retimes && !moment_equal(image_of(&held.status).modified, folder->was.modified);
	if (!restores && !part->relock_mode && (r == -ESTALE || r == HOST_REFUSES || !retimes))
		return 0;
	if (r < 0 || (r = begin_change(hands, &held, STEP_ALTERED)) < 0)
		return r;

	if (restores)
		r = reinstate_attributes(held.fd, &held.status, folder);
	else if (part->relock_mode)
		r = reinstate_mode(held.fd, &held.status, part->relock_mode);
	if (r == 0 && retimes)
		r = reinstate_times(held.fd, &held.status, folder);

	const struct keeping from = item_keeping(folder, false);
	r = end_change(hands, &held, r, restores || !folder->is_altered ? &from : NULL);
	return note(hands, r, restores || part->relock_mode ? "chmod" : "utimes", held.path, NULL);
}

int hands_note_rollback(struct hands *hands, const struct plan *plan)
{
	TURN(hands);
	int r = note(hands, 0, "rollback", ".", NULL);

	for (size_t i = 0; r == 0 && i < plan->action_count; i++)
		if (plan->actions[i].reason)
			r = note(hands, 0, "leave", plan->actions[i].path, NULL);
	return r;
}
