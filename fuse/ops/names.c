/* The handlers that make, link, remove and rename names. Create is in open.c. */
#include <fcntl.h>

#include "fuse/core/change.h"
#include "fuse/core/drafts.h"
#include "fuse/core/entry.h"
#include "fuse/core/place.h"
#include "fuse/core/view_journal.h"
#include "fuse/ops/ops.h"
#include "policy/moves.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define CHANGES_A_NAME (OP_RECORDED | OP_LOCKS_FOLDER)

/* MADE is the result of the call that was to make the name. */
static int enter_new_name(struct request *rq, struct place *place, int made,
			  struct fuse_entry_param *entry)
{
	int r = made;

	if (r == 0)
		r = checked(fstatat(place->fd, rq->name, &place->status, AT_SYMLINK_NOFOLLOW));

	view_journal_created(rq, r == 0 ? &place->status : NULL);
	if (r < 0)
		return r;
	return entry_make_new(rq, place, entry);
}

static int make_node(struct request *rq, mode_t mode, struct fuse_entry_param *entry)
{
	auto_place struct place place = PLACE_INIT;

	int r = place_of_name(rq, S_ISDIR(mode), &place);
	if (r < 0)
		return r;
	if (mount_point_is_wanted(rq, &place, mode, O_EXCL))
		return mount_point_make(rq, mode, entry);

	r = place_permit_new(rq, &place, NULL);
	if (r < 0)
		return r;
	if (S_ISCHR(mode) || S_ISBLK(mode))
		return refuse(&rq->refusal, RULE_DEVICE);
	if (!S_ISDIR(mode) && mode_is_set_id(mode))
		return refuse(&rq->refusal, RULE_SET_ID);

	entry_adopt_umask(rq);
	r = view_journal_creating(rq, &place);
	if (r == 0 && S_ISDIR(mode))
		r = checked(mkdirat(place.fd, rq->name, mode));
	else if (r == 0)
		r = checked(mknodat(place.fd, rq->name, mode, 0));
	return enter_new_name(rq, &place, r, entry);
}

static void reply_made(fuse_req_t req, const struct request_type *operation, fuse_ino_t parent,
		       const char *name, mode_t mode)
{
	struct fuse_entry_param entry;
	struct request rq;

	int r = request_begin(&rq, req, operation, parent, name, NULL);
	if (r == 0)
		r = make_node(&rq, mode, &entry);
	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, UNUSED dev_t device)
{
	static const struct request_type operation = { "mknod", CHANGES_A_NAME };

	reply_made(req, &operation, parent, name, mode);
}

void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	static const struct request_type operation = { "mkdir", CHANGES_A_NAME };

	reply_made(req, &operation, parent, name, mode | S_IFDIR);
}

static int make_symlink(struct request *rq, const char *text, struct fuse_entry_param *entry)
{
	auto_place struct place place = PLACE_INIT;

	rq->path2 = text;
	int r = place_of_name(rq, false, &place);
	if (r == 0)
		r = place_permit_new(rq, &place, text);
	if (r < 0)
		return r;

	r = view_journal_creating(rq, &place);
	if (r == 0)
		r = checked(symlinkat(text, place.fd, rq->name));
	r = enter_new_name(rq, &place, r, entry);
	if (r == 0)
		drafts_note_created(rq, place.subject.path, place.status.st_ino);
	return r;
}

void op_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
	static const struct request_type operation = { "symlink", CHANGES_A_NAME };
	struct fuse_entry_param entry;
	struct request rq;

	int r = request_begin(&rq, req, &operation, parent, name, NULL);
	if (r == 0)
		r = make_symlink(&rq, text, &entry);
	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

static int make_link(struct request *rq, struct node *folder, const char *name,
		     char path[static PATH_MAX], struct fuse_entry_param *entry)
{
	auto_place struct place from = PLACE_INIT;
	auto_place struct place to = PLACE_INIT;
	const struct fs_change change = { STEP_LINK, rq->path, &from.status, path, 0 };
	const struct fs_change_subjects subjects = { .at = &from.subject, .to = &to.subject };

	int r = place_of_node(rq, O_PATH, &from);
	if (r < 0)
		return r;
	if (from.is_mount_point)
		return mount_point_refuse(rq, &from);

	r = mount_point_make_real(rq, folder);
	if (r < 0)
		return r;

	rq->path2 = path;
	r = place_in_folder(rq, folder, name, false, path, &to);
	if (r == 0)
		r = place_permit_move(rq, &change, &subjects);
	if (r < 0)
		return r;

	node_observe(rq->node, &from.status);
	r = view_journal_link(rq, &from, (struct folder_entry){ folder, &to });
	if (r == 0)
		r = checked(fstat(from.fd, &to.status));
	if (r < 0)
		return r;

	enforcer_note_move(rq->guard->enforcer, &change);
	place_note_own_change(rq, rq->node, NULL, &to.status);
	return entry_make(rq, folder, name, &to, entry);
}

void op_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
	static const struct request_type operation = { "link", CHANGES_A_NAME };
	struct fuse_entry_param entry;
	char path[PATH_MAX];
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = make_link(&rq, nodes_get(&rq.guard->nodes, parent), name, path, &entry);
	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

/* One end of a rename, or the name that is removed. */
struct name_end {
	struct node *folder;
	const char *name;
	struct place place;
	struct node *node; /* what the kernel knows by that name, if it is what is there */
	int file_fd;	   /* keeps a removed file, which the kernel may still ask about */
};

#define END_INIT(in, called)                                                             \
	{                                                                                \
		.folder = (in), .name = (called), .place = PLACE_INIT, .file_fd = -EBADF \
	}

static void end_release(struct name_end *end)
{
	place_release(&end->place);
	close_scoped(&end->file_fd);
}

static struct folder_entry name_of(const struct name_end *end)
{
	return (struct folder_entry){ end->folder, &end->place };
}

static void find_node(struct name_end *end)
{
	const struct node_name *name = name_find(end->folder, end->name);

	if (name && end->place.subject.status && node_is(name->node, &end->place.status)) {
		end->node = name->node;
		node_observe(end->node, &end->place.status);
	}
}

static void prepare_loss(struct name_end *end)
{
	/* NFS would keep an open file under another name, and so its folder from being removed. */
	if (end->node && node_is_watched(end->folder))
		end->file_fd = file_open_beneath(end->place.fd, end->name, O_PATH | O_NOFOLLOW);
}

static void complete_loss(struct request *rq, struct name_end *end)
{
	struct guard *guard = rq->guard;
	const struct stat *before = &end->place.status;
	const bool was_last = S_ISDIR(before->st_mode) || before->st_nlink == 1;
	struct stat after;

	name_detach(&guard->nodes, name_find(end->folder, end->name));
	if (end->place.verdict.provisional)
		policy_vouch(guard->policy, end->place.subject.path, NULL, NULL);
	if (was_last)
		change_refund(guard, end->node, before);
	if (!end->node)
		return;

	if (was_last)
		nodes_retire(&guard->nodes, end->node);
	if (end->file_fd >= 0 && fstat(end->file_fd, &after) == 0 && node_is(end->node, &after)) {
		place_note_own_change(rq, end->node,
				      was_last ? place_provisional(&end->place) : NULL, &after);
		nodes_pin(&guard->nodes, end->node, take_fd(&end->file_fd));
	}
}

static int remove_missing_name(struct request *rq)
{
	const struct node *mount_point = mount_point_find(rq->node, rq->name);

	if (!mount_point)
		return -ENOENT;
	mount_point_unlink(rq, mount_point);
	return 0;
}

static int remove_name(struct request *rq, int flags)
{
	scoped(end_release) struct name_end end = END_INIT(rq->node, rq->name);

	int r = place_of_name(rq, false, &end.place);
	if (r == 0 && !end.place.subject.status)
		return remove_missing_name(rq);
	if (r == 0)
		r = hook_rewrite_permit_removal(rq, &end.place);
	if (r == 0)
		r = place_check_effects(rq, &end.place, STEP_REMOVE, 0);
	if (r != 0)
		return MIN(r, 0);

	find_node(&end);
	prepare_loss(&end);
	r = view_journal_remove(rq, name_of(&end), flags);
	if (r == 0)
		complete_loss(rq, &end);
	return r;
}

void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	static const struct request_type operation = { "delete", CHANGES_A_NAME | OP_DELETES };
	struct request rq;

	int r = request_begin(&rq, req, &operation, parent, name, NULL);
	if (r == 0)
		r = remove_name(&rq, 0);
	request_finish(&rq, r);
}

void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	static const struct request_type operation = { "rmdir", CHANGES_A_NAME | OP_DELETES };
	struct request rq;

	int r = request_begin(&rq, req, &operation, parent, name, NULL);
	if (r == 0)
		r = remove_name(&rq, AT_REMOVEDIR);
	request_finish(&rq, r);
}

static struct fs_change change_of(const struct name_end *from, const struct name_end *to)
{
	return (struct fs_change){ STEP_MOVE, from->place.subject.path, &from->place.status,
				   to->place.subject.path, 0 };
}

static int check_move(struct request *rq, const struct name_end *from, const struct name_end *to,
		      struct carried *carried)
{
	struct policy *policy = rq->guard->policy;
	const struct fs_change change = change_of(from, to);
	struct subject arriving = to->place.subject;

	if (arriving.is_folder != from->place.subject.is_folder)
		arriving =
			policy_subject(policy, arriving.path, !arriving.is_folder, arriving.status);
	return place_permit_move(
		rq, &change,
		&(struct fs_change_subjects){ &from->place.subject, &arriving, carried });
}

/* The other half of an exchange. A file that is judged by its content can only be replaced. */
static int check_return(struct request *rq, const struct name_end *from, const struct name_end *to,
			struct carried *carried)
{
	if (!to->place.subject.status)
		return -ENOENT;

	const int r = carried->vetted.bytes ? 0 : check_move(rq, to, from, carried);
	return r == 0 && carried->vetted.bytes ? refuse(&rq->refusal, RULE_GIT_CONFIG) : r;
}

static int fill_copy(int fd, struct guard_draft *draft, const struct content *content, mode_t mode,
		     struct stat *ret_status)
{
	if (fstat(fd, ret_status) < 0)
		return last_error();

	drafts_note_inode(draft, ret_status->st_ino);
	int r = file_write_all(fd, content->bytes, content->length);
	if (r < 0)
		return r;
	r = checked(fchmod(fd, mode));
	if (r < 0)
		return r;
	return checked(fstat(fd, ret_status));
}

static int make_copy(struct request *rq, struct place *copy, struct guard_draft *draft,
		     const struct content *content, mode_t mode)
{
	const char *name = path_name(copy->subject.path);
	auto_close int fd = view_journal_creating(rq, copy);
	if (fd == 0)
		fd = checked(openat(copy->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

	const int r = fd < 0 ? fd : fill_copy(fd, draft, content, mode, &copy->status);
	if (r < 0 && fd >= 0)
		unlinkat(copy->fd, name, 0);
	view_journal_created(rq, r == 0 ? &copy->status : NULL);
	return r;
}

/* Whoever still has the file open or linked, here or in another view, is left with the old one. */
static int swap_in_copy(struct request *rq, struct name_end *end, const struct content *content)
{
	struct guard_draft draft = { .note_fd = -EBADF };
	struct place copy = { .fd = end->place.fd,
			      .subject = { .path = draft.note.path, .status = &copy.status } };
	const struct folder_entry copy_name = { end->folder, &copy };
	const mode_t mode = end->place.status.st_mode & ACCESSPERMS;

	int r = drafts_note_own(rq->guard, &draft, end->place.subject.path);
	if (r == 0)
		r = make_copy(rq, &copy, &draft, content, mode);
	if (r == 0 && (r = view_journal_rename(rq, copy_name, name_of(end), 0)) < 0)
		view_journal_remove(rq, copy_name, 0);
	drafts_drop_note(rq->guard, &draft);
	if (r < 0)
		return r;
	return checked(fstatat(copy.fd, end->name, &end->place.status, AT_SYMLINK_NOFOLLOW));
}

/* The kernel moves its own entries, so the table has to follow. */
static void complete_arrival(struct request *rq, const struct name_end *from,
			     const struct name_end *to)
{
	const struct fs_change change = change_of(from, to);
	struct stat status;

	enforcer_note_move(rq->guard->enforcer, &change);
	if (!from->node)
		return;
	name_attach(&rq->guard->nodes, to->folder, to->name, from->node);
	if (fstatat(to->place.fd, to->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		from->node->told = stamp_of(&status);
}

static void complete_rename(struct request *rq, struct name_end *from, struct name_end *to,
			    unsigned flags)
{
	struct nodes *nodes = &rq->guard->nodes;

	/* Between two names of one file, rename does nothing. */
	if (to->place.subject.status &&
	    file_id_matches(file_id_of(&from->place.status), &to->place.status))
		return;

	if (to->place.subject.status && !(flags & RENAME_EXCHANGE))
		complete_loss(rq, to);
	if (from->place.verdict.provisional)
		policy_vouch(rq->guard->policy, from->place.subject.path, NULL, NULL);
	name_detach(nodes, name_find(from->folder, from->name));
	complete_arrival(rq, from, to);
	if (flags & RENAME_EXCHANGE)
		complete_arrival(rq, to, from);
}

static int move_name(struct request *rq, struct node *folder, const char *name, unsigned flags,
		     char path[static PATH_MAX])
{
	scoped(end_release) struct name_end from = END_INIT(rq->node, rq->name);
	scoped(end_release) struct name_end to = END_INIT(folder, name);
	scoped(carried_release) struct carried carried = { 0 };

	int r = place_of_name(rq, false, &from.place);
	if (r < 0)
		return r;
	if (!from.place.subject.status && mount_point_find(rq->node, rq->name))
		return mount_point_refuse(rq, &from.place);
	if (!from.place.subject.status)
		return -ENOENT;

	r = mount_point_make_real(rq, folder);
	if (r < 0)
		return r;

	rq->path2 = path;
	r = place_in_folder(rq, folder, name, from.place.subject.is_folder, path, &to.place);
	if (r == 0 && (flags & RENAME_WHITEOUT))
		r = refuse(&rq->refusal, RULE_DEVICE);
	if (r == 0)
		r = drafts_check_rename(rq, from.place.subject.path, to.place.subject.status);
	if (r == 0)
		r = check_move(rq, &from, &to, &carried);
	if (r == 0 && (flags & RENAME_EXCHANGE))
		r = check_return(rq, &from, &to, &carried);
	if (r == 0 && carried.vetted.bytes)
		r = swap_in_copy(rq, &from, &carried.vetted);
	if (r < 0)
		return r;

	find_node(&from);
	find_node(&to);
	prepare_loss(&to);
	r = view_journal_rename(rq, name_of(&from), name_of(&to), flags);
	if (r < 0)
		return r;

	complete_rename(rq, &from, &to, flags);
	moves_complete(rq->guard->policy, &carried);
	return 0;
}

void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
	       const char *new_name, unsigned flags)
{
	static const struct request_type move = { "rename", CHANGES_A_NAME };
	static const struct request_type exchange = { "exchange", CHANGES_A_NAME };
	const struct request_type *operation = flags & RENAME_EXCHANGE ? &exchange : &move;
	char path[PATH_MAX];
	struct request rq;

	int r = request_begin(&rq, req, operation, parent, name, NULL);
	if (r == 0)
		r = move_name(&rq, nodes_get(&rq.guard->nodes, new_parent), new_name, flags, path);
	request_finish(&rq, r);
}
