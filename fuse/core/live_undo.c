/* Undo and batch rollback inside a running guard. */
#include "fuse/core/live_undo.h"

#include "journal/undo.h"
#include "policy/fs_change.h"

/* The lock is not fair, so requests that wait for it get a pause now and then. */
#define TURNS_NS NS_PER_MS
#define PAUSE_US 50

struct guard_hooks {
	struct undo_hooks hooks;
	struct guard *guard;
	struct step_origin origin;
	int64_t next_pause_ns;
	struct pending_change pending_change; /* of the latest change */
};

static struct guard_hooks *guard_hooks_of(struct undo_hooks *hooks)
{
	return (struct guard_hooks *)hooks;
}

static void enter(struct undo_hooks *hooks)
{
	struct guard_hooks *self = guard_hooks_of(hooks);

	if (clock_monotonic_ns() > self->next_pause_ns) {
		usleep(PAUSE_US);
		self->next_pause_ns = clock_monotonic_ns() + TURNS_NS;
	}
	guard_lock(self->guard);
	recorder_work_for(self->guard->journal.recorder, self->origin);
}

static void leave(struct undo_hooks *hooks)
{
	struct guard *guard = guard_hooks_of(hooks)->guard;

	recorder_work_for(guard->journal.recorder, (struct step_origin){ 0 });
	parking_signal(&guard->parking, &guard->journal);
	guard_unlock(guard);
}

static bool is_allowed(const struct guard_hooks *self, const struct fs_change *change)
{
	ASSERT_HELD(&self->guard->lock);

	const struct guard *guard = self->guard;
	struct refusal refusal;

	if (self->origin.is_rollback)
		return recorder_is_alone(guard->journal.recorder, self->origin.batch) ||
		       fs_change_may_roll_back(guard->policy, change);
	return policy_refresh(guard->policy) == 0 &&
	       fs_change_check(guard->policy, change, &refusal) == 0;
}

static int permit(struct undo_hooks *hooks, const struct fs_change *change)
{
	struct guard_hooks *self = guard_hooks_of(hooks);
	struct enforcer *enforcer = self->guard->enforcer;
	struct refusal refusal;

	enforcer_leave(enforcer, &self->pending_change);
	enforcer_enter(enforcer, &self->pending_change);
	return is_allowed(self, change) && enforcer_check(enforcer, change, &refusal) == 0
		       ? 0
		       : UNDO_REFUSED;
}

static bool is_open(struct undo_hooks *hooks, const struct stat *status)
{
	const struct nodes *nodes = &guard_hooks_of(hooks)->guard->nodes;

	for (enum protection level = PROTECTION_NONE; level <= PROTECTION_BLOCKED; level++) {
		const struct node *node = nodes_find(nodes, status, level);

		if (node && nodes_held_fd(nodes, node) >= 0)
			return true;
	}
	return false;
}

static int carry_out(struct live_undo *undo, struct step_origin origin)
{
	struct guard *guard = undo->watcher->guard;
	struct undo_plan *plan = &undo->plan;
	struct guard_hooks hooks = {
		.hooks = { enter, leave, permit, is_open },
		.guard = guard,
		.origin = origin,
		.next_pause_ns = clock_monotonic_ns() + TURNS_NS,
	};
	struct undo_context context = { .history = plan->history,
					.recorder = guard->journal.recorder,
					.audit = guard->audit,
					.hooks = &hooks.hooks,
					.call = undo->call };

	int r = undo_carry_out(plan, &context);
	if (r == 0 && origin.is_rollback)
		r = undo_audit_rollback(&context, plan);

	guard_lock(guard);
	enforcer_leave(guard->enforcer, &hooks.pending_change);
	enforcer_note_move(guard->enforcer, NULL);
	if (__builtin_add_overflow(guard->grown_bytes, context.grown_bytes, &guard->grown_bytes))
		guard->grown_bytes = INT64_MAX;
	guard_unlock(guard);
	watcher_catch_up(undo->watcher);
	return r;
}

int live_undo_open(struct live_undo *undo)
{
	struct error error;

	return journal_load(&undo->journal, undo->watcher->guard->journal.state_folder, &error);
}

void live_undo_release(struct live_undo *undo)
{
	plan_release(&undo->plan);
	journal_release(&undo->journal);
}

/* A sensitive name that the batch could change was excused, and would now be blocked as altered. */
static void excuse_again(struct guard *guard, const struct history *history, const char *path)
{
	const struct history_slot *slot = history_find(history, path);
	struct policy *policy = guard->policy;
	struct stat status;

	if (!slot || !slot->was || slot->was != slot->now || !S_ISREG(slot->was->was.mode))
		return;

	guard_lock(guard);
	if (policy_path_class(policy, path, false).sensitive &&
	    fs_change_stat(policy, path, &status)) {
		const struct subject subject = policy_subject(policy, path, false, &status);
		const struct rule *rule = policy_judge(policy, &subject).rule;
		const struct file_image image = image_of(&status);

		if (rule && rule->kind == RULE_BY_NAME && image_matches(&slot->was->was, &image))
			policy_vouch(policy, path, rule_of(RULE_CREATED), &status);
	}
	guard_unlock(guard);
}

int live_undo_roll_back(struct live_undo *undo, uint64_t batch)
{
	struct guard *guard = undo->watcher->guard;
	const struct history_query query = { .run = guard->journal.run, .batch = batch };
	struct undo_plan *plan = &undo->plan;
	struct error error;

	int r = live_undo_open(undo);
	if (r == 0)
		r = plan_make(&undo->journal, &query, &(struct path_filter){ 0 }, plan, &error);
	if (r == 0)
		r = carry_out(undo, (struct step_origin){ batch, true });
	for (size_t i = 0; r == 0 && i < plan->action_count; i++)
		if (plan->actions[i].kind == ACTION_RESTORE || plan->actions[i].kind == ACTION_MOVE)
			excuse_again(guard, plan->history, plan->actions[i].path);

	guard_lock(guard);
	if (r == 0 && !plan->counts[ACTION_FAILED])
		recorder_end_batch(guard->journal.recorder, batch, false);
	guard->journal.open_batches--;
	guard_unlock(guard);
	return r;
}

static bool refuses(const struct guard *guard, const struct fs_change *change)
{
	struct refusal refusal;

	return fs_change_check(guard->policy, change, &refusal) < 0 ||
	       enforcer_check(guard->enforcer, change, &refusal) < 0;
}

static bool refuses_removal(const struct guard *guard, const struct history_slot *slot)
{
	char path[PATH_MAX];
	struct stat status;
	const struct fs_change change = { .kind = STEP_REMOVE, .path = path, .status = &status };

	return slot_path(slot, HISTORY_NOW, path) == 0 &&
	       fs_change_stat(guard->policy, path, &status) && refuses(guard, &change);
}

static bool refuses_return(const struct guard *guard, const struct history_slot *slot)
{
	char path[PATH_MAX];
	const struct fs_change change = { .kind = STEP_CREATE,
					  .path = path,
					  .mode = slot->was->was.mode };

	return slot_path(slot, HISTORY_WAS, path) == 0 && refuses(guard, &change);
}

/* Predicts what permit will say, so that a group of changes is left out as a whole. */
static bool forbids(const struct history_slot *slot, void *context)
{
	struct guard *guard = context;

	guard_lock(guard);
	const bool is_refused = policy_refresh(guard->policy) < 0 ||
				(slot->now && refuses_removal(guard, slot)) ||
				(slot->was && refuses_return(guard, slot));
	guard_unlock(guard);
	return is_refused;
}

int live_undo_plan(struct live_undo *undo, const char *checkpoint, struct path_filter choice)
{
	struct guard *guard = undo->watcher->guard;
	const struct history_query query = { .run = guard->journal.run,
					     .checkpoint = checkpoint,
					     .with_undos = true };
	struct error error;

	choice.forbids = forbids;
	choice.context = guard;
	return plan_make(&undo->journal, &query, &choice, &undo->plan, &error);
}

int live_undo_carry_out(struct live_undo *undo)
{
	return carry_out(undo, (struct step_origin){ 0 });
}
