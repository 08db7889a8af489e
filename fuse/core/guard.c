/* Setting up and releasing a guard, and what all of its threads ask of it. */
#include "fuse/core/guard.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include "fuse/core/drafts.h"
#include "fuse/core/handles.h"
#include "fuse/core/place.h"
#include "shared/fs/draft.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* For pins, callers, control connections, the audit, and the paths that requests are opening. */
#define RESERVED_DESCRIPTORS 256

static size_t claim_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		limit.rlim_cur = limit.rlim_max;
	return limit.rlim_cur - MIN(RESERVED_DESCRIPTORS, limit.rlim_cur / 2);
}

uint64_t guard_run(const struct guard *guard)
{
	return recorder_run(guard->journal.recorder);
}

static int open_records(struct guard *guard, struct audit_run run, struct error *error)
{
	const int r = view_journal_open(&guard->journal, guard->config, &run, error);
	if (r < 0 || !guard->config->enable_audit_log)
		return r;

	run.number = guard_run(guard);
	return audit_log_open(&run, &guard->audit, error);
}

static int open_enforcer(struct guard *guard, const char *state_folder, struct error *error)
{
	const int r = enforcer_open(guard->policy, state_folder, &guard->enforcer, error);
	if (r < 0)
		return r;
	return enforcer_join(guard->enforcer, guard_run(guard), error);
}

static bool may_feed_enter(const char *folder, void *context)
{
	struct guard *guard = context;
	HOLD(&guard->lock);

	return !policy_path_class(guard->policy, folder, true).in_own_state;
}

int guard_init(struct guard *guard, struct policy *policy, const struct audit_run *run,
	       struct error *error)
{
	const struct config *config = policy_config(policy);
	const int64_t now_ns = clock_monotonic_ns();

	*guard = (struct guard){
		.config = config,
		.session = guard->session,
		.feed = feed_new(policy_root_fd(policy), may_feed_enter, guard),
		.root_fd = policy_root_fd(policy),
		.draft_notes_fd = -EBADF,
		.max_open_files = claim_descriptors(),
		.notifying = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.claim = { .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -EBADF },
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.policy = policy,
		.last_folder.fd = -EBADF,
		.operations =
			bucket_make(config->max_mount_operations_per_second, NS_PER_SECOND, now_ns),
		.deletes = bucket_make(config->max_deletes_per_minute, NS_PER_MINUTE, now_ns),
		.tool_calls = bucket_make(config->max_operations_per_minute, NS_PER_MINUTE, now_ns),
		.umask = (mode_t)-1,
		.invalidations_fd = checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
	};

	/* Each runs whatever became of the other, so that guard_release can undo both. */
	const int parking = parking_init(&guard->parking);
	const int nodes = nodes_init(&guard->nodes, guard->root_fd);
	int r = parking < 0 ? parking : nodes;
	if (r == 0)
		r = MIN(guard->invalidations_fd, 0);
	if (r == 0 && !guard->feed)
		r = -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot start the guard");
	r = open_records(guard, *run, error);
	if (r < 0)
		return r;

	r = drafts_open(guard, run->state_folder, error);
	if (r < 0)
		return r;
	return open_enforcer(guard, run->state_folder, error);
}

int guard_release(struct guard *guard, struct error *error)
{
	close_scoped(&guard->claim.fd);
	feed_free(guard->feed);
	guard_lock(guard);
	handles_close_all(guard);
	guard_unlock(guard);
	enforcer_close_scoped(&guard->enforcer);
	parking_release(&guard->parking);
	mount_points_release(guard);
	path_map_clear(&guard->removed_hooks);
	event_queue_release(&guard->events);
	nodes_release(&guard->nodes);
	last_folder_drop(&guard->last_folder);
	link_index_release(&guard->link_index);
	view_journal_close(&guard->journal);
	callers_release(&guard->callers);
	questions_release(&guard->questions);
	calls_release(&guard->calls);
	invalidations_release(&guard->deferred);
	close_scoped(&guard->invalidations_fd);
	close_scoped(&guard->draft_notes_fd);
	return guard->audit ? audit_log_close(guard->audit, error) : 0;
}

void guard_lock(struct guard *guard)
{
	pthread_mutex_lock(&guard->lock);
}

void guard_unlock(struct guard *guard)
{
	pthread_mutex_unlock(&guard->lock);
}

unsigned guard_epoch(const struct guard *guard)
{
	return 1 + guard->nodes.renames + policy_epoch(guard->policy);
}

const struct path_class *guard_path_class(const struct guard *guard, struct node *folder,
					  const char *path)
{
	struct node_folder *cached = folder->folder;

	if (cached->path_class_epoch != guard_epoch(guard)) {
		cached->path_class = policy_path_class(guard->policy, path, true);
		cached->path_class_epoch = guard_epoch(guard);
	}
	return &cached->path_class;
}

int guard_record(struct guard *guard, struct audit_event event, const struct caller *caller,
		 int result, const struct refusal *refusal)
{
	ASSERT_HELD_IN_REQUEST(guard);

	struct denial denial;

	if (!guard->audit)
		return 0;

	event.path = event.path ? path_or_dot(event.path) : NULL;
	event.result = result < 0 ? AUDIT_ERROR : AUDIT_OK;
	event.errno_value = -MIN(result, 0);
	event.pid = caller->pid;
	event.program = *caller->program ? caller->program : NULL;
	event.call = caller->call;
	if (refusal && refusal->rule) {
		/* Refusals changed nothing, so they must not use up the room kept for changes. */
		const int r = audit_log_check_room(guard->audit);
		if (r < 0)
			return r;

		refusal_describe(refusal, guard->config, &denial);
		event.result = AUDIT_DENIED;
		event.rule = denial.rule;
	}

	const int taken = draft_audit_take(guard, &event);
	return taken ? MIN(taken, 0) : audit_log_event(guard->audit, &event);
}

bool guard_can_list(struct guard *guard, const char *folder)
{
	ASSERT_HELD(&guard->lock);

	struct policy *policy = guard->policy;
	const struct subject subject = policy_subject(policy, folder, true, NULL);

	return fs_change_is_permitted(policy, &subject, INTENT_READ);
}

bool guard_shows(struct guard *guard, const char *path, bool is_folder)
{
	ASSERT_HELD(&guard->lock);

	struct policy *policy = guard->policy;
	char folder[PATH_MAX];

	if (!*path)
		return true;
	if (!is_folder && draft_is_on(path, policy_device(policy)))
		return false;
	text_copy(folder, sizeof(folder), path);
	path_pop(folder);

	const struct subject outer = policy_subject(policy, folder, true, NULL);
	const struct subject inner = { path,
				       policy_step(policy, &outer.path_class, path, is_folder),
				       is_folder, NULL };

	return fs_change_is_permitted(policy, &outer, INTENT_READ) &&
	       fs_change_is_permitted(policy, &inner, INTENT_LOOK);
}
