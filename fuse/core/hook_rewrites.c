/* Letting installers rewrite git hooks with the content that they already have. */
#include "fuse/core/hook_rewrites.h"

#include "fuse/core/change.h"
#include "policy/git/files.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define HUSKY_STUBS ".husky/_"

struct removed_hook {
	struct path_key key;
	mode_t mode;
	size_t length;
	char bytes[];
};

/* What the audit calls a request that is answered with no effect. */
static const struct request_type looking = { "getattr", OP_NO_VERDICT };

static bool is_hook(const struct request *rq, const struct place *place)
{
	const struct rule *rule = place->verdict.rule;

	if (!rule || place->is_mount_point || !policy_is_jailed(rq->guard->policy) ||
	    rq->guard->config->read_only ||
	    (place->subject.status && !S_ISREG(place->status.st_mode)))
		return false;
	return rule->kind == RULE_GIT_HOOK ||
	       (rule->kind == RULE_RUNS_CODE && path_below(place->subject.path, HUSKY_STUBS));
}

/* Not if the refusal had another cause, such as a reservation or the folder's rule. */
static bool is_refused_as_hook(const struct request *rq, const struct place *place)
{
	return rq->refusal.rule == place->verdict.rule && is_hook(rq, place) &&
	       !calls_find(&rq->guard->calls, rq->thread);
}

static bool lift_refusal(struct request *rq)
{
	rq->refusal.rule = NULL;
	return true;
}

/* What cannot be read cannot be mapped, so every write is seen. */
static bool only_overwrites(int flags)
{
	return (flags & (O_ACCMODE | O_APPEND)) == O_WRONLY;
}

static int read_hook(int fd, struct content *ret_content)
{
	auto_close const int readable = file_reopen(fd, O_RDONLY | O_NONBLOCK);
	if (readable < 0)
		return readable;

	const ssize_t length = file_read_all(readable, MAX_HOOK_BYTES, &ret_content->bytes);
	if (length < 0)
		return (int)length;

	ret_content->length = (size_t)length;
	return 0;
}

bool hook_rewrite_admits_open(struct request *rq, const struct place *place, int flags)
{
	return only_overwrites(flags) && is_refused_as_hook(rq, place) && lift_refusal(rq);
}

static void await(struct handle *handle, enum hook_rewrite state)
{
	handle->hook_rewrite = state;
	handle->judged_epoch = 0; /* so that any other change is judged, and refused */
}

int hook_rewrite_open(struct request *rq, const struct place *place, int flags)
{
	static const struct request_type comparing = { "read", OP_RECORDED | OP_OPENS };

	auto_close int fd = file_reopen(place->fd, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		return fd;

	const int r = handle_open(rq, &fd, flags, NULL);
	if (r < 0)
		return r;

	rq->operation = &comparing;
	await(rq->handle, HOOK_REWRITE_AWAITED);
	return 0;
}

static const struct removed_hook *find_removed(const struct request *rq, const struct place *place)
{
	return path_map_get(&rq->guard->removed_hooks, place->subject.path);
}

/* A program that only takes the name gets an empty hook, or the same one. */
static bool is_lfs_installing(struct request *rq)
{
	struct caller caller;

	if (!git_lfs_installs(rq->name))
		return false;

	callers_identify(&rq->guard->callers, rq->thread, rq->now_ns, &caller);
	return text_equal(caller.program, "git-lfs");
}

bool hook_rewrite_admits_creation(struct request *rq, const struct place *place, int flags)
{
	if (!only_overwrites(flags) || place->subject.status || !is_refused_as_hook(rq, place))
		return false;
	return (find_removed(rq, place) || is_lfs_installing(rq)) && lift_refusal(rq);
}

int hook_rewrite_restore(struct request *rq, const struct place *place, int fd)
{
	const struct removed_hook *removed = find_removed(rq, place);

	if (!removed || !is_hook(rq, place))
		return 0;

	const int r = file_write_all(fd, removed->bytes, removed->length);
	return r < 0 ? r : checked(fchmod(fd, removed->mode));
}

void hook_rewrite_await(struct request *rq, const struct place *place)
{
	if (find_removed(rq, place))
		await(rq->handle, HOOK_REWRITE_AWAITED);
	else
		await(rq->handle, HOOK_REWRITE_AWAITED_FROM_LFS);
}

static int fill(struct request *rq, const struct content *content)
{
	struct change change = { .fd = rq->handle->fd };

	int r = change_prepare(rq, &change);
	if (r == 0)
		r = change_start(rq, &change, (off_t)content->length);
	if (r < 0)
		return r;

	r = checked((int)pwrite(change.fd, content->bytes, content->length, 0));
	change_finish(rq, &change);
	handle_count_written(rq->handle, MAX(r, 0));
	return r;
}

static bool is_equivalent(const char *name, const struct content *a, const struct content *b)
{
	if (a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0)
		return true;
	return git_lfs_is_stock_hook(name, a) && git_lfs_is_stock_hook(name, b);
}

int hook_rewrite_write(struct request *rq, const struct iovec *data, off_t offset)
{
	const struct content written = { data->iov_base, data->iov_len };
	const char *name = rq->node->names->text;
	struct handle *handle = rq->handle;
	auto_content struct content present = { 0 };

	if (handle->hook_rewrite == HOOK_REWRITE_AWAITED)
		handle->hook_rewrite = HOOK_REWRITE_JUDGED;
	if (offset != 0 || read_hook(handle->fd, &present) < 0)
		return refuse(&rq->refusal, RULE_GIT_HOOK);
	if (is_equivalent(name, &present, &written))
		return (int)written.length;
	if (handle->hook_rewrite == HOOK_REWRITE_AWAITED_FROM_LFS && present.length == 0 &&
	    git_lfs_is_stock_hook(name, &written))
		return fill(rq, &written);
	return refuse(&rq->refusal, RULE_GIT_HOOK);
}

static bool is_being_rewritten(const struct node *node)
{
	const struct handle *handle;

	LIST_FOREACH(handle, &node->handles, in_node)
		if (handle->hook_rewrite)
			return true;
	return false;
}

/* Node's copyFile truncates, and copies the mode, owner and times. Others set the mode later. */
bool hook_rewrite_skips_attributes(struct request *rq, const struct place *place,
				   const struct stat *wanted, int fields)
{
	const bool keeps_mode = (fields & ~FUSE_SET_ATTR_CTIME) == FUSE_SET_ATTR_MODE &&
				!((wanted->st_mode ^ place->status.st_mode) & ALLPERMS);

	if (!is_refused_as_hook(rq, place) || ((fields & FUSE_SET_ATTR_SIZE) && wanted->st_size))
		return false;
	if (!keeps_mode && !is_being_rewritten(rq->node))
		return false;

	rq->operation = &looking;
	return lift_refusal(rq);
}

static void keep_content(struct guard *guard, const struct place *place, const char *name)
{
	auto_close const int fd = file_open_beneath(place->fd, name, O_PATH);
	auto_content struct content content = { 0 };

	struct removed_hook *removed = path_map_get(&guard->removed_hooks, place->subject.path);
	if (removed)
		path_map_remove(&guard->removed_hooks, removed);
	if (guard->removed_hooks.count >= MAX_REMOVED_HOOKS || read_hook(fd, &content) < 0)
		return;

	removed = path_map_put(&guard->removed_hooks, place->subject.path,
			       sizeof(*removed) + content.length);
	if (!removed)
		return;

	removed->mode = place->status.st_mode & ACCESSPERMS;
	removed->length = content.length;
	memcpy(removed->bytes, content.bytes, content.length);
}

int hook_rewrite_permit_removal(struct request *rq, struct place *place)
{
	if (!is_hook(rq, place))
		return place_permit(rq, place, INTENT_DELETE);

	/* Husky removes this one at every install, before it writes it. */
	if (text_equal(place->subject.path, HUSKY_STUBS "/husky.sh") &&
	    !calls_find(&rq->guard->calls, rq->thread)) {
		rq->operation = &looking;
		return 1;
	}

	const int r = place_permit(rq, place, INTENT_DELETE);
	if (r == 0)
		keep_content(rq->guard, place, rq->name);
	return r;
}

void hook_rewrite_close(struct guard *guard, const struct handle *handle)
{
	struct refusal refusal;
	char path[PATH_MAX];

	if (handle->hook_rewrite != HOOK_REWRITE_AWAITED || node_path(handle->node, path) < 0)
		return;

	const int r = refuse(&refusal, RULE_GIT_HOOK);
	calls_note_refusal(&guard->calls, path, NULL, "write", &refusal, clock_monotonic_ns());
	guard_record(guard, (struct audit_event){ .op = "write", .path = path }, &handle->opener, r,
		     &refusal);
}
