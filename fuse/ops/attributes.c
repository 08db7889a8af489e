/* The handlers for attributes, access, statfs and extended attributes. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "fuse/core/change.h"
#include "fuse/core/entry.h"
#include "fuse/core/hard_links.h"
#include "fuse/core/loop.h"
#include "fuse/core/view_journal.h"
#include "fuse/ops/ops.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define TOUCH_FIELDS                                                           \
	(FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_ATIME_NOW | FUSE_SET_ATTR_MTIME | \
	 FUSE_SET_ATTR_MTIME_NOW)

struct attributes {
	struct stat status;
	double timeout;
};

static int get_attributes(struct request *rq, struct attributes *reply)
{
	auto_place struct place place = PLACE_INIT;
	const int held = nodes_held_fd(&rq->guard->nodes, rq->node);

	const int r = held >= 0 ? checked(fstat(held, &place.status))
				: place_permit_node(rq, INTENT_LOOK, &place);
	if (r < 0)
		return r;

	reply->status = place.status;
	reply->timeout = entry_present(rq->guard, rq->node, &reply->status);
	return 0;
}

void op_getattr(fuse_req_t req, fuse_ino_t ino, UNUSED struct fuse_file_info *info)
{
	static const struct request_type operation = { "getattr", OP_NO_VERDICT };
	struct attributes reply = { 0 };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = get_attributes(&rq, &reply);
	if (request_end(&rq, r))
		fuse_reply_attr(req, &reply.status, reply.timeout);
}

static int set_mode(struct request *rq, const struct place *place, mode_t mode)
{
	/* On a folder these bits only choose the group of what is made in it. */
	if (!rq->node->folder && mode_is_set_id(mode & ~place->status.st_mode))
		return refuse(&rq->refusal, RULE_SET_ID);

	const int r = place_check_effects(rq, place, STEP_CHANGE, mode);
	if (r < 0)
		return r;
	return checked(chmod(file_path_of(place->fd).text, mode & ALLPERMS));
}

static int set_owner(const struct place *place, const struct stat *wanted, int fields)
{
	return checked(
		fchownat(place->fd, "", fields & FUSE_SET_ATTR_UID ? wanted->st_uid : (uid_t)-1,
			 fields & FUSE_SET_ATTR_GID ? wanted->st_gid : (gid_t)-1, AT_EMPTY_PATH));
}

static struct timespec chosen_time(struct timespec time, bool given, bool now)
{
	if (now)
		return (struct timespec){ .tv_nsec = UTIME_NOW };
	return given ? time : (struct timespec){ .tv_nsec = UTIME_OMIT };
}

static int set_times(const struct place *place, const struct stat *wanted, int fields)
{
	const struct timespec times[] = {
		chosen_time(wanted->st_atim, fields & FUSE_SET_ATTR_ATIME,
			    fields & FUSE_SET_ATTR_ATIME_NOW),
		chosen_time(wanted->st_mtim, fields & FUSE_SET_ATTR_MTIME,
			    fields & FUSE_SET_ATTR_MTIME_NOW),
	};

	return checked(utimensat(place->fd, "", times, AT_EMPTY_PATH));
}

static int set_size(struct request *rq, const struct place *place, off_t size)
{
	/* ftruncate needs no permission, so it has to use the handle. */
	auto_close const int reopened = rq->handle ? -EBADF : file_reopen(place->fd, O_WRONLY);
	struct change change = { .fd = rq->handle ? rq->handle->fd : reopened,
				 .provisional = place_provisional(place) };

	rq->bytes = size;
	return change.fd < 0 ? change.fd : change_truncate(rq, &change, size);
}

static int set_fields(struct request *rq, const struct place *place, const struct stat *wanted,
		      int fields)
{
	int r = 0;

	if (fields & FUSE_SET_ATTR_MODE)
		r = set_mode(rq, place, wanted->st_mode);
	if (r == 0 && (fields & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID)))
		r = set_owner(place, wanted, fields);
	if (r == 0 && (fields & FUSE_SET_ATTR_SIZE))
		r = set_size(rq, place, wanted->st_size);
	if (r == 0 && (fields & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
		r = set_times(place, wanted, fields);
	return r;
}

static bool times_differ(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec;
}

static bool would_change(const struct stat *status, const struct stat *wanted, int fields)
{
	return (fields &
		(FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_ATIME_NOW | FUSE_SET_ATTR_MTIME_NOW)) ||
	       ((fields & FUSE_SET_ATTR_MODE) &&
		((wanted->st_mode ^ status->st_mode) & ALLPERMS)) ||
	       ((fields & FUSE_SET_ATTR_UID) && wanted->st_uid != status->st_uid) ||
	       ((fields & FUSE_SET_ATTR_GID) && wanted->st_gid != status->st_gid) ||
	       ((fields & FUSE_SET_ATTR_ATIME) && times_differ(wanted->st_atim, status->st_atim)) ||
	       ((fields & FUSE_SET_ATTR_MTIME) && times_differ(wanted->st_mtim, status->st_mtim));
}

/* Git's objects and packs are read-only files in the subfolders of one named objects. */
static bool is_git_object(const struct place *place)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), place->subject.path);
	path_pop(folder);
	path_pop(folder);
	return !(place->status.st_mode & S_IWUSR) && text_equal(path_name(folder), "objects");
}

/* Returns 1 if the request is to succeed without a change, since that is not worth a copy. */
static int protect_hard_links(struct request *rq, const struct place *place,
			      const struct stat *wanted, int fields)
{
	const bool is_touch = fields == TOUCH_FIELDS;

	if (hard_links_are_possible(rq->node, &place->status) && place_is_ours(place)) {
		if (!would_change(&place->status, wanted, fields))
			return 1;
		/* Git touches an object or pack that it has, instead of writing it again. */
		if (is_touch && is_git_object(place))
			return hard_links_lead_outside(rq, &place->status);
	}
	return hard_links_break_for_attributes(rq, place,
					       !is_touch && !(fields & FUSE_SET_ATTR_SIZE));
}

static int change_attributes(struct request *rq, struct place *place, const struct stat *wanted,
			     int fields)
{
	int r = protect_hard_links(rq, place, wanted, fields);
	if (r != 0)
		return MIN(r, 0);

	r = view_journal_keep(rq, place->fd, &place->status,
			      fields & FUSE_SET_ATTR_SIZE ? STEP_WRITTEN : STEP_ALTERED);
	if (r < 0)
		return r;

	node_observe(rq->node, &place->status);
	view_journal_changing(rq, &place->status, STEP_ALTERED);
	return change_finish_attributes(rq, place, set_fields(rq, place, wanted, fields));
}

static int set_attributes(struct request *rq, const struct stat *wanted, int fields,
			  struct attributes *reply)
{
	auto_place struct place place = PLACE_INIT;

	const bool only_mode = (fields & ~FUSE_SET_ATTR_CTIME) == FUSE_SET_ATTR_MODE &&
			       !(wanted->st_mode & S_IWOTH);

	int r = place_permit_node(rq, only_mode ? INTENT_CHMOD : INTENT_CHANGE, &place);
	if (r == 0)
		r = change_attributes(rq, &place, wanted, fields);
	else if (hook_rewrite_skips_attributes(rq, &place, wanted, fields))
		r = 0;
	if (r < 0)
		return r;

	reply->status = place.status;
	reply->timeout = entry_present(rq->guard, rq->node, &reply->status);
	return 0;
}

/* A system call changes one thing; the other fields are its side effects. */
static const struct request_type *operation_for(int fields)
{
	static const struct {
		int fields;
		struct request_type operation;
	} changes[] = {
		{ FUSE_SET_ATTR_SIZE, { "truncate", OP_RECORDED } },
		{ FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID, { "chown", OP_RECORDED } },
		{ FUSE_SET_ATTR_MODE, { "chmod", OP_RECORDED } },
		{ FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME, { "utimes", OP_RECORDED } },
	};

	for (size_t i = 0; i < COUNT_OF(changes); i++)
		if (fields & changes[i].fields)
			return &changes[i].operation;
	return &changes[1].operation; /* chown(-1, -1) */
}

void op_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *wanted, int fields,
		struct fuse_file_info *info)
{
	/* Only ftruncate is sure to come with a handle of ours. */
	const struct fuse_file_info *handle = fields & FUSE_SET_ATTR_SIZE ? info : NULL;
	struct attributes reply = { 0 };
	struct request rq;

	int r = request_begin(&rq, req, operation_for(fields), ino, NULL, handle);
	if (r == 0)
		r = set_attributes(&rq, wanted, fields, &reply);
	if (request_end(&rq, r))
		fuse_reply_attr(req, &reply.status, reply.timeout);
}

static int check_access(struct request *rq, int mask)
{
	auto_place struct place place = PLACE_INIT;
	const enum intent intent = mask & W_OK ? INTENT_CHANGE : mask ? INTENT_READ : INTENT_LOOK;

	/* This is how the kernel asks before a chdir. */
	if (rq->node->folder && mask == X_OK)
		rq->node->folder->was_entered = true;
	const int r = place_permit_node(rq, intent, &place);
	if (r < 0)
		return r;
	return checked(access(file_path_of(place.fd).text, mask));
}

void op_access(fuse_req_t req, fuse_ino_t ino, int mask)
{
	static const struct request_type operation = { "access", OP_PREDICTS };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = check_access(&rq, mask);
	request_finish(&rq, r);
}

static int measure(struct request *rq, struct statvfs *filesystem)
{
	auto_place struct place place = PLACE_INIT;

	const int r = place_of_node(rq, O_PATH, &place);
	if (r < 0)
		return r;
	return checked(fstatvfs(place.fd, filesystem));
}

void op_statfs(fuse_req_t req, fuse_ino_t ino)
{
	static const struct request_type operation = { "statfs", OP_NO_VERDICT };
	struct statvfs filesystem;
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = measure(&rq, &filesystem);
	if (request_end(&rq, r))
		fuse_reply_statfs(req, &filesystem);
}

#define CAPABILITIES "security.capability"
#define ACCESS_ACL "system.posix_acl_access"

/* With no NAME, lists the names. Returns the length. */
static int get(struct request *rq, const char *name, size_t size)
{
	auto_place struct place place = PLACE_INIT;

	/* The kernel asks before every write. The mount is nosuid, so they would mean nothing. */
	if (name && text_equal(name, CAPABILITIES))
		return -ENODATA;

	/* Labels and ACLs are part of what ls -l shows; other values may be secrets. */
	const bool is_status =
		!name || text_after(name, "security.") || text_after(name, "system.");
	const int r = place_permit_node(rq, is_status ? INTENT_LOOK : INTENT_READ, &place);
	if (r < 0)
		return r;

	const struct fd_path path = file_path_of(place.fd);
	return checked((int)(name ? getxattr(path.text, name, loop_scratch(), size)
				  : listxattr(path.text, loop_scratch(), size)));
}

static void reply_with(fuse_req_t req, const struct request_type *operation, fuse_ino_t ino,
		       const char *name, size_t size)
{
	struct request rq;

	int length = request_begin(&rq, req, operation, ino, NULL, NULL);
	if (length == 0)
		length = get(&rq, name, MIN(size, MAX_TRANSFER_BYTES));
	if (!request_end(&rq, length))
		return;
	if (size)
		fuse_reply_buf(req, loop_scratch(), (size_t)length);
	else
		fuse_reply_xattr(req, (size_t)length);
}

void op_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size)
{
	static const struct request_type of_value = { "getxattr", 0 };
	static const struct request_type before_write = { "getxattr", OP_NO_VERDICT };

	reply_with(req, text_equal(name, CAPABILITIES) ? &before_write : &of_value, ino, name,
		   size);
}

void op_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
	static const struct request_type operation = { "listxattr", OP_NO_VERDICT };

	reply_with(req, &operation, ino, NULL, size);
}

/* What setting or removing an attribute would give if that changes nothing; else 1. */
static int result_without_change(int fd, const char *name, const char *value, size_t size,
				 int flags)
{
	const int length =
		checked((int)getxattr(file_path_of(fd).text, name, loop_scratch(), XATTR_SIZE_MAX));

	if (length == -ENODATA && text_after(name, "user.") && (!value || (flags & XATTR_REPLACE)))
		return -ENODATA;
	if (length < 0 || !value)
		return 1;
	if (flags & XATTR_CREATE)
		return -EEXIST;
	return (size_t)length != size || memcmp(value, loop_scratch(), size) != 0;
}

/* With no VALUE, removes the attribute. */
static int set(struct request *rq, const char *name, const char *value, size_t size, int flags)
{
	auto_place struct place place = PLACE_INIT;

	rq->path2 = name;
	int r = place_permit_node(rq, INTENT_CHANGE, &place);
	if (r == 0 && value && text_equal(name, CAPABILITIES))
		r = refuse(&rq->refusal, RULE_SET_ID);
	/* An ACL can take any permission away. */
	if (r == 0 && value && text_equal(name, ACCESS_ACL))
		r = place_check_effects(rq, &place, STEP_CHANGE, 0);
	if (r < 0)
		return r;

	if (hard_links_are_possible(rq->node, &place.status)) {
		r = result_without_change(place.fd, name, value, size, flags);
		if (r <= 0)
			return r;
	}
	r = hard_links_break_for_attributes(rq, &place, text_equal(name, ACCESS_ACL));
	if (r < 0)
		return r;

	r = view_journal_keep(rq, place.fd, &place.status, STEP_ALTERED);
	if (r < 0)
		return r;

	const struct fd_path path = file_path_of(place.fd);
	node_observe(rq->node, &place.status);
	view_journal_changing(rq, &place.status, STEP_ALTERED);
	r = checked(value ? setxattr(path.text, name, value, size, flags)
			  : removexattr(path.text, name));
	return change_finish_attributes(rq, &place, r);
}

void op_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value, size_t size,
		 int flags)
{
	static const struct request_type operation = { "setxattr", OP_RECORDED };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = set(&rq, name, value, size, flags);
	if (!request_end(&rq, r))
		return;
	/* An ACL sets the mode too, which the kernel does not expect of us. */
	if (text_equal(name, ACCESS_ACL))
		fuse_lowlevel_notify_inval_inode(rq.guard->session, ino, -1, 0);
	fuse_reply_err(req, 0);
}

void op_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
	static const struct request_type operation = { "removexattr", OP_RECORDED };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = set(&rq, name, NULL, 0, 0);
	request_finish(&rq, r);
}
