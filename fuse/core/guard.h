/*
 * The state of one view.
 *
 * One lock guards the policy and every table. A handler holds it from its verdict to its change, so
 * no other request can move what was judged, and drops it for anything that may be slow: data
 * transfer, sync, truncation, closing. Nothing notifies the kernel or replies while holding it.
 */
#pragma once

#include "audit/log.h"
#include "fuse/core/callers.h"
#include "fuse/core/consent.h"
#include "fuse/core/event_queue.h"
#include "fuse/core/event_replayer.h"
#include "fuse/core/handles.h"
#include "fuse/core/invalidations.h"
#include "fuse/core/loop.h"
#include "fuse/core/mount_points.h"
#include "fuse/core/nodes.h"
#include "fuse/core/view_journal.h"
#include "fuse/feed/feed.h"
#include "journal/hard_links.h"
#include "policy/bucket.h"
#include "policy/policy.h"
#include "shared/fs/stamp.h"
#include "team/limits.h"
#include "team/reserve/enforcer.h"

#define RETRIES_KEPT 64

/*
 * The folder that the latest request worked in, kept open, since the next one nearly always names
 * it too. It is lent only while policy knows that no folder has moved, so it is exactly what
 * opening its path again would give.
 */
struct last_folder {
	int fd; /* negative when there is none */
	unsigned borrowers;
	unsigned epoch;
	struct file_id id;
	char path[PATH_MAX];
};

struct guard {
	/* Fixed while it serves. */
	const struct config *config;
	struct fuse_session *session;
	struct audit_log *audit; /* NULL when the audit is off */
	struct feed *feed;
	int root_fd;
	int draft_notes_fd;
	size_t max_open_files;

	struct parking parking;
	struct event_thread event_thread;

	/* The name in the team that a join gave to an agent that had none. It is set once. */
	struct name_claim {
		pthread_mutex_t lock;
		atomic_bool is_made;
		char name[TEAM_MAX_ID_BYTES + 1];
		int fd; /* keeps it this run's, also while no server is connected */
	} claim;

	/* Read-locked around an invalidation that may wait for requests; write-locked to stop. */
	pthread_rwlock_t notifying;

	pthread_mutex_t lock;
	struct policy *policy;
	struct enforcer *enforcer;
	struct nodes nodes;
	struct event_queue events;
	struct last_folder last_folder;
	struct mount_point mount_points[MAX_MOUNT_POINTS];
	struct path_map removed_hooks; /* see hook_rewrites.h */
	struct view_journal journal;
	struct link_index link_index; /* empty until a hard-linked file is to be changed */
	struct indexer *indexer;      /* NULL until the first search */
	LIST_HEAD(, handle) mappable; /* those that allow a shared, writable mapping */
	struct flusher flusher;
	struct callers callers;
	struct calls calls;
	struct questions questions;
	struct bucket operations;
	struct bucket deletes;
	struct bucket tool_calls;
	int64_t grown_bytes;
	size_t open_files;
	mode_t umask;
	int64_t audit_full_since_ns; /* 0 while there is room */

	/* For the watcher's next round, which INVALIDATIONS_FD asks for. */
	struct invalidations deferred;
	int invalidations_fd;

	/* Threads that were told ESTALE, and are now looking their path up again. */
	struct retry {
		pid_t thread;
		bool of_open;
		int64_t expires_ns;
	} retries[RETRIES_KEPT];
	unsigned next_retry;
	int64_t retries_expire_ns; /* the last of them */
};

/*
 * Opens the journal, and the audit if it is on. Leaves guard->session as it is. RUN's strings need
 * not last.
 */
int guard_init(struct guard *guard, struct policy *policy, const struct audit_run *run,
	       struct error *error);
int guard_release(struct guard *guard, struct error *error);

/* The number of this run, in the journal and the audit. */
uint64_t guard_run(const struct guard *guard);

void guard_lock(struct guard *guard);
void guard_unlock(struct guard *guard);

/* ASSERT_HELD costs an atomic operation, so on a request's path only sanitized builds pay it. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define ASSERT_HELD_IN_REQUEST(guard) ASSERT_HELD(&(guard)->lock)
#else
#define ASSERT_HELD_IN_REQUEST(guard) ((void)0)
#endif

/* Changes whenever a node's path, or the class of a path, may have changed. */
unsigned guard_epoch(const struct guard *guard);

/* The class of FOLDER, whose path is PATH. It is cached until the epoch changes. */
const struct path_class *guard_path_class(const struct guard *guard, struct node *folder,
					  const char *path);

/* Adds an event to the audit, as refused if REFUSAL has a rule. RESULT may be a negative errno. */
int guard_record(struct guard *guard, struct audit_event event, const struct caller *caller,
		 int result, const struct refusal *refusal);

/* Whether the view lists what is in FOLDER. A watch may report only what a listing shows. */
bool guard_can_list(struct guard *guard, const char *folder);

/* Whether the view lists PATH, which need not exist. */
bool guard_shows(struct guard *guard, const char *path, bool is_folder);
