#include <sys/xattr.h>

#include "fuse/core/change.h"
#include "fuse/core/hard_links.h"
#include "fuse/core/loop.h"
#include "fuse/journal/hooks.h"
#include "fuse/ops/ops.h"
#include "policy/moves.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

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

static void reply_with(fuse_req_t req, const struct operation *operation, fuse_ino_t ino,
		       const char *name, size_t size)
{
	struct request rq;
	const int length = request_begin(&rq, req, operation, ino, NULL, NULL)
				   ?: get(&rq, name, MIN(size, MAX_TRANSFER_BYTES));

	if (!request_end(&rq, length))
		return;
	if (size)
		fuse_reply_buf(req, loop_scratch(), (size_t)length);
	else
		fuse_reply_xattr(req, (size_t)length);
}

void op_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t size)
{
	static const struct operation of_value = { "getxattr", 0 };
	static const struct operation before_write = { "getxattr", OP_NO_VERDICT };

	reply_with(req, text_equal(name, CAPABILITIES) ? &before_write : &of_value, ino, name,
		   size);
}

void op_listxattr(fuse_req_t req, fuse_ino_t ino, size_t size)
{
	static const struct operation operation = { "listxattr", OP_NO_VERDICT };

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
	if (r == 0 && value && rq->node->folder && text_equal(name, ACCESS_ACL))
		r = moves_check_concealment(rq->guard->policy, rq->path, &rq->refusal);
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

	r = journal_keep(rq, place.fd, &place.status, STEP_ALTERED);
	if (r < 0)
		return r;

	const struct fd_path path = file_path_of(place.fd);
	node_observe(rq->node, &place.status);
	journal_changing(rq, &place.status, STEP_ALTERED);
	r = checked(value ? setxattr(path.text, name, value, size, flags)
			  : removexattr(path.text, name));
	return change_finish_attributes(rq, &place, r);
}

void op_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value, size_t size,
		 int flags)
{
	static const struct operation operation = { "setxattr", OP_RECORDED };
	struct request rq;

	if (!request_end(&rq, request_begin(&rq, req, &operation, ino, NULL, NULL)
				      ?: set(&rq, name, value, size, flags)))
		return;
	/* An ACL sets the mode too, which the kernel does not expect of us. */
	if (text_equal(name, ACCESS_ACL))
		fuse_lowlevel_notify_inval_inode(rq.guard->session, ino, -1, 0);
	fuse_reply_err(req, 0);
}

void op_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
	static const struct operation operation = { "removexattr", OP_RECORDED };
	struct request rq;

	request_finish(&rq, request_begin(&rq, req, &operation, ino, NULL, NULL)
				    ?: set(&rq, name, NULL, 0, 0));
}
