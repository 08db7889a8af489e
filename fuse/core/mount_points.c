/* Empty files and folders that exist only in the view, for a nested sandbox to mount on. */
#include "fuse/core/mount_points.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "fuse/core/entry.h"
#include "fuse/core/view_journal.h"
#include "policy/git_directory.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define WRITE_BITS (S_IWUSR | S_IWGRP | S_IWOTH)

/* The workspace does not change, so the audit must not say that a file was created or deleted. */
static const struct request_type making = { "mount-point", OP_LOCKS_FOLDER };
static const struct request_type removing = { "drop-mount-point", OP_LOCKS_FOLDER };

static struct mount_point *slot_of(struct guard *guard, const struct node *node)
{
	return &guard->mount_points[node->mount_point - 1];
}

static void free_slot(struct guard *guard, struct mount_point *slot)
{
	struct node *node = take_ptr(&slot->node);

	close(slot->fd);
	guard->open_files--;
	node->mount_point = 0;
	nodes_unhold(&guard->nodes, node);
}

static bool has_path(const struct node *node)
{
	for (const struct node_name *name = node->names; name; name = name->parent->names)
		if (name->former)
			return false;
	return true;
}

/* Returns a free slot, or NULL. Frees those whose node is removed, and forgotten by the kernel. */
static struct mount_point *find_free_slot(struct guard *guard)
{
	struct mount_point *found = NULL;

	for (size_t i = 0; i < MAX_MOUNT_POINTS; i++) {
		struct mount_point *slot = &guard->mount_points[i];
		const struct node *node = slot->node;

		if (node && node->lookups == 0 && node->holds == 1 && !has_path(node))
			free_slot(guard, slot);
		if (!slot->node && !found)
			found = slot;
	}
	return found;
}

/* What sandboxes cover as well: files that run code, and folders of credentials such as .aws. */
static bool is_protected_by_default(const struct place *place)
{
	const struct rule *rule = place->verdict.rule;

	if (!rule)
		return false;
	if (rule->kind == RULE_ALWAYS_BLOCKED || rule->kind == RULE_STRICT)
		return place->subject.is_folder;
	return rule->kind == RULE_RUNS_CODE || rule_is_gits(rule);
}

/* Not by request_caller, which names nobody while the audit is off. */
static bool is_from(struct request *rq, const char *program)
{
	struct caller caller;

	callers_identify(&rq->guard->callers, rq->thread, rq->now_ns, &caller);
	return text_equal(caller.program, program);
}

/* Claude Code makes a dozen of its own before it starts bubblewrap, and never removes them. */
static bool is_one_of_claudes(struct request *rq, const struct subject *subject)
{
	if (!subject->is_folder && !text_ends_with(subject->path, "objects/info/alternates"))
		return false;
	if (!is_from(rq, "claude"))
		return false;
	return subject->path_class.in_git_directory || path_below(subject->path, ".claude") ||
	       git_directory_is_complete(rq->guard->root_fd, "");
}

/*
 * At a protected path anyone may make one. A shell's redirection, which is neither exclusive
 * nor read-only, is spared the detour and refused at once; so is a tool, which must not report a
 * success. Elsewhere only the program tells a mount point from a file that is meant to stay.
 */
static bool looks_like_one(struct request *rq, const struct place *place, mode_t mode, int flags)
{
	const bool takes_no_data = S_ISDIR(mode) || !(mode & WRITE_BITS);

	if (!takes_no_data && !(flags & O_EXCL))
		return false;
	if (is_protected_by_default(place))
		return !calls_find(&rq->guard->calls, rq->thread);
	return is_one_of_claudes(rq, &place->subject) || (takes_no_data && is_from(rq, "bwrap"));
}

bool mount_point_is_wanted(struct request *rq, const struct place *place, mode_t mode, int flags)
{
	struct guard *guard = rq->guard;
	const struct rule *rule = place->verdict.rule;

	if (!policy_is_jailed(guard->policy) || place->subject.status ||
	    rule_protection(rule) == PROTECTION_HIDDEN || !(S_ISDIR(mode) || S_ISREG(mode)))
		return false;
	return looks_like_one(rq, place, mode, flags) && find_free_slot(guard) &&
	       guard->open_files < guard->max_open_files;
}

static int describe(int fd, mode_t mode, struct stat *ret_status)
{
	if (fstat(fd, ret_status) < 0)
		return last_error();
	ret_status->st_mode = mode;
	return 0;
}

static int enter(struct request *rq, int fd, mode_t mode, struct fuse_entry_param *ret_entry)
{
	struct place place = PLACE_INIT;

	int r = describe(fd, mode, &place.status);
	if (r == 0)
		r = entry_make(rq, rq->node, rq->name, &place, ret_entry);
	if (r < 0)
		return r;

	ret_entry->attr.st_nlink = 1;
	/* No event on disk would tell the kernel that the name has gone. */
	ret_entry->entry_timeout = 0;
	return 0;
}

int mount_point_make(struct request *rq, mode_t mode, struct fuse_entry_param *ret_entry)
{
	struct guard *guard = rq->guard;
	struct mount_point *slot = find_free_slot(guard);

	assert(slot);
	rq->operation = &making;
	mode &= S_IFMT | (ACCESSPERMS & ~fuse_req_ctx(rq->req)->umask);

	auto_close int fd = memfd_create("mount point", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return last_error();

	const int r = enter(rq, fd, mode, ret_entry);
	if (r < 0)
		return r;

	*slot = (struct mount_point){ nodes_get(&guard->nodes, ret_entry->ino), take_fd(&fd),
				      mode };
	slot->node->mount_point = (uint16_t)(slot - guard->mount_points + 1);
	slot->node->holds++;
	guard->open_files++;
	return 0;
}

struct node *mount_point_find(const struct node *folder, const char *name)
{
	const struct node_name *found = name_find(folder, name);

	return found && found->node->mount_point ? found->node : NULL;
}

int mount_point_look_up(struct request *rq, const struct node *node,
			struct fuse_entry_param *ret_entry)
{
	const struct mount_point *slot = slot_of(rq->guard, node);

	return enter(rq, slot->fd, slot->mode, ret_entry);
}

int mount_point_open(struct guard *guard, const struct node *node, struct stat *ret_status)
{
	const struct mount_point *slot = slot_of(guard, node);

	const int r = describe(slot->fd, slot->mode, ret_status);
	if (r < 0)
		return r;
	return checked(fcntl(slot->fd, F_DUPFD_CLOEXEC, 0));
}

void mount_point_present(const struct guard *guard, const struct node *node, struct stat *status)
{
	status->st_mode = guard->mount_points[node->mount_point - 1].mode;
	status->st_nlink = !node->names->former;
}

int mount_point_refuse(struct request *rq, const struct place *place)
{
	const int r =
		policy_permit(rq->guard->policy, &place->verdict, INTENT_CREATE, &rq->refusal);
	if (r < 0)
		return r;
	return refuse(&rq->refusal, RULE_MOUNT_POINT);
}

void mount_point_remove(struct guard *guard, const struct node *node)
{
	if (!node->names->former)
		name_detach(&guard->nodes, node->names);
}

void mount_point_unlink(struct request *rq, const struct node *node)
{
	rq->operation = &removing;
	mount_point_remove(rq->guard, node);
}

/* Makes FOLDER on disk in the request's node. */
static int make_folder(struct request *rq, struct node *folder)
{
	struct guard *guard = rq->guard;
	const char *name = folder->names->text;
	auto_place struct place place = PLACE_INIT;
	char path[PATH_MAX];

	int r = place_in_folder(rq, rq->node, name, true, path, &place);
	if (r == 0)
		r = place_permit_new(rq, &place, NULL);
	if (r == 0)
		r = view_journal_creating(rq, &place);
	if (r < 0)
		return r == -EEXIST ? request_retry(rq) : r;

	r = checked(mkdirat(place.fd, name, slot_of(guard, folder)->mode));
	auto_close int fd = r < 0 ? r : file_open_beneath(place.fd, name, O_PATH | O_DIRECTORY);
	r = fd < 0 ? fd : checked(fstat(fd, &place.status));
	view_journal_created(rq, r == 0 ? &place.status : NULL);
	guard_record(guard, (struct audit_event){ .op = "mkdir", .path = path, .bytes = -1 },
		     request_caller(rq), r, NULL);
	if (r < 0)
		return r;

	/* The node stays the same to the kernel, which would drop the mounts on a new one. */
	event_queue_count_own(&guard->events, rq->node, name);
	nodes_rebind(&guard->nodes, folder, &place.status);
	nodes_watch(&guard->nodes, folder, fd);
	free_slot(guard, slot_of(guard, folder));
	return 0;
}

int mount_point_make_real(struct request *rq, struct node *folder)
{
	struct node *subject = rq->node;

	if (!folder->mount_point)
		return 0;
	if (folder->names->former)
		return -ENOENT;

	rq->node = folder->names->parent;
	const int r = make_folder(rq, folder);
	rq->node = subject;
	if (r < 0)
		return r;
	return request_park(rq, 0, NULL);
}

void mount_points_release(struct guard *guard)
{
	for (size_t i = 0; i < MAX_MOUNT_POINTS; i++)
		if (guard->mount_points[i].node)
			free_slot(guard, &guard->mount_points[i]);
}
