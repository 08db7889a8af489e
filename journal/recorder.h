/*
 * The writing side of the journal, for a guard and for an undo. One thread at a time may use it.
 *
 * A call that takes a deferred_io may find slow work to do first. It then changes nothing and
 * returns RECORDER_DEFERRED_IO. The caller runs recorder_do, for which it needs no lock, then
 * recorder_settle, and starts over. RECORDER_WAIT means that another thread is doing such work on
 * the file: wait, and start over.
 */
#pragma once

#include "audit/log.h"
#include "journal/journal.h"

#define RECORDER_DEFERRED_IO (-ERESTART)
#define RECORDER_WAIT (-EALREADY)
#define RECORDER_FULL (-ENOBUFS)	   /* what would be lost does not fit the budget */
#define RECORDER_FAILED (-ENOTRECOVERABLE) /* or cannot be kept: see recorder_failure */

struct recorder;

/* A name in a folder. */
struct journal_name {
	int folder_fd;
	struct file_id folder;
	const char *path;
	const struct stat *status; /* NULL where nothing is */
	bool in_use; /* it is open, so it can still be changed once its name has gone */
};

/* Slow work for the caller to do: copying a file into the journal, or making room there. */
struct deferred_io {
	int from_fd; /* negative if it is to make room */
	int to_fd;
	uint64_t step;
	struct file_id file;
	int64_t bytes;
	bool spare;
	int64_t result;
};

/* The batch that new steps belong to. Zeroed, they belong to none. */
struct step_origin {
	uint64_t batch;
	bool is_rollback; /* which the budget never refuses */
};

/* With INT64_MAX for MAX_BYTES nothing is ever dropped. */
int recorder_open(const char *state_folder, const struct run_plan *plan, int64_t max_bytes,
		  struct recorder **ret_recorder, struct error *error);

/* Takes over a killed run, to add steps to it. It still counts as killed afterwards. */
int recorder_resume(struct run_log **run, struct recorder **ret_recorder);

void recorder_close(struct recorder *recorder);
DEFINE_SCOPED(struct recorder, recorder_close)

uint64_t recorder_run(const struct recorder *recorder);
int recorder_failure(const struct recorder *recorder);

void recorder_do(const struct recorder *recorder, struct deferred_io *deferred_io);
int recorder_settle(struct recorder *recorder, const struct deferred_io *deferred_io);

/* NAME is "" for one that only makes what follows stand on its own. */
int recorder_checkpoint(struct recorder *recorder, const char *name);

/* All that a batch changes is kept, in dependency and build folders too. */
int recorder_begin_batch(struct recorder *recorder, uint64_t *ret_batch);
void recorder_end_batch(struct recorder *recorder, uint64_t batch, bool committed);

/* Whether nothing else in the run has changed anything since the batch began. */
bool recorder_is_alone(const struct recorder *recorder, uint64_t batch);

/* Notes that something outside the latest batch has changed, whether it is recorded or not. */
void recorder_interleave(struct recorder *recorder);

/* Sets the batch for all calls that follow. */
void recorder_work_for(struct recorder *recorder, struct step_origin step_origin);

/*
 * Whether the present batch, or the run since its checkpoint, made the file: nothing is lost with
 * it.
 */
bool recorder_has_made(const struct recorder *recorder, const struct stat *status);

/* Whether a change to this file, or to its CONTENT too, would need nothing more to be kept. */
bool recorder_covers(const struct recorder *recorder, const struct stat *status, bool content);

/*
 * A change to the file FD itself is: recorder_keep, recorder_changing, the system call, and
 * recorder_changed. PATH is NULL if it has no known name. FLAGS are step flags.
 */
int recorder_keep(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  bool content, struct deferred_io *deferred_io);
void recorder_changing(struct recorder *recorder, const struct stat *status, unsigned flags);
void recorder_changed(struct recorder *recorder, const struct stat *status, unsigned flags);

/*
 * Stand in for recorder_changing and recorder_changed where a file is put back. Meanwhile every
 * other change to it has to wait; -ESTALE if one is in progress. FROM is NULL if it failed.
 */
int recorder_restoring(struct recorder *recorder, const struct stat *status, unsigned flags);
void recorder_restored(struct recorder *recorder, const struct stat *status,
		       const struct kept_version *from);

/* Around the call that makes a name. STATUS is NULL if that failed. */
int recorder_creating(struct recorder *recorder, const struct journal_name *entry);
void recorder_created(struct recorder *recorder, const struct stat *status);

/* Tells that a file which was just created stands in for an earlier one. */
void recorder_succeed(struct recorder *recorder, const struct stat *status, struct file_id earlier);

/* Tells that a private copy has taken over PATH, and all other names of the file ORIGINAL. */
void recorder_replaced(struct recorder *recorder, const char *path, const struct stat *original,
		       const struct stat *copy);

/* These make the system call too. 1 means that the file which lost its name lives on, kept. */
int recorder_remove(struct recorder *recorder, const struct journal_name *entry,
		    struct deferred_io *deferred_io);
int recorder_move(struct recorder *recorder, const struct journal_name *from,
		  const struct journal_name *to, unsigned flags, struct deferred_io *deferred_io);

/* Moves a file to where the journal does not follow it, which counts as removing it. */
int recorder_expel(struct recorder *recorder, const struct journal_name *from,
		   const struct journal_name *to, unsigned flags, struct deferred_io *deferred_io);

/* Links the file FD, whose PATH may be NULL. */
int recorder_link(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  const struct journal_name *to);

/*
 * Starts a run that no guard serves, such as an undo, and its audit unless RET_AUDIT is NULL.
 * RET_RECORDER may be set on failure too.
 */
int recorder_open_with_audit(const char *state_folder, const struct run_plan *plan,
			     struct recorder **ret_recorder, struct audit_log **ret_audit,
			     struct error *error);
