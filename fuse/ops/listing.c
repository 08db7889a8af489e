/*
 * The handlers that list folders. They keep no state: the kernel sends no opendir, and each request
 * reopens the folder and seeks to the filesystem's own offset, so offsets are as stable as they are
 * on the disk.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "fuse/core/entry.h"
#include "fuse/core/loop.h"
#include "fuse/ops/ops.h"
#include "shared/fs/draft.h"
#include "shared/fs/path.h"

struct listing_reply {
	bool with_attributes;
	char *bytes;
	size_t size;
	size_t used;
};

static size_t put_entry(fuse_req_t req, const struct listing_reply *page, size_t room,
			const struct dirent64 *dirent, const struct fuse_entry_param *entry)
{
	char *at = page->bytes + page->used;

	return page->with_attributes
		       ? fuse_add_direntry_plus(req, at, room, dirent->d_name, entry, dirent->d_off)
		       : fuse_add_direntry(req, at, room, dirent->d_name, &entry->attr,
					   dirent->d_off);
}

/*
 * A name whose path is too long cannot be looked up. It is listed all the same, so that a program
 * meets that error rather than missing a file. The rules read paths of any length.
 */
static bool is_listed_beyond_reach(const struct request *rq, const struct place *folder,
				   const char *name, bool is_folder)
{
	char path[PATH_MAX + 1 + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", rq->path, name);
	const struct path_class path_class =
		policy_step(rq->guard->policy, &folder->subject.path_class, path, is_folder);
	return rule_protection(path_class_rule(&path_class, is_folder)) != PROTECTION_HIDDEN;
}

/* The watcher keeps such a name true in the kernel, so a listing need not stat it. */
static bool is_cached(const struct request *rq, const char *name, const struct stat *listed)
{
	const struct node_name *known =
		node_is_watched(rq->node) ? name_find(rq->node, name) : NULL;

	return known && known->node->type == listed->st_mode &&
	       entry_inode_number(rq->guard, known->node->id) == listed->st_ino;
}

/* Fills in ENTRY as far as possible. False if the name is not to be listed. */
static bool describe(struct request *rq, const struct place *folder,
		     const struct listing_reply *page, const char *name,
		     struct fuse_entry_param *entry)
{
	struct policy *policy = rq->guard->policy;
	struct place child = { .fd = folder->fd };
	char path[PATH_MAX];

	const bool looks = !is_cached(rq, name, &entry->attr);
	const bool has_status =
		looks && fstatat(folder->fd, name, &child.status, AT_SYMLINK_NOFOLLOW) == 0;
	if (looks && !has_status && errno == ENOENT)
		return false;

	const bool is_folder = S_ISDIR(has_status ? child.status.st_mode : entry->attr.st_mode);
	/* Its own call knows the name. Whoever walks the tree would find half a file. */
	if (!is_folder && draft_is_on(name, policy_device(policy)))
		return false;
	if (path_join(path, rq->path, name) < 0)
		return is_listed_beyond_reach(rq, folder, name, is_folder);

	child.subject = (struct subject){
		.path = path,
		.path_class = policy_step(policy, &folder->subject.path_class, path, is_folder),
		.is_folder = is_folder,
		.status = has_status ? &child.status : NULL,
	};
	child.verdict = policy_judge(policy, &child.subject);

	struct refusal unrecorded;
	if (policy_permit(policy, &child.verdict, INTENT_LOOK, &unrecorded) < 0)
		return false;
	/* An entry without a node is listed all the same, and looked up when it is needed. */
	if (has_status && page->with_attributes)
		entry_make(rq, rq->node, name, &child, entry);
	return true;
}

/* False when the page is full. */
static bool add_entry(struct request *rq, const struct place *folder, struct listing_reply *page,
		      const struct dirent64 *dirent)
{
	const size_t room = page->size - page->used;
	struct fuse_entry_param entry = {
		.attr.st_ino = entry_inode_number(
			rq->guard, (struct file_id){ rq->node->id.device, dirent->d_ino }),
		.attr.st_mode = DTTOIF(dirent->d_type),
	};

	if (put_entry(rq->req, page, 0, dirent, &entry) > room)
		return false;
	if (path_is_dots(dirent->d_name) || describe(rq, folder, page, dirent->d_name, &entry))
		page->used += put_entry(rq->req, page, room, dirent, &entry);
	return true;
}

static int fill(struct request *rq, const struct place *folder, struct listing_reply *page)
{
	_Alignas(struct dirent64) char batch[8 * KIB];
	/* The kernel's entries are several times the size of the disk's. */
	const size_t batch_size = MIN(sizeof(batch), MAX(page->size / 4, sizeof(struct dirent64)));

	for (;;) {
		const ssize_t length = getdents64(folder->fd, batch, batch_size);
		if (length <= 0)
			return length < 0 && page->used == 0 ? last_error() : 0;

		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *dirent = (const void *)(batch + at);

			if (!add_entry(rq, folder, page, dirent))
				return 0;
			at += dirent->d_reclen;
		}
	}
}

static int list(struct request *rq, off_t offset, struct listing_reply *page)
{
	struct guard *guard = rq->guard;
	auto_place struct place folder = PLACE_INIT;

	int r = place_of_node(rq, O_RDONLY | O_DIRECTORY, &folder);
	if (r == 0)
		r = place_permit(rq, &folder, INTENT_READ);
	if (r < 0)
		return r == -ESTALE ? -ENOENT : r; /* the kernel does not retry a listing */
	if (folder.is_mount_point)
		return 0;
	if (offset && lseek(folder.fd, offset, SEEK_SET) < 0)
		return last_error();

	/* A cached listing has no timeout, so an unwatched one is dropped in a moment. */
	if (!node_is_watched(rq->node)) {
		invalidations_add_node(&guard->deferred, nodes_id(&guard->nodes, rq->node));
		eventfd_write(guard->invalidations_fd, 1);
	}
	return fill(rq, &folder, page);
}

static void reply_page(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		       bool with_attributes)
{
	static const struct request_type operation = { "list", OP_LOCKS_FOLDER };
	struct listing_reply page = { with_attributes, loop_scratch(),
				      MIN(size, MAX_TRANSFER_BYTES), 0 };
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = list(&rq, offset, &page);
	if (request_end(&rq, r))
		fuse_reply_buf(req, page.bytes, page.used);
}

void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		UNUSED struct fuse_file_info *info)
{
	reply_page(req, ino, size, offset, false);
}

void op_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		    UNUSED struct fuse_file_info *info)
{
	reply_page(req, ino, size, offset, true);
}

static int open_folder(struct request *rq)
{
	auto_place struct place folder = PLACE_INIT;

	const int r = place_of_node(rq, O_RDONLY | O_DIRECTORY, &folder);
	if (r < 0)
		return r;
	return place_permit(rq, &folder, INTENT_READ);
}

void op_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	static const struct request_type operation = { "opendir", 0 };
	const struct guard *guard = fuse_req_userdata(req);
	struct request rq;

	/* On ENOSYS the kernel stops asking, and caches listings; an answer prevents that. */
	if (guard->config->audit_level != AUDIT_LEVEL_ALL) {
		fuse_reply_err(req, ENOSYS);
		return;
	}

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = open_folder(&rq);
	if (request_end(&rq, r))
		fuse_reply_open(req, info);
}
