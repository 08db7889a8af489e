/*
 * Recovery after a kill. The steps of a late rollback go into the killed run's own log, so that its
 * diff and undo are as if the guard had lived. Its audit is closed, though, so there they are a run
 * of their own.
 */
#include "journal/recover.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "journal/recorder.h"
#include "journal/undo.h"
#include "policy/fs_change.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"

struct recovery {
	struct undo_hooks hooks;
	struct journal journal;
	struct config config;
	struct policy *policy;	   /* made when first needed */
	struct recorder *numberer; /* the audit's run has to have its number from the journal */
	struct audit_log *audit;
};

static int open_audit(struct recovery *recovery, struct error *error)
{
	const struct journal *journal = &recovery->journal;
	const struct run_plan plan = { journal->workspace, recovery->config.agent, "rollback", 0 };

	if (!recovery->config.enable_audit_log || recovery->audit)
		return 0;

	return recorder_open_with_audit(journal->state_folder, &plan, &recovery->numberer,
					&recovery->audit, error);
}

static int permit(struct undo_hooks *hooks, const struct fs_change *fs_change)
{
	return fs_change_may_roll_back(((struct recovery *)hooks)->policy, fs_change)
		       ? 0
		       : UNDO_REFUSED;
}

static int start_policy(struct recovery *recovery, struct error *error)
{
	if (recovery->policy)
		return 0;

	recovery->config.workspace_root = recovery->journal.workspace;
	recovery->config.read_only = false;
	const int r = policy_new(&recovery->config, &recovery->policy, error);
	if (r < 0)
		return r;
	return policy_start(recovery->policy, &(struct surroundings){ 0 }, error);
}

static int roll_back(struct recovery *recovery, struct recorder *recorder, uint64_t batch,
		     struct error *error)
{
	const struct history_query query = { .run = recorder_run(recorder), .batch = batch };
	auto_plan struct undo_plan plan = { 0 };

	int r = open_audit(recovery, error);
	if (r < 0)
		return r;

	r = plan_make(&recovery->journal, &query, &(struct path_filter){ 0 }, &plan, error);
	if (r < 0)
		return r;

	struct undo_context undo = { .history = plan.history,
				     .recorder = recorder,
				     .audit = recovery->audit };
	if (!recorder_is_alone(recorder, batch)) {
		undo.hooks = &recovery->hooks;
		if ((r = start_policy(recovery, error)) < 0)
			return r;
	}
	recorder_work_for(recorder, (struct step_origin){ batch, true });
	r = undo_carry_out(&plan, &undo);
	if (r == 0)
		r = undo_audit_rollback(&undo, &plan);
	if (r < 0)
		return error_wrap(error, r, "cannot roll back a batch of run %" PRIu64, query.run);

	recorder_end_batch(recorder, batch, false);
	log_line("rolled back a batch that run %" PRIu64 " left unfinished", query.run);
	plan_log_exceptions(&plan);
	return 0;
}

/* The latest first, since it may rest on an earlier one. */
static uint64_t find_open_batch(const struct run_log *run)
{
	uint64_t batch = 0;

	for (const struct journal_step *step = NULL; (step = run_log_next(run, step));)
		if (step->kind == STEP_BATCH && step->state == STEP_PENDING)
			batch = run_log_offset(run, step);
	return batch;
}

static int recover_dead(struct recovery *recovery, struct run_log **dead, struct error *error)
{
	scoped(recorder_close_scoped) struct recorder *recorder = NULL;
	const struct run_log *run = *dead;
	uint64_t batch;

	int r = recorder_resume(dead, &recorder);
	if (r < 0)
		return error_wrap(error, r, "cannot go on with the journal of a killed run");

	while (r == 0 && (batch = find_open_batch(run)))
		r = roll_back(recovery, recorder, batch, error);
	if (r == 0)
		run->header->open_batches = 0;
	return r;
}

static int recover_run(struct recovery *recovery, const char *name, struct error *error)
{
	const struct journal *journal = &recovery->journal;
	char marker[PATH_MAX];

	if (path_join(marker, JOURNAL_BATCHES, name) < 0)
		return 0;

	auto_close const int lock = checked(openat(journal->fd, marker, O_RDWR | O_CLOEXEC));
	if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
		return 0;

	/* Declared after the lock, so that it is closed before the next process gets that. */
	auto_run_log struct run_log *run = NULL;
	int r = journal_open_run(journal, strtoull(name, NULL, 10), &run, error);
	if (r == -EPROTO || (r == 0 && run->is_live))
		return 0;

	if (r == 0)
		r = recover_dead(recovery, &run, error);
	else if (r == -ENOENT || r == -EBADMSG)
		r = 0;
	if (r == 0)
		unlinkat(journal->fd, marker, 0);
	return r;
}

int journal_recover(const char *state_folder, const struct config *config,
		    checkpoint_marker *mark_checkpoint, struct error *error)
{
	struct recovery recovery = { .journal = JOURNAL_INIT,
				     .hooks.permit = permit,
				     .config = *config };
	auto_listing struct listing markers = { 0 };
	struct error later;

	auto_close const int fd = journal_open(state_folder, false, &later);
	if (fd < 0)
		return 0;

	undo_finish_killed(
		fd, state_folder,
		&(struct undo_options){ config->agent, config->enable_audit_log, mark_checkpoint });
	if (listing_read(fd, JOURNAL_BATCHES, &markers) < 0 || markers.count == 0)
		return 0;

	int r = journal_load(&recovery.journal, state_folder, error);
	for (int i = 0; r == 0 && i < markers.count; i++)
		r = recover_run(&recovery, markers.entries[i]->d_name, error);

	struct error *unfilled = r < 0 ? &later : error;
	const int closed = recovery.audit ? audit_log_close(recovery.audit, unfilled) : 0;
	recorder_close_scoped(&recovery.numberer);
	policy_free_scoped(&recovery.policy);
	journal_release(&recovery.journal);
	return r < 0 ? r : closed;
}
