/* New names, but for those that open makes. */
#include <fcntl.h>

#include "fuse/core/change.h"
#include "fuse/core/drafts.h"
#include "fuse/core/entry.h"
#include "fuse/core/reserved.h"
#include "fuse/journal/hooks.h"
#include "fuse/ops/ops.h"
#include "policy/moves.h"

#define MAKES_A_NAME (OP_RECORDED | OP_LOCKS_FOLDER)

/* MADE is the result of the call that was to make the name. */
static int enter_new_name(struct request *rq, struct place *place, int made,
			  struct fuse_entry_param *entry)
{
	const int r =
		made ?: checked(fstatat(place->fd, rq->name, &place->status, AT_SYMLINK_NOFOLLOW));

	journal_created(rq, r == 0 ? &place->status : NULL);
	return r ?: entry_make_new(rq, place, entry);
}

static int make_node(struct request *rq, mode_t mode, struct fuse_entry_param *entry)
{
	auto_place struct place place = PLACE_INIT;

	int r = place_of_name(rq, S_ISDIR(mode), &place);
	if (r < 0)
		return r;
	if (mount_point_is_wanted(rq, &place, mode, O_EXCL))
		return mount_point_make(rq, mode, entry);

	r = place_permit_new(rq, &place);
	if (r < 0)
		return r;
	if (S_ISCHR(mode) || S_ISBLK(mode))
		return refuse(&rq->refusal, RULE_DEVICE);
	if (!S_ISDIR(mode) && mode_is_set_id(mode))
		return refuse(&rq->refusal, RULE_SET_ID);

	entry_adopt_umask(rq);
	r = journal_creating(rq, &place);
	if (r == 0 && S_ISDIR(mode))
		r = checked(mkdirat(place.fd, rq->name, mode));
	else if (r == 0)
		r = checked(mknodat(place.fd, rq->name, mode, 0));
	return enter_new_name(rq, &place, r, entry);
}

static void reply_made(fuse_req_t req, const struct operation *operation, fuse_ino_t parent,
		       const char *name, mode_t mode)
{
	struct fuse_entry_param entry;
	struct request rq;
	const int r = request_begin(&rq, req, operation, parent, name, NULL)
			      ?: make_node(&rq, mode, &entry);

	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, UNUSED dev_t device)
{
	static const struct operation operation = { "mknod", MAKES_A_NAME };

	reply_made(req, &operation, parent, name, mode);
}

void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	static const struct operation operation = { "mkdir", MAKES_A_NAME };

	reply_made(req, &operation, parent, name, mode | S_IFDIR);
}

static int make_symlink(struct request *rq, const char *text, struct fuse_entry_param *entry)
{
	auto_place struct place place = PLACE_INIT;

	rq->path2 = text;
	int r = place_of_name(rq, false, &place) ?: place_permit_new(rq, &place);
	if (r == 0)
		r = moves_check_symlink(rq->guard->policy, &place.subject, text, &rq->refusal);
	r = r
		    ?: reserved_check_fs_change(rq, (struct fs_change){ STEP_CREATE, rq->path, NULL,
									text, S_IFLNK });
	if (r < 0)
		return r;

	r = journal_creating(rq, &place) ?: checked(symlinkat(text, place.fd, rq->name));
	r = enter_new_name(rq, &place, r, entry);
	if (r == 0)
		drafts_note_created(rq, place.subject.path, place.status.st_ino);
	return r;
}

void op_symlink(fuse_req_t req, const char *text, fuse_ino_t parent, const char *name)
{
	static const struct operation operation = { "symlink", MAKES_A_NAME };
	struct fuse_entry_param entry;
	struct request rq;
	const int r = request_begin(&rq, req, &operation, parent, name, NULL)
			      ?: make_symlink(&rq, text, &entry);

	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

static int make_link(struct request *rq, struct node *folder, const char *name,
		     char path[static PATH_MAX], struct fuse_entry_param *entry)
{
	auto_place struct place from = PLACE_INIT;
	auto_place struct place to = PLACE_INIT;
	const struct fs_change fs_change = { STEP_LINK, rq->path, &from.status, path, 0 };

	int r = place_of_node(rq, O_PATH, &from);
	if (r < 0)
		return r;
	if (from.is_mount_point)
		return mount_point_refuse(rq, &from);

	r = mount_point_make_real(rq, folder);
	if (r < 0)
		return r;

	rq->path2 = path;
	r = place_in_folder(rq, folder, name, false, path, &to)
		    ?: moves_check_hard_link(rq->guard->policy, &from.subject, &to.subject,
					     &rq->refusal);
	r = r ?: reserved_check_fs_change(rq, fs_change);
	if (r < 0)
		return r;

	node_observe(rq->node, &from.status);
	r = journal_link(rq, &from, (struct named){ folder, &to })
		    ?: checked(fstat(from.fd, &to.status));
	if (r < 0)
		return r;

	enforcer_note_move(rq->guard->enforcer, &fs_change);
	place_settle(rq, rq->node, NULL, &to.status);
	return entry_make(rq, folder, name, &to, entry);
}

void op_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
	static const struct operation operation = { "link", MAKES_A_NAME };
	struct fuse_entry_param entry;
	char path[PATH_MAX];
	struct request rq;
	const int r =
		request_begin(&rq, req, &operation, ino, NULL, NULL)
			?: make_link(&rq, nodes_get(&rq.guard->nodes, parent), name, path, &entry);

	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}
