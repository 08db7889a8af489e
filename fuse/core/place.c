/* Resolving a request's path, and judging it by policy and by others' reservations. */
#include "fuse/core/place.h"

#include <fcntl.h>

#include "fuse/core/consent.h"
#include "fuse/core/loop.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Whether LAST is the folder ID at PATH. The policy must be up to date. */
static bool last_folder_is(const struct last_folder *last, const struct policy *policy,
			   struct file_id id, const char *path)
{
	return last->fd >= 0 && last->epoch == policy_folders_epoch(policy) &&
	       file_id_compare(last->id, id) == 0 && text_equal(last->path, path);
}

/* Takes over FD, which was just opened as that folder, unless it returns false. */
static bool last_folder_replace(struct last_folder *last, const struct policy *policy,
				struct file_id id, const char *path, int fd)
{
	if (last->borrowers || !policy_follows_folder(policy, path))
		return false;

	last_folder_drop(last);
	last->fd = fd;
	last->epoch = policy_folders_epoch(policy);
	last->id = id;
	text_copy(last->path, sizeof(last->path), path);
	return true;
}

void last_folder_drop(struct last_folder *last)
{
	if (last->fd >= 0 && !last->borrowers)
		close(take_fd(&last->fd));
}

#define WALK_PATIENCE_NS (5 * NS_PER_SECOND)

static bool enter(struct request *rq)
{
	enforcer_enter(rq->guard->enforcer, &rq->pending_change);
	return enforcer_is_active(rq->guard->enforcer);
}

/* A file that has lost the name we know it by may have been given a reserved one. */
static bool may_have_other_name(const struct stat *status, bool is_moved_away)
{
	return !S_ISDIR(status->st_mode) && status->st_nlink > (is_moved_away ? 0 : 1);
}

/*
 * Finding a file's other names can take a walk, between whose parts other requests are served.
 * If the tree keeps adding to it, the check itself does the rest at one go.
 */
static int gather_names(struct request *rq, const struct stat *status, bool is_moved_away)
{
	if (!may_have_other_name(status, is_moved_away) ||
	    enforcer_scan_some(rq->guard->enforcer) ||
	    rq->now_ns - loop_delivery()->arrived_ns > WALK_PATIENCE_NS)
		return 0;
	return request_park(rq, clock_monotonic_ns() + NS_PER_MS, NULL);
}

static int check_change(struct enforcer *enforcer, const char *path, const struct stat *status,
			bool is_moved_away, struct refusal *refusal)
{
	const struct fs_change change = { .kind = STEP_CHANGE, .path = path, .status = status };

	const int r = enforcer_check(enforcer, &change, refusal);
	return r == 0 && is_moved_away && may_have_other_name(status, true)
		       ? enforcer_check_file(enforcer, status, refusal)
		       : r;
}

/* For a rename, a hard link or a new symbolic link. */
static int reserved_check_naming(struct request *rq, const struct fs_change *change)
{
	if (!enter(rq))
		return 0;
	if (change->kind == STEP_LINK) {
		const int r = gather_names(rq, change->status, false);
		if (r < 0)
			return r;
	}
	return enforcer_check(rq->guard->enforcer, change, &rq->refusal);
}

/* For an INTENT that policy has allowed on PLACE. */
static int reserved_check_place(struct request *rq, const struct place *place, enum intent intent)
{
	const struct subject *subject = &place->subject;
	struct fs_change change = { .path = subject->path, .status = subject->status };

	if (intent < INTENT_CHANGE || !enter(rq))
		return 0;
	if (intent != INTENT_CREATE && intent != INTENT_DELETE) {
		const int r = gather_names(rq, change.status, place->is_moved_away);
		if (r < 0)
			return r;
		return check_change(rq->guard->enforcer, change.path, change.status,
				    place->is_moved_away, &rq->refusal);
	}

	change.kind = intent == INTENT_CREATE ? STEP_CREATE : STEP_REMOVE;
	change.mode = subject->is_folder ? S_IFDIR : S_IFREG;
	return enforcer_check(rq->guard->enforcer, &change, &rq->refusal);
}

unsigned reserved_epoch(const struct guard *guard)
{
	return guard_epoch(guard) + enforcer_epoch(guard->enforcer);
}

static bool has_moved(const struct guard *guard, const struct node *node, const char *path)
{
	struct stat named;

	return file_stat_beneath(guard->root_fd, path, &named) < 0 || !node_is(node, &named);
}

static int check_open_file(struct request *rq, const struct stat *status)
{
	struct place place = { .subject = { .path = rq->path, .status = status } };

	const int r = node_path(rq->node, rq->path);
	if (r < 0)
		return r;

	rq->has_path = true;
	place.is_moved_away = has_moved(rq->guard, rq->node, rq->path);
	return reserved_check_place(rq, &place, INTENT_CHANGE);
}

static int check_other_names(struct request *rq, const struct stat *status)
{
	const int r = gather_names(rq, status, false);
	if (r < 0)
		return r;
	return enforcer_check_file(rq->guard->enforcer, status, &rq->refusal);
}

static int spare_earlier_stores(struct request *rq, int refused)
{
	struct enforcer *enforcer = rq->guard->enforcer;

	if (!rq->is_write_back || !rq->refusal.rule || !enforcer_awaits_pages(enforcer)) {
		/* A mapping keeps the bytes that were refused; the next open must not get them. */
		rq->node->pages_trusted = false;
		return refused;
	}

	enforcer_backdate(enforcer, &rq->pending_change);
	rq->refusal.rule = NULL;
	return 0;
}

int reserved_check_handle(struct request *rq, const struct stat *status)
{
	struct handle *handle = rq->handle;

	if (!enter(rq))
		return 0;

	const unsigned epoch = reserved_epoch(rq->guard);
	if (handle->free_epoch == epoch && status->st_nlink <= 1)
		return 0;

	const int r = handle->free_epoch == epoch ? check_other_names(rq, status)
						  : check_open_file(rq, status);
	if (r < 0)
		return spare_earlier_stores(rq, r);

	handle->free_epoch = epoch;
	return 0;
}

bool reserved_awaits_pages(struct guard *guard, const struct handle *handle)
{
	ASSERT_HELD(&guard->lock);

	struct refusal refusal = { 0 };
	char path[PATH_MAX];
	struct stat status;

	if (fstat(handle->fd, &status) < 0 || node_path(handle->node, path) < 0)
		return false;

	check_change(guard->enforcer, path, &status, has_moved(guard, handle->node, path),
		     &refusal);
	return refusal.rule && enforcer_awaits_pages(guard->enforcer);
}

static bool means_gone(int code)
{
	/* ENXIO: a socket stands there now. */
	return code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -ENXIO;
}

/* Opens PATH, or gives -ESTALE if that is no longer NODE. */
static int open_verified(const struct guard *guard, const struct node *node, const char *path,
			 int flags, struct stat *ret_status)
{
	auto_close int fd = file_open_beneath(guard->root_fd, path, flags | O_NOFOLLOW);
	if (fd < 0)
		return means_gone(fd) ? -ESTALE : fd;
	if (fstat(fd, ret_status) < 0)
		return last_error();
	return node_is(node, ret_status) ? take_fd(&fd) : -ESTALE;
}

static int open_held(const struct guard *guard, const struct node *node, int flags,
		     struct stat *ret_status)
{
	const int held = nodes_held_fd(&guard->nodes, node);

	if (held < 0)
		return -ESTALE;
	if (fstat(held, ret_status) < 0)
		return last_error();
	if (node->kept)
		ret_status->st_nlink = 0;
	return file_reopen(held, flags);
}

/* Opens the node by the first of its names that is still good, and gives that name and its path. */
static int open_node(const struct request *rq, int flags, char path[static PATH_MAX],
		     const struct node_name **ret_name, struct place *place)
{
	struct stat *ret_status = &place->status;
	const struct guard *guard = rq->guard;
	const struct node *node = rq->node;
	const struct node_name *name = node->names;
	int fd;

	if (node->mount_point) {
		*ret_name = name;
		const int r = name_path(name, path);
		return r < 0 ? r : mount_point_open(rq->guard, node, ret_status);
	}

	do {
		*ret_name = name;
		fd = name_path(name, path);
		if (fd == 0)
			fd = open_verified(guard, node, path, flags, ret_status);
	} while (fd == -ESTALE && name && (name = name->next));

	/* An open by a name that the kernel has cached is meant for what has that name now. */
	if (fd == -ESTALE && (rq->operation->traits & OP_OPENS) && !request_find_retry(rq))
		return fd;

	/* An open file outlives its name, and the permissions of the folders above it. */
	if (fd == -ESTALE || (fd == -EACCES && (flags & O_PATH))) {
		const int held = open_held(guard, node, flags, ret_status);

		place->is_moved_away = true;
		return held == -ESTALE ? fd : held;
	}
	return fd;
}

/* The class of PATH, an entry of FOLDER, worked out from FOLDER's cached class. */
static struct path_class path_class_of(const struct guard *guard, struct node *folder, char *path,
				       bool is_folder)
{
	char *slash = strrchr(path, '/');

	if (slash)
		*slash = '\0';
	const struct path_class *above = guard_path_class(guard, folder, slash ? path : "");
	if (slash)
		*slash = '/';
	return policy_step(guard->policy, above, path, is_folder);
}

static void judge_node(struct request *rq, const struct node_name *name, struct place *place)
{
	struct guard *guard = rq->guard;
	struct node *node = rq->node;
	const bool is_folder = node->folder;
	const int64_t modified_ns = timespec_to_ns(place->status.st_mtim);

	place->is_mount_point = node->mount_point;
	place->subject = (struct subject){
		.path = rq->path,
		.path_class = is_folder ? *guard_path_class(guard, node, rq->path)
					: path_class_of(guard, name->parent, rq->path, false),
		.is_folder = is_folder,
		.status = &place->status,
	};
	if (place->status.st_nlink == 0 && node->excused_ns) {
		/* The exemption went with the file's name, but holds while the file is unchanged.
		 */
		place->verdict = node->excused_ns == modified_ns
					 ? (struct verdict){ .exemption = rule_of(RULE_CREATED),
							     .provisional = true }
					 : (struct verdict){ .rule = rule_of(RULE_BY_NAME) };
		return;
	}

	place->verdict = policy_judge(guard->policy, &place->subject);
	if (place->verdict.provisional)
		node->excused_ns = modified_ns;
}

int place_of_node(struct request *rq, int flags, struct place *place)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	const struct node_name *name;

	place->fd = open_node(rq, flags, rq->path, &name, place);
	rq->has_path = true;
	if (place->fd < 0)
		return place->fd == -ESTALE ? request_retry(rq) : place->fd;

	judge_node(rq, name, place);
	return 0;
}

static int ask_policy(struct request *rq, struct place *place, enum intent intent)
{
	struct policy *policy = rq->guard->policy;
	const struct verdict asking = place->verdict;

	if (place->is_mount_point && intent < INTENT_CHANGE)
		return 0;
	/* Of a folder, only access() gets here: a change makes it real first. */
	if (place->is_mount_point && !place->subject.is_folder)
		return mount_point_refuse(rq, place);
	if (rule_protection(asking.rule) != PROTECTION_ASK || asking.of_folder ||
	    intent == INTENT_LOOK)
		return policy_permit(policy, &asking, intent, &rq->refusal);

	/* The person is not troubled with what would be refused anyway. */
	place->subject.path_class.granted = true;
	place->verdict = policy_judge(policy, &place->subject);
	const int r = policy_permit(policy, &place->verdict, intent, &rq->refusal);
	if (r < 0)
		return r;
	return consent_obtain(rq, &asking, intent);
}

int place_permit(struct request *rq, struct place *place, enum intent intent)
{
	const int r = ask_policy(rq, place, intent);
	if (r < 0)
		return r;
	return reserved_check_place(rq, place, intent);
}

int place_check_effects(struct request *rq, const struct place *place, enum step_kind kind,
			mode_t mode)
{
	const struct fs_change change = { kind, place->subject.path, &place->status, NULL, mode };
	const struct fs_change_subjects subjects = { .at = &place->subject };

	return fs_change_check_effects(rq->guard->policy, &change, &subjects, &rq->refusal);
}

int place_permit_move(struct request *rq, const struct fs_change *change,
		      const struct fs_change_subjects *subjects)
{
	const int r = fs_change_check_effects(rq->guard->policy, change, subjects, &rq->refusal);
	if (r < 0)
		return r;
	return reserved_check_naming(rq, change);
}

int place_permit_new(struct request *rq, struct place *place, const char *link_text)
{
	struct fs_change change = { .kind = STEP_CREATE, .path = place->subject.path };
	const struct fs_change_subjects subjects = { .at = &place->subject };
	struct refusal unrecorded;

	if (place->subject.status &&
	    policy_permit(rq->guard->policy, &place->verdict, INTENT_LOOK, &unrecorded) == 0)
		return -EEXIST;

	int r = place_permit(rq, place, INTENT_CREATE);
	if (r < 0)
		return r;

	/* Where a link leads is judged once its folder is on disk, when the request starts over. */
	if (link_text && !rq->node->mount_point) {
		change.path2 = link_text;
		change.mode = S_IFLNK;
	}
	r = fs_change_check_effects(rq->guard->policy, &change, &subjects, &rq->refusal);
	if (r < 0)
		return r;
	if (change.path2)
		return reserved_check_naming(rq, &change);
	return mount_point_make_real(rq, rq->node);
}

int place_permit_node(struct request *rq, enum intent intent, struct place *place)
{
	if (rq->node->kept && intent == INTENT_CHANGE)
		return request_retry(rq);
	if (rq->node->folder && intent >= INTENT_CHANGE && !(rq->operation->traits & OP_PREDICTS)) {
		const int r = mount_point_make_real(rq, rq->node);
		if (r < 0)
			return r;
	}
	const int r = place_of_node(rq, O_PATH, place);
	if (r < 0)
		return r;
	return place_permit(rq, place, intent);
}

static int open_folder(struct guard *guard, const struct node *folder, const char *path,
		       struct place *place)
{
	struct last_folder *last = &guard->last_folder;

	if (folder->mount_point) {
		place->fd = mount_point_open(guard, folder, &place->status);
		return MIN(place->fd, 0);
	}
	if (!last_folder_is(last, guard->policy, folder->id, path)) {
		place->fd =
			open_verified(guard, folder, path, O_PATH | O_DIRECTORY, &place->status);
		if (place->fd < 0 || folder->id.device != guard->nodes.root->id.device ||
		    !last_folder_replace(last, guard->policy, folder->id, path, place->fd))
			return MIN(place->fd, 0);
	}
	place->fd = last->fd;
	place->lender = last;
	last->borrowers++;
	return 0;
}

static int enter_folder(struct request *rq, struct node *folder, char path[static PATH_MAX],
			struct place *place)
{
	struct guard *guard = rq->guard;

	int r = node_path(folder, path);
	if (r == 0)
		r = open_folder(guard, folder, path, place);
	if (r < 0)
		return r == -ESTALE ? request_retry(rq) : r;

	place->subject =
		(struct subject){ path, *guard_path_class(guard, folder, path), true, NULL };
	place->verdict = policy_judge(guard->policy, &place->subject);
	return place_permit(rq, place, INTENT_READ);
}

int place_in_folder(struct request *rq, struct node *folder, const char *name, bool as_folder,
		    char path[static PATH_MAX], struct place *place)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct policy *policy = rq->guard->policy;

	int r = enter_folder(rq, folder, path, place);
	if (path_push(path, name) < 0)
		return -ENAMETOOLONG;
	if (r == 0 && folder->mount_point)
		r = -ENOENT;
	if (r == 0)
		r = checked(fstatat(place->fd, name, &place->status, AT_SYMLINK_NOFOLLOW));

	const bool exists = r == 0;
	if (!exists && (r != -ENOENT || rq->refusal.rule))
		return r;

	const bool is_folder = exists ? S_ISDIR(place->status.st_mode) : as_folder;
	place->subject = (struct subject){
		.path = path,
		.path_class = policy_step(policy, &place->subject.path_class, path, is_folder),
		.is_folder = is_folder,
		.status = exists ? &place->status : NULL,
	};
	place->verdict = policy_judge(policy, &place->subject);
	return 0;
}

int place_of_name(struct request *rq, bool as_folder, struct place *place)
{
	rq->has_path = true;
	return place_in_folder(rq, rq->node, rq->name, as_folder, rq->path, place);
}

int place_recheck_handle(struct request *rq, enum intent intent)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct handle *handle = rq->handle;
	const struct node_name *name = handle->node->names;

	if (!handle->provisional && handle->judged_epoch == guard_epoch(rq->guard))
		return 0;

	struct place place = PLACE_INIT;
	int r = checked(fstat(handle->fd, &place.status));
	if (r == 0)
		r = name_path(name, rq->path);
	if (r < 0)
		return r;
	rq->has_path = true;

	judge_node(rq, name, &place);
	r = ask_policy(rq, &place, intent);
	/* Whoever writes to a mount point wanted a real file, and must not be left an empty one. */
	if (r < 0 && place.is_mount_point)
		mount_point_remove(rq->guard, handle->node);
	if (r < 0)
		return r == -ENOENT ? -EACCES : r;

	handle->provisional = place_provisional(&place);
	/* One verdict must cover both reading and writing before it can be relied on. */
	if (!place.verdict.rule || (handle->flags & O_ACCMODE) == O_RDONLY)
		handle->judged_epoch = guard_epoch(rq->guard);
	return 0;
}

void place_note_own_change(struct request *rq, struct node *node, const struct rule *provisional,
			   const struct stat *status)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	char path[PATH_MAX];

	node->told = stamp_of(status);
	node->own_round = rq->guard->nodes.round;
	if (!provisional)
		return;

	node->excused_ns = node->told.modified_ns;
	if (!node->names->former && node_path(node, path) == 0)
		policy_vouch(rq->guard->policy, path, provisional, status);
}
