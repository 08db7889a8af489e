/* Names that go, or move. */
#include <fcntl.h>

#include "fuse/core/change.h"
#include "fuse/core/drafts.h"
#include "fuse/core/reserved.h"
#include "fuse/journal/hooks.h"
#include "fuse/ops/ops.h"
#include "policy/moves.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define CHANGES_A_NAME (OP_RECORDED | OP_LOCKS_FOLDER)

/* One end of a rename, or the name that is removed. */
struct end {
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

static void end_release(struct end *end)
{
	place_release(&end->place);
	close_scoped(&end->file_fd);
}

static struct named name_of(const struct end *end)
{
	return (struct named){ end->folder, &end->place };
}

static void find_node(struct end *end)
{
	const struct name *name = name_find(end->folder, end->name);

	if (name && end->place.subject.status && node_is(name->node, &end->place.status)) {
		end->node = name->node;
		node_observe(end->node, &end->place.status);
	}
}

static void prepare_loss(struct end *end)
{
	/* NFS would keep an open file under another name, and so its folder from being removed. */
	if (end->node && node_is_watched(end->folder))
		end->file_fd = file_open_beneath(end->place.fd, end->name, O_PATH | O_NOFOLLOW);
}

static void complete_loss(struct request *rq, struct end *end)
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
		place_settle(rq, end->node, was_last ? place_provisional(&end->place) : NULL,
			     &after);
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
	scoped(end_release) struct end end = END_INIT(rq->node, rq->name);

	int r = place_of_name(rq, false, &end.place);
	if (r == 0 && !end.place.subject.status)
		return remove_missing_name(rq);
	if (r == 0)
		r = hook_rewrite_permit_removal(rq, &end.place);
	if (r == 0)
		r = moves_check_removal(rq->guard->policy, &end.place.subject, &rq->refusal);
	if (r != 0)
		return MIN(r, 0);

	find_node(&end);
	prepare_loss(&end);
	r = journal_remove(rq, name_of(&end), flags);
	if (r == 0)
		complete_loss(rq, &end);
	return r;
}

void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	static const struct operation operation = { "delete", CHANGES_A_NAME | OP_DELETES };
	struct request rq;

	request_finish(&rq, request_begin(&rq, req, &operation, parent, name, NULL)
				    ?: remove_name(&rq, 0));
}

void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	static const struct operation operation = { "rmdir", CHANGES_A_NAME | OP_DELETES };
	struct request rq;

	request_finish(&rq, request_begin(&rq, req, &operation, parent, name, NULL)
				    ?: remove_name(&rq, AT_REMOVEDIR));
}

static struct fs_change change_of(const struct end *from, const struct end *to)
{
	return (struct fs_change){ STEP_MOVE, from->place.subject.path, &from->place.status,
				   to->place.subject.path, 0 };
}

static int check_move(struct request *rq, const struct end *from, const struct end *to,
		      struct carried *carried)
{
	struct policy *policy = rq->guard->policy;
	struct subject arriving = to->place.subject;

	if (arriving.is_folder != from->place.subject.is_folder)
		arriving =
			policy_subject(policy, arriving.path, !arriving.is_folder, arriving.status);
	return moves_check_rename(policy, &from->place.subject, &arriving, carried, &rq->refusal)
		       ?: reserved_check_fs_change(rq, change_of(from, to));
}

/* The other half of an exchange. A file that is judged by its content can only be replaced. */
static int check_return(struct request *rq, const struct end *from, const struct end *to,
			struct carried *carried)
{
	if (!to->place.subject.status)
		return -ENOENT;

	const int r = carried->vetted.bytes ? 0 : check_move(rq, to, from, carried);
	return r == 0 && carried->vetted.bytes ? refuse(&rq->refusal, RULE_GIT_CONFIG) : r;
}

static int fill_copy(int fd, struct draft *draft, const struct content *content, mode_t mode,
		     struct stat *ret_status)
{
	if (fstat(fd, ret_status) < 0)
		return last_error();

	drafts_note_inode(draft, ret_status->st_ino);
	return file_write_all(fd, content->bytes, content->length) ?: checked(fchmod(fd, mode))
	       ?: checked(fstat(fd, ret_status));
}

static int make_copy(struct request *rq, struct place *copy, struct draft *draft,
		     const struct content *content, mode_t mode)
{
	const char *name = path_name(copy->subject.path);
	auto_close const int fd =
		journal_creating(rq, copy)
			?: checked(openat(copy->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					  0600));

	const int r = fd < 0 ? fd : fill_copy(fd, draft, content, mode, &copy->status);
	if (r < 0 && fd >= 0)
		unlinkat(copy->fd, name, 0);
	journal_created(rq, r == 0 ? &copy->status : NULL);
	return r;
}

/* Whoever still has the file open or linked, here or in another view, is left with the old one. */
static int swap_in_copy(struct request *rq, struct end *end, const struct content *content)
{
	struct draft draft = { .note_fd = -EBADF };
	struct place copy = { .fd = end->place.fd,
			      .subject = { .path = draft.note.path, .status = &copy.status } };
	const struct named copy_name = { end->folder, &copy };
	const mode_t mode = end->place.status.st_mode & ACCESSPERMS;

	int r = drafts_note_own(rq->guard, &draft, end->place.subject.path)
			?: make_copy(rq, &copy, &draft, content, mode);
	if (r == 0 && (r = journal_rename(rq, copy_name, name_of(end), 0)) < 0)
		journal_remove(rq, copy_name, 0);
	drafts_drop_note(rq->guard, &draft);
	return r ?: checked(fstatat(copy.fd, end->name, &end->place.status, AT_SYMLINK_NOFOLLOW));
}

/* The kernel moves its own entries, so the table has to follow. */
static void complete_arrival(struct request *rq, const struct end *from, const struct end *to)
{
	const struct fs_change fs_change = change_of(from, to);
	struct stat status;

	enforcer_note_move(rq->guard->enforcer, &fs_change);
	if (!from->node)
		return;
	name_attach(&rq->guard->nodes, to->folder, to->name, from->node);
	if (fstatat(to->place.fd, to->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		from->node->told = stamp_of(&status);
}

static void complete_rename(struct request *rq, struct end *from, struct end *to, unsigned flags)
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
	scoped(end_release) struct end from = END_INIT(rq->node, rq->name);
	scoped(end_release) struct end to = END_INIT(folder, name);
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
	r = r ?: drafts_check_rename(rq, from.place.subject.path, to.place.subject.status);
	r = r ?: check_move(rq, &from, &to, &carried);
	if (r == 0 && (flags & RENAME_EXCHANGE))
		r = check_return(rq, &from, &to, &carried);
	if (r == 0 && carried.vetted.bytes)
		r = swap_in_copy(rq, &from, &carried.vetted);
	if (r < 0)
		return r;

	find_node(&from);
	find_node(&to);
	prepare_loss(&to);
	r = journal_rename(rq, name_of(&from), name_of(&to), flags);
	if (r < 0)
		return r;

	complete_rename(rq, &from, &to, flags);
	moves_complete(rq->guard->policy, &carried);
	return 0;
}

void op_rename(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
	       const char *new_name, unsigned flags)
{
	static const struct operation move = { "rename", CHANGES_A_NAME };
	static const struct operation exchange = { "exchange", CHANGES_A_NAME };
	const struct operation *operation = flags & RENAME_EXCHANGE ? &exchange : &move;
	char path[PATH_MAX];
	struct request rq;
	const int r = request_begin(&rq, req, operation, parent, name, NULL)
			      ?: move_name(&rq, nodes_get(&rq.guard->nodes, new_parent), new_name,
					   flags, path);

	request_finish(&rq, r);
}
