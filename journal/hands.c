#include "journal/hands.h"

#include <fcntl.h>

#include "journal/grip.h"
#include "journal/private_copy.h"
#include "journal/reinstate.h"
#include "shared/fs/path.h"

/* After a chore it has to start over, since the name may lead to another file by then. */
static int try_removing(struct hands *hands, struct slot *slot)
{
	struct deferred_io deferred_io;
	SITE(site);
	TURN(hands);
	const struct stat *status = &site.file.status;

	int r = grip_locate(hands, slot, &site)
			?: grip_permit(hands, (struct fs_change){ .kind = STEP_REMOVE,
								  .path = site.file.path,
								  .status = status });
	if (r < 0)
		return r;

	site.spot.in_use =
		hands->host && hands->host->is_open && hands->host->is_open(hands->host, status);
	r = recorder_remove(hands->recorder, &site.spot, &deferred_io);
	if (grip_did_deferred_io(hands, &r, &deferred_io))
		return RECORDER_DEFERRED_IO;
	if (r < 0)
		return r;

	slot_fill(slot, NULL);
	if (S_ISREG(status->st_mode) && status->st_nlink == 1)
		hands->grown_bytes -= status->st_size;
	return grip_note(hands, 0, S_ISDIR(status->st_mode) ? "rmdir" : "delete", site.file.path,
			 NULL);
}

int hands_remove(struct hands *hands, struct slot *slot)
{
	int r;

	do
		r = try_removing(hands, slot);
	while (r == RECORDER_DEFERRED_IO);
	return r;
}

static int locate_both(const struct hands *hands, enum step_kind kind, const struct slot *from,
		       const struct slot *to, struct site *source, struct site *target)
{
	const struct fs_change fs_change = { .kind = kind,
					     .path = source->file.path,
					     .status = &source->file.status,
					     .path2 = target->file.path };

	return grip_locate(hands, from, source) ?: grip_locate(hands, to, target) ?: grip_permit(hands, fs_change);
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
		r = grip_open_up(hands, item, &source.file);
	r = r ?: move_to_empty(hands, &source.spot, &target.spot);
	if (r == 0) {
		slot_fill(from, NULL);
		slot_fill(to, item);
	}
	return grip_note(hands, r, "rename", source.file.path, target.file.path);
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
	return grip_note(hands, r, "link", source.file.path, target.file.path);
}

static int restore_file(struct hands *hands, struct held *held, struct item *item, bool writes)
{
	const struct keeping from = item_keeping(item, writes);
	const off_t size_before = held->status.st_size;

	int r = grip_begin_change(hands, held, STEP_ALTERED | (writes ? STEP_WRITTEN : 0));
	if (r < 0)
		return r;

	grip_leave_host(hands);
	r = writes ? reinstate_content(held->fd, item) : 0;
	if (r == 0)
		r = reinstate_attributes(held->fd, &held->status, item)
			    ?: reinstate_times(held->fd, &held->status, item);
	grip_enter_host(hands);

	r = grip_end_change(hands, held, r, &from);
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

	int r = grip_locate(hands, slot, &site)
			?: grip_permit(hands, (struct fs_change){ .kind = STEP_CREATE,
								  .path = site.file.path,
								  .path2 = link_text,
								  .mode = mode });
	if (r < 0)
		return r;

	r = recorder_creating(hands->recorder, &site.spot)
		?: make(&site, slot->name, item) ?: grip_hold(site.folder.fd, slot->name, &site.file);
	recorder_created(hands->recorder, r == 0 ? &site.file.status : NULL);
	if (r < 0)
		return r;

	recorder_succeed(hands->recorder, &site.file.status, item->id);
	slot_fill(slot, item);
	item->is_altered = true;
	if (S_ISDIR(mode))
		return grip_note(hands, 0, "mkdir", site.file.path, NULL);

	r = restore_file(hands, &site.file, item, S_ISREG(mode));
	if (S_ISLNK(mode))
		return grip_note(hands, r, "symlink", site.file.path, link_text);
	return grip_note(hands, r, S_ISREG(mode) ? "create" : "mknod", site.file.path, NULL);
}

static void find_names(const struct link_scope *scope, const struct link_index *index,
		       const struct held *file, struct link_names *names)
{
	link_names_release(names);
	link_names_add_indexed(names, scope, index, file->status.st_ino, &file->status);
	link_names_add(names, scope, file->path, &file->status);
}

/* Leaves COPY empty if all the file's names are in the workspace. */
static int copy_if_linked_outside(const struct link_scope *scope, struct link_index *index,
				  const struct held *file, struct link_names *names,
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
	if (names->paths.count == 0)
		return -ESTALE;
	return private_copy_make(copy, scope, file->fd, &file->status, names);
}

/* Afterwards FILE has no name outside the workspace, and may be a copy of what it was. */
static int break_outside_links(struct hands *hands, struct held *file)
{
	const struct journal *journal = hands->history->journal;
	const struct link_scope scope = { journal->root_fd, journal->workspace,
					  journal->state_folder };
	const struct stat original = file->status;
	auto_link_names struct link_names names = { 0 };
	auto_private_copy struct private_copy copy = PRIVATE_COPY_INIT;

	grip_leave_host(hands);
	int r = copy_if_linked_outside(&scope, &hands->history->link_index, file, &names, &copy);
	grip_enter_host(hands);
	if (r < 0 || copy.fd < 0)
		return r;

	r = private_copy_install(&copy, &scope, file->fd, &original, &names);
	if (r < 0)
		return r;

	close(file->fd);
	file->fd = take_fd(&copy.fd);
	if (fstat(file->fd, &file->status) < 0)
		return last_error();
	recorder_replaced(hands->recorder, file->path, &original, &file->status);
	return 0;
}

int hands_rewrite(struct hands *hands, struct slot *slot)
{
	const bool writes = slot->now->is_written;
	SITE(site);
	TURN(hands);

	int r = grip_locate(hands, slot, &site)
			?: grip_permit_change(hands, &site.file, slot->now->was.mode);
	if (r == 0 && site.file.status.st_nlink > 1)
		r = break_outside_links(hands, &site.file);
	if (r == 0)
		r = restore_file(hands, &site.file, slot->now, writes);
	return grip_note(hands, r, writes ? "write" : "chmod", site.file.path, NULL);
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
	int r = grip_hold_folder(hands, folder, &held)
			?: grip_permit_change(hands, &held,
					      restores ? folder->was.mode : held.status.st_mode);
	retimes = retimes && !moment_equal(image_of(&held.status).modified, folder->was.modified);
	if (!restores && !part->relock_mode && (r == -ESTALE || r == HOST_REFUSES || !retimes))
		return 0;
	if (r < 0 || (r = grip_begin_change(hands, &held, STEP_ALTERED)) < 0)
		return r;

	if (restores)
		r = reinstate_attributes(held.fd, &held.status, folder);
	else if (part->relock_mode)
		r = reinstate_mode(held.fd, &held.status, part->relock_mode);
	if (r == 0 && retimes)
		r = reinstate_times(held.fd, &held.status, folder);

	const struct keeping from = item_keeping(folder, false);
	r = grip_end_change(hands, &held, r, restores || !folder->is_altered ? &from : NULL);
	return grip_note(hands, r, restores || part->relock_mode ? "chmod" : "utimes", held.path,
			 NULL);
}

int hands_note_rollback(struct hands *hands, const struct plan *plan)
{
	TURN(hands);
	int r = grip_note(hands, 0, "rollback", ".", NULL);

	for (size_t i = 0; r == 0 && i < plan->action_count; i++)
		if (plan->actions[i].reason)
			r = grip_note(hands, 0, "leave", plan->actions[i].path, NULL);
	return r;
}
