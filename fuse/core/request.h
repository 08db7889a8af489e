/*
 * The life of a request: begin, decide, act, end, reply.
 *
 *	struct request rq;
 *	int r = request_begin(&rq, req, &operation, node, name, info);
 *
 *	if (r == 0)
 *		r = do_the_work(&rq);
 *	if (request_end(&rq, r))
 *		fuse_reply_...(req, ...);
 *
 * Between begin and end the guard is locked. request_end records, and answers every failure.
 */
#pragma once

#include "fuse/core/guard.h"
#include "fuse/core/handles.h"

/* The result of a request that has been parked. */
#define REQUEST_PARKED (-EINPROGRESS)

enum operation_traits {
	OP_RECORDED = 1 << 0,	  /* at every audit level; refusals always are */
	OP_DELETES = 1 << 1,	  /* counts against maxDeletesPerMinute */
	OP_LOCKS_FOLDER = 1 << 2, /* the kernel holds a folder's lock meanwhile */
	OP_LETS_GO = 1 << 3,	  /* only releases something, so it is never held up or refused */
	OP_NO_VERDICT = 1 << 4,	  /* needs no policy that is current to the moment */
	OP_OPENS = 1 << 5,	  /* so it may wait for the person's consent */
	OP_PREDICTS = 1 << 6,	  /* only tells whether an open is worth trying */
};

struct request_type {
	const char *name; /* in the audit */
	enum operation_traits traits;
};

struct request {
	fuse_req_t req;
	struct guard *guard;
	const struct request_type *operation;
	pid_t thread;
	int64_t now_ns;
	struct node *node; /* the subject, or the folder that holds NAME */
	const struct node
		*folder; /* of NAME, also once a create has made the new file the subject */
	const char *name;
	struct handle *handle;
	struct pending_change pending_change;
	bool is_write_back; /* of pages that were changed through a mapping */

	/* For the audit. */
	struct refusal refusal;
	const char *path2;
	int64_t bytes;
	const char *sequel; /* a second event, which follows a success */
	bool identified;
	struct caller caller;
	bool has_path;
	char path[PATH_MAX];
};

/* Whether THREAD only repeats a change from outside, which is neither limited nor recorded. */
static inline bool request_is_replayed(const struct guard *guard, pid_t thread)
{
	return thread > 0 && thread == guard->event_thread.id;
}

/* NAME and INFO may be NULL. */
int request_begin(struct request *rq, fuse_req_t req, const struct request_type *operation,
		  fuse_ino_t node, const char *name, const struct fuse_file_info *info);

/* Returns whether the caller still has to send its reply of success. */
bool request_end(struct request *rq, int result);

/* For operations whose success carries nothing. */
void request_finish(struct request *rq, int result);

const struct caller *request_caller(struct request *rq);

/* Has the request delivered again at WAKE_NS, or sooner if CAUSE is signalled. */
int request_park(struct request *rq, int64_t wake_ns, const void *cause);

/* Returns -ESTALE, on which the kernel looks the whole path up again, once. */
int request_retry(struct request *rq);

/* The retry that the calling thread is in, or NULL. */
struct retry *request_find_retry(const struct request *rq);

/* Ends that retry, and tells whether it may have been that of an open. */
bool request_end_retry(const struct request *rq);
