/*
 * The single changes of an undo. Each waits for room in the audit, opens its files, asks the hooks,
 * records a step, makes the change, and audits it.
 */
#include "journal/undo_ops.h"

#include <fcntl.h>

#include "journal/content.h"
#include "journal/hard_links.h"
#include "journal/history.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define WAIT_US 20000
#define AUDIT_WAITS 500

/* A file or folder that the undo has open. */
struct undo_file {
	int fd; /* O_PATH */
	struct stat status;
	char path[PATH_MAX];
};

/* A slot on disk. It points into itself. */
struct open_slot {
	struct undo_file folder;
	struct undo_file file; /* whose descriptor is negative for an empty slot */
	struct journal_name entry;
};

static void undo_file_release(struct undo_file *file)
{
	close_scoped(&file->fd);
}

static void open_slot_release(struct open_slot *at)
{
	undo_file_release(&at->folder);
	undo_file_release(&at->file);
}

#define UNDO_FILE(name) scoped(undo_file_release) struct undo_file name = { .fd = -EBADF }
#define OPEN_SLOT(name) \
	scoped(open_slot_release) struct open_slot name = { .folder.fd = -EBADF, .file.fd = -EBADF }

static void unlock_guard(const struct undo_context *undo)
{
	if (undo->hooks && undo->hooks->leave)
		undo->hooks->leave(undo->hooks);
}

static void lock_guard(const struct undo_context *undo)
{
	if (undo->hooks && undo->hooks->enter)
		undo->hooks->enter(undo->hooks);
}

static void unlock_guard_scoped(struct undo_context *const *undo)
{
	unlock_guard(*undo);
}

/*
 * Holds the guard's lock to the end of the block. Declare open files before it, so that they close
 * after the unlock: closing can free a large file, which is slow.
 */
#define LOCK_GUARD(undo)                   \
	UNUSED scoped(unlock_guard_scoped) \
	struct undo_context *const lock = (lock_guard(undo), (undo))

static int restore_mode(int fd, const struct stat *status, mode_t mode)
{
	return S_ISLNK(status->st_mode) ? 0
					: checked(chmod(file_path_of(fd).text, mode & ALLPERMS));
}

static int restore_content(int fd, const struct history_item *item)
{
	/* What was kept is opened first, so that the file is not emptied in vain. */
	auto_close const int kept = step_ref_open_kept(&item->content);
	auto_close const int from_fd = kept < 0 ? kept : content_open(kept, O_RDONLY);
	if (from_fd < 0 && item->was.size > 0)
		return from_fd;

	auto_close int to_fd = content_open(fd, O_WRONLY);
	if (to_fd < 0)
		return to_fd;
	if (ftruncate(to_fd, 0) < 0)
		return last_error();

	const int r = from_fd < 0 ? 0 : content_copy(from_fd, to_fd);
	if (r < 0)
		return r;
	return checked(close(take_fd(&to_fd)));
}

static int set_xattrs(int fd, const struct step_ref *source)
{
	auto_xattrs struct xattrs xattrs = { 0 };

	if (!source->step)
		return 0;
	if (!(source->step->flags & STEP_TAKEN))
		return xattrs_write(fd, step_xattrs(source->step), source->step->xattrs_size);

	auto_close const int kept = step_ref_open_kept(source);
	if (kept < 0)
		return 0;

	const int r = xattrs_read(kept, &xattrs);
	if (r < 0)
		return r;

	return xattrs_write(fd, xattrs.bytes, xattrs.size);
}

static int restore_times(int fd, const struct stat *status, const struct history_item *item)
{
	const struct timespec times[] = { disk_time_to_timespec(item->was.accessed),
					  disk_time_to_timespec(item->was.modified) };
	const int r = checked(utimensat(AT_FDCWD, file_path_of(fd).text, times, 0));

	/* Only a file's owner may choose its times, though others may be free to change it. */
	return r == -EPERM && status->st_uid != geteuid() ? 0 : r;
}

/* Owner, extended attributes and mode. Like the times, only as far as this user may set them. */
static int restore_attributes(int fd, const struct stat *status, const struct history_item *item)
{
	const struct file_image *was = &item->was;
	mode_t mode = was->mode;

	if (status->st_uid != geteuid() && geteuid() != 0)
		return 0;

	/* Only root can give a file away, and then its set-ID bits would mean someone else. */
	if ((status->st_uid != was->owner || status->st_gid != was->group) &&
	    fchownat(fd, "", was->owner, was->group, AT_EMPTY_PATH) < 0 && !S_ISDIR(mode))
		mode &= ~(mode_t)(S_ISUID | S_ISGID);
	const int r = set_xattrs(fd, &item->attributes);
	if (r < 0)
		return r;
	return restore_mode(fd, status, mode);
}

static int check_change(const struct undo_context *undo, struct fs_change fs_change)
{
	return undo->hooks ? undo->hooks->permit(undo->hooks, &fs_change) : 0;
}

/*
 * Comes before each change, without the guard's lock, so that nothing is changed that cannot be
 * recorded. Once a wait has run out, the later changes do not wait again. A batch's rollback goes
 * ahead even then, on the room that the audit keeps for calls in progress: half a batch must not
 * stay.
 */
static int wait_for_audit(struct undo_context *undo)
{
	for (int waits = 0; undo->audit && audit_log_check_room(undo->audit) < 0; waits++) {
		if (undo->audit_is_stuck || waits == AUDIT_WAITS) {
			undo->audit_is_stuck = true;
			return undo->history->batch ? 0 : UNDO_AUDIT_FULL;
		}
		usleep(WAIT_US);
	}
	undo->audit_is_stuck = false;
	return 0;
}

/* Records a change that has been made. */
static int audit_change(const struct undo_context *undo, const char *op, const char *path,
			const char *path2)
{
	const struct audit_event event = { .op = op,
					   .path = path,
					   .path2 = path2,
					   .bytes = -1,
					   .pid = getpid(),
					   .program = "wardfs",
					   .call = undo->call };

	return undo->audit ? audit_log_event(undo->audit, &event) : 0;
}

/* Does the deferred I/O that *RESULT asks for, and tells whether to call the recorder again. */
static bool handle_deferred_io(const struct undo_context *undo, int *result, struct deferred_io *io)
{
	if (*result == RECORDER_WAIT) {
		unlock_guard(undo);
		usleep(WAIT_US);
		lock_guard(undo);
		return true;
	}
	if (*result != RECORDER_DEFERRED_IO)
		return false;

	unlock_guard(undo);
	recorder_do(undo->recorder, io);
	lock_guard(undo);
	*result = recorder_settle(undo->recorder, io);
	return *result == 0;
}

/* -ESTALE if someone changed the file while the lock was not held. */
static int check_unchanged(const struct undo_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status) < 0)
		return last_error();

	const struct file_image before = image_of(&file->status);
	const struct file_image after = image_of(&status);
	return image_matches(&before, &after) ? 0 : -ESTALE;
}

static int begin_change(const struct undo_context *undo, const struct undo_file *file,
			unsigned effect)
{
	struct deferred_io io;
	int r;

	do
		r = recorder_keep(undo->recorder, file->fd, file->path, &file->status,
				  effect & STEP_WRITTEN, &io);
	while (handle_deferred_io(undo, &r, &io) && (r = check_unchanged(file)) == 0);

	if (r < 0)
		return r;
	return recorder_restoring(undo->recorder, &file->status, effect);
}

/* FROM is the version that the change restores in full, or NULL. Returns RESULT. */
static int end_change(const struct undo_context *undo, struct undo_file *file, int result,
		      const struct kept_version *from)
{
	const int r = checked(fstat(file->fd, &file->status));

	recorder_restored(undo->recorder, &file->status, result == 0 ? from : NULL);
	return result < 0 ? result : r;
}

static int open_entry(int folder_fd, const char *name, struct undo_file *file)
{
	file->fd = file_open_beneath(folder_fd, name, O_PATH | O_NOFOLLOW);
	if (file->fd == -ENOENT || file->fd == -ENOTDIR || file->fd == -ELOOP)
		return -ESTALE;
	if (file->fd < 0)
		return file->fd;
	return checked(fstat(file->fd, &file->status));
}

static int check_mode_change(const struct undo_context *undo, const struct undo_file *file,
			     mode_t mode)
{
	return check_change(undo, (struct fs_change){ .kind = STEP_CHANGE,
						      .path = file->path,
						      .status = &file->status,
						      .mode = mode });
}

static int make_accessible(const struct undo_context *undo, struct history_item *folder,
			   struct undo_file *file)
{
	const mode_t mode = file->status.st_mode;

	if ((mode & S_IRWXU) == S_IRWXU || file->status.st_uid != geteuid() || geteuid() == 0)
		return 0;

	int r = check_mode_change(undo, file, mode | S_IRWXU);
	if (r < 0)
		return r;

	folder->node->relock_mode = mode;
	r = begin_change(undo, file, STEP_ALTERED);
	if (r < 0)
		return r;

	r = restore_mode(file->fd, &file->status, mode | S_IRWXU);
	r = end_change(undo, file, r, NULL);
	if (r < 0)
		return r;

	return audit_change(undo, "chmod", file->path, NULL);
}

static int open_folder(const struct undo_context *undo, const struct history_item *folder,
		       struct undo_file *file);

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
/* Makes the folder one in which its owner may work. */
static int enter_folder(const struct undo_context *undo, struct history_item *folder,
			struct undo_file *file)
{
	folder->node->is_entered = true;
	const int r = open_folder(undo, folder, file);
	if (r < 0)
		return r;
	return make_accessible(undo, folder, file);
}

static int open_folder(const struct undo_context *undo, const struct history_item *folder,
		       struct undo_file *file)
{
	const struct history *history = undo->history;
	const int root_fd = history->journal->root_fd;

	int r = item_path(history, folder, HISTORY_NOW, file->path);
	if (r < 0)
		return r;

	if (folder == history->root) {
		file->fd = checked(fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
		if (file->fd < 0)
			return file->fd;
		return checked(fstat(file->fd, &file->status));
	}

	r = open_entry(root_fd, file->path, file);
	if (r == -EACCES) {
		r = enter_folder(undo, folder->names->folder, file);
		auto_close const int above = take_fd(&file->fd);
		if (r == 0)
			r = item_path(history, folder, HISTORY_NOW, file->path);
		if (r == 0)
			r = open_entry(above, folder->names->name, file);
	}
	if (r < 0)
		return r;

	return S_ISDIR(file->status.st_mode) ? 0 : -ESTALE;
}
/* NOLINTEND(misc-no-recursion) */

static int open_slot(const struct undo_context *undo, const struct history_slot *slot,
		     struct open_slot *at)
{
	struct undo_file *file = &at->file;

	int r = enter_folder(undo, slot->folder, &at->folder);
	if (r < 0)
		return r;

	r = slot_path(slot, HISTORY_NOW, file->path);
	if (r < 0)
		return r;

	at->entry = (struct journal_name){ at->folder.fd, file_id_of(&at->folder.status),
					   file->path, slot->now ? &file->status : NULL, false };
	if (!slot->now)
		return 0;

	r = open_entry(at->folder.fd, slot->name, file);
	if (r < 0)
		return r;

	const struct file_image image = image_of(&file->status);
	const bool is_as_planned = item_is_folder(slot->now) ? S_ISDIR(image.mode)
							     : item_is_as_left(slot->now, &image);
	return is_as_planned ? 0 : -ESTALE;
}

/* After deferred I/O it has to start over, since the name may lead to another file by then. */
static int try_removing(struct undo_context *undo, struct history_slot *slot)
{
	struct deferred_io io;
	OPEN_SLOT(at);
	const struct stat *status = &at.file.status;

	int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	r = open_slot(undo, slot, &at);
	if (r < 0)
		return r;

	r = check_change(
		undo,
		(struct fs_change){ .kind = STEP_REMOVE, .path = at.file.path, .status = status });
	if (r < 0)
		return r;

	at.entry.in_use =
		undo->hooks && undo->hooks->is_open && undo->hooks->is_open(undo->hooks, status);
	r = recorder_remove(undo->recorder, &at.entry, &io);
	if (handle_deferred_io(undo, &r, &io))
		return RECORDER_DEFERRED_IO;
	if (r < 0)
		return r;

	slot_fill(slot, NULL);
	if (S_ISREG(status->st_mode) && status->st_nlink == 1)
		undo->grown_bytes -= status->st_size;
	return audit_change(undo, S_ISDIR(status->st_mode) ? "rmdir" : "delete", at.file.path,
			    NULL);
}

int undo_remove_entry(struct undo_context *undo, struct history_slot *slot)
{
	int r;

	do
		r = try_removing(undo, slot);
	while (r == RECORDER_DEFERRED_IO);
	return r;
}

static int open_both_slots(const struct undo_context *undo, enum step_kind kind,
			   const struct history_slot *from, const struct history_slot *to,
			   struct open_slot *source, struct open_slot *target)
{
	const struct fs_change fs_change = { .kind = kind,
					     .path = source->file.path,
					     .status = &source->file.status,
					     .path2 = target->file.path };

	int r = open_slot(undo, from, source);
	if (r < 0)
		return r;

	r = open_slot(undo, to, target);
	if (r < 0)
		return r;

	return check_change(undo, fs_change);
}

/* Nothing is replaced, so there is no deferred I/O. */
static int move_to_empty(const struct undo_context *undo, const struct journal_name *from,
			 const struct journal_name *to)
{
	struct stat status;

	const int r = recorder_move(undo->recorder, from, to, RENAME_NOREPLACE, NULL);
	if (r != -EINVAL)
		return r;

	/* NFS and many FUSE filesystems lack that flag. */
	if (fstatat(to->folder_fd, path_name(to->path), &status, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;
	return errno == ENOENT ? recorder_move(undo->recorder, from, to, 0, NULL) : last_error();
}

int undo_move_entry(struct undo_context *undo, struct history_slot *from, struct history_slot *to)
{
	struct history_item *item = from->now;
	OPEN_SLOT(source);
	OPEN_SLOT(target);

	int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	r = open_both_slots(undo, STEP_MOVE, from, to, &source, &target);
	if (r < 0)
		return r;

	/* A folder that moves has its ".." rewritten. */
	if (item_is_folder(item)) {
		r = make_accessible(undo, item, &source.file);
		if (r < 0)
			return r;
	}

	r = move_to_empty(undo, &source.entry, &target.entry);
	if (r < 0)
		return r;

	slot_fill(from, NULL);
	slot_fill(to, item);
	return audit_change(undo, "rename", source.file.path, target.file.path);
}

int undo_link_entry(struct undo_context *undo, struct history_slot *from, struct history_slot *to)
{
	OPEN_SLOT(source);
	OPEN_SLOT(target);

	int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	r = open_both_slots(undo, STEP_LINK, from, to, &source, &target);
	if (r < 0)
		return r;

	r = recorder_link(undo->recorder, source.file.fd, source.file.path, &source.file.status,
			  &target.entry);
	if (r < 0)
		return r;

	slot_fill(to, from->now);
	return audit_change(undo, "link", source.file.path, target.file.path);
}

static int restore_file(struct undo_context *undo, struct undo_file *file,
			struct history_item *item, bool writes)
{
	const struct kept_version from = item_kept_version(item, writes);
	const off_t size_before = file->status.st_size;

	int r = begin_change(undo, file, STEP_ALTERED | (writes ? STEP_WRITTEN : 0));
	if (r < 0)
		return r;

	unlock_guard(undo);
	r = writes ? restore_content(file->fd, item) : 0;
	if (r == 0)
		r = restore_attributes(file->fd, &file->status, item);
	if (r == 0)
		r = restore_times(file->fd, &file->status, item);
	lock_guard(undo);

	r = end_change(undo, file, r, &from);
	undo->grown_bytes += file->status.st_size - size_before;
	item->now = image_of(&file->status);
	item->is_written = item->is_altered = false;
	return r;
}

static int make_entry(const struct open_slot *at, const char *name, const struct history_item *item)
{
	const mode_t type = item->was.mode & S_IFMT;

	if (type == S_IFDIR)
		return checked(mkdirat(at->folder.fd, name, 0700));
	if (type == S_IFLNK)
		return checked(
			symlinkat(step_link_text(item->attributes.step), at->folder.fd, name));
	if (type == S_IFCHR || type == S_IFBLK)
		return -EOPNOTSUPP;
	if (type != S_IFREG)
		return checked(mknodat(at->folder.fd, name, type | 0600, 0));

	auto_close const int fd =
		checked(openat(at->folder.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	return MIN(fd, 0);
}

int undo_create_entry(struct undo_context *undo, struct history_slot *slot)
{
	struct history_item *item = slot->was;
	const mode_t mode = item->was.mode;
	const char *link_text = S_ISLNK(mode) ? step_link_text(item->attributes.step) : NULL;
	OPEN_SLOT(at);

	int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	r = open_slot(undo, slot, &at);
	if (r < 0)
		return r;

	r = check_change(undo, (struct fs_change){ .kind = STEP_CREATE,
						   .path = at.file.path,
						   .path2 = link_text,
						   .mode = mode });
	if (r < 0)
		return r;

	r = recorder_creating(undo->recorder, &at.entry);
	if (r == 0)
		r = make_entry(&at, slot->name, item);
	if (r == 0)
		r = open_entry(at.folder.fd, slot->name, &at.file);
	recorder_created(undo->recorder, r == 0 ? &at.file.status : NULL);
	if (r < 0)
		return r;

	recorder_succeed(undo->recorder, &at.file.status, item->id);
	slot_fill(slot, item);
	item->is_altered = true;
	if (S_ISDIR(mode))
		return audit_change(undo, "mkdir", at.file.path, NULL);

	r = restore_file(undo, &at.file, item, S_ISREG(mode));
	if (r < 0)
		return r;

	if (S_ISLNK(mode))
		return audit_change(undo, "symlink", at.file.path, link_text);
	return audit_change(undo, S_ISREG(mode) ? "create" : "mknod", at.file.path, NULL);
}

static void find_names(const struct link_scope *scope, const struct link_index *index,
		       const struct undo_file *file, struct link_names *names)
{
	link_names_release(names);
	link_names_add_indexed(names, scope, index, file->status.st_ino, &file->status);
	link_names_add(names, scope, file->path, &file->status);
}

/* Leaves COPY empty if all the file's names are in the workspace. */
static int copy_if_linked_outside(const struct link_scope *scope, struct link_index *index,
				  const struct undo_file *file, struct link_names *names,
				  struct private_copy *copy)
{
	find_names(scope, index, file, names);
	if (!link_names_are_all(names, &file->status) &&
	    link_index_is_outdated(index, names, &file->status)) {
		link_index_release(index);
		const int r = link_index_build(scope, index);
		if (r < 0)
			return r;
		find_names(scope, index, file, names);
	}
	if (link_names_are_all(names, &file->status))
		return 0;
	if (names->failure == -ENOMEM)
		return -ENOMEM;
	if (names->paths.count == 0)
		return -ESTALE;
	return private_copy_make(copy, scope, file->fd, &file->status, names);
}

/* Afterwards FILE has no name outside the workspace, and may be a copy of what it was. */
static int break_outside_links(struct undo_context *undo, struct undo_file *file)
{
	const struct journal *journal = undo->history->journal;
	const struct link_scope scope = { journal->root_fd, journal->workspace,
					  journal->state_folder };
	const struct stat original = file->status;
	auto_link_names struct link_names names = { 0 };
	auto_private_copy struct private_copy copy = PRIVATE_COPY_INIT;

	unlock_guard(undo);
	int r = copy_if_linked_outside(&scope, &undo->history->link_index, file, &names, &copy);
	lock_guard(undo);
	if (r < 0 || copy.fd < 0)
		return r;

	r = private_copy_install(&copy, &scope, file->fd, &original, &names);
	if (r < 0)
		return r;

	close(file->fd);
	file->fd = take_fd(&copy.fd);
	if (fstat(file->fd, &file->status) < 0)
		return last_error();
	recorder_replaced(undo->recorder, file->path, &original, &file->status);
	return 0;
}

int undo_rewrite_file(struct undo_context *undo, struct history_slot *slot)
{
	const bool writes = slot->now->is_written;
	OPEN_SLOT(at);

	int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	r = open_slot(undo, slot, &at);
	if (r < 0)
		return r;

	r = check_mode_change(undo, &at.file, slot->now->was.mode);
	if (r < 0)
		return r;

	if (at.file.status.st_nlink > 1) {
		r = break_outside_links(undo, &at.file);
		if (r < 0)
			return r;
	}

	r = restore_file(undo, &at.file, slot->now, writes);
	if (r < 0)
		return r;

	return audit_change(undo, writes ? "write" : "chmod", at.file.path, NULL);
}

int undo_finish_folder(struct undo_context *undo, struct history_item *folder)
{
	const struct plan_node *node = folder->node;
	const bool restores = plan_includes(folder) && folder->is_altered && !folder->is_created;
	bool retimes = node->may_retime && (plan_includes(folder) || node->is_entered) &&
		       folder_is_as_it_was(folder);
	UNDO_FILE(file);

	if (!restores && !retimes && !node->relock_mode)
		return 0;

	/* A folder that the undo opened up is closed again in any case. */
	int r = wait_for_audit(undo);
	if (r < 0 && !node->relock_mode)
		return r;

	LOCK_GUARD(undo);
	r = open_folder(undo, folder, &file);
	if (r == 0)
		r = check_mode_change(undo, &file,
				      restores ? folder->was.mode : file.status.st_mode);
	retimes =
		retimes && !disk_time_equal(image_of(&file.status).modified, folder->was.modified);
	if (!restores && !node->relock_mode && (r == -ESTALE || r == UNDO_REFUSED || !retimes))
		return 0;
	if (r < 0)
		return r;

	r = begin_change(undo, &file, STEP_ALTERED);
	if (r < 0)
		return r;

	if (restores)
		r = restore_attributes(file.fd, &file.status, folder);
	else if (node->relock_mode)
		r = restore_mode(file.fd, &file.status, node->relock_mode);
	if (r == 0 && retimes)
		r = restore_times(file.fd, &file.status, folder);

	const struct kept_version from = item_kept_version(folder, false);
	r = end_change(undo, &file, r, restores || !folder->is_altered ? &from : NULL);
	if (r < 0)
		return r;

	return audit_change(undo, restores || node->relock_mode ? "chmod" : "utimes", file.path,
			    NULL);
}

static int audit_note(struct undo_context *undo, const char *op, const char *path)
{
	const int r = wait_for_audit(undo);
	if (r < 0)
		return r;

	LOCK_GUARD(undo);
	return audit_change(undo, op, path, NULL);
}

int undo_audit_rollback(struct undo_context *undo, const struct undo_plan *plan)
{
	int r = audit_note(undo, "rollback", ".");

	for (size_t i = 0; r == 0 && i < plan->action_count; i++)
		if (plan->actions[i].reason)
			r = audit_note(undo, "leave", plan->actions[i].path);
	return r;
}
