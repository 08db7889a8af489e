/* The handlers for lookup, forget and readlink. */
#include <fcntl.h>

#include "fuse/core/entry.h"
#include "fuse/ops/ops.h"
#include "policy/links.h"
#include "shared/fs/file.h"

#define PIN_ATTEMPTS 16

/*
 * The kernel retries only once, so the file that a retry finds must still be there when the
 * operation follows, even if it is replaced again meanwhile. RET_PIN then holds that very file.
 */
static int find_name(struct request *rq, struct place *place, int *ret_pin)
{
	for (int attempt = 1;; attempt++) {
		const int r = place_of_name(rq, false, place);
		if (r < 0 || !place->subject.status || place->subject.is_folder ||
		    rule_protection(place->verdict.rule) >= PROTECTION_BLOCKED ||
		    !request_find_retry(rq) || attempt > PIN_ATTEMPTS)
			return r;

		auto_close int fd = file_open_beneath(place->fd, rq->name, O_PATH | O_NOFOLLOW);
		struct stat status;

		if (fd >= 0 && fstat(fd, &status) == 0 &&
		    file_id_matches(file_id_of(&status), &place->status)) {
			*ret_pin = take_fd(&fd);
			return 0;
		}
		place_release(place);
	}
}

static int look_up(struct request *rq, struct fuse_entry_param *entry)
{
	struct nodes *nodes = &rq->guard->nodes;
	auto_place struct place place = PLACE_INIT;
	auto_close int pin = -EBADF;

	int r = find_name(rq, &place, &pin);
	if (r == 0 && !place.subject.status) {
		const struct node *mount_point = mount_point_find(rq->node, rq->name);

		if (mount_point)
			return mount_point_look_up(rq, mount_point, entry);
	}
	if (r == 0)
		r = place.subject.status ? place_permit(rq, &place, INTENT_LOOK) : -ENOENT;

	struct node_name *gone = r == -ENOENT ? name_find(rq->node, rq->name) : NULL;
	if (gone && !rq->refusal.rule)
		event_queue_add_loss(&rq->guard->events, gone->node);
	name_detach(nodes, gone);

	/* That a name is missing may be cached. That it is hidden is recorded each time. */
	if (r == -ENOENT && !rq->refusal.rule) {
		request_end_retry(rq);
		/* The replayer has to be asked for a name whose deletion it is about to repeat. */
		if (event_queue_is_current(&rq->guard->events, rq->node, rq->name))
			return r;
		entry->entry_timeout = entry_name_timeout(rq->guard, rq->node);
		return entry->entry_timeout > 0 ? 0 : r;
	}

	if (r == 0)
		r = entry_make(rq, rq->node, rq->name, &place, entry);
	if (r < 0 || pin < 0)
		return r;

	/* A cached name would lead later opens to the pinned file, after it has been replaced. */
	entry->entry_timeout = 0;
	nodes_pin(nodes, nodes_get(nodes, entry->ino), take_fd(&pin));
	return 0;
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	static const struct request_type operation = { "lookup", OP_LOCKS_FOLDER };
	struct fuse_entry_param entry = { 0 };
	struct request rq;

	int r = request_begin(&rq, req, &operation, parent, name, NULL);
	if (r == 0)
		r = look_up(&rq, &entry);
	if (request_end(&rq, r))
		fuse_reply_entry(req, &entry);
}

void op_forget_multi(fuse_req_t req, size_t count, struct fuse_forget_data *forgets)
{
	struct guard *guard = fuse_req_userdata(req);

	guard_lock(guard);
	for (size_t i = 0; i < count; i++)
		nodes_forget(&guard->nodes, nodes_get(&guard->nodes, forgets[i].ino),
			     forgets[i].nlookup);
	guard_unlock(guard);
	fuse_reply_none(req);
}

void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
	op_forget_multi(req, 1, &(struct fuse_forget_data){ ino, lookups });
}

/* A blocked link may be read: git compares it, and its target has inherited the protection. */
static int read_link(struct request *rq, char text[static PATH_MAX])
{
	auto_place struct place place = PLACE_INIT;

	int r = place_permit_node(rq, INTENT_LOOK, &place);
	if (r == 0)
		r = file_read_link(place.fd, "", text);

	if (r < 0)
		return r;
	return links_present(rq->guard->policy, rq->path, text, &rq->refusal);
}

void op_readlink(fuse_req_t req, fuse_ino_t ino)
{
	static const struct request_type operation = { "readlink", 0 };
	char text[PATH_MAX];
	struct request rq;

	int r = request_begin(&rq, req, &operation, ino, NULL, NULL);
	if (r == 0)
		r = read_link(&rq, text);
	if (request_end(&rq, r))
		fuse_reply_readlink(req, text);
}
