/* What a tool call may ask of its run's journal. All of it is answered on an agent's socket too. */
#pragma once

#include "control/client.h"

/*
 * From here to its commit, what the call's threads change is one batch. The guard rolls it back if
 * the call ends or the connection closes first. Returns 1 with RET_DENIAL if it cannot be had.
 */
int control_batch_begin(int connection, struct denial *ret_denial);
int control_batch_commit(int connection);

/* The reply's "text" has a line for each path that was left, and "lines" counts them. */
int control_batch_roll_back(int connection, cJSON **ret_reply);

enum foreseen {
	FORESEEN_CREATE, /* or replace */
	FORESEEN_DELETE,
	FORESEEN_MOVE,
};

struct planned_change {
	enum foreseen change;
	const char *path; /* with no link on the way; it need not exist yet */
	const char *to;	  /* NULL but for a move */
	mode_t type;
	int64_t size; /* of a file that is created */
};

/* What policy would say: 1 with RET_DENIAL, which is recorded as a refusal, or 0. */
int control_foresee(int connection, const struct planned_change *planned_change,
		    struct denial *ret_denial);

enum history_action {
	HISTORY_CHANGES,
	HISTORY_DIFF,
	HISTORY_CHECKPOINT,
	HISTORY_PLAN,
	HISTORY_UNDO,
};

struct history_request {
	enum history_action action;
	const char *checkpoint; /* may be NULL */
	const cJSON *paths;	/* an array of workspace paths, escaped */
	int offset;		/* lines to pass over */
};

/*
 * The reply has "text", and "next" if more lines follow; "checkpoint" if one was marked; "failed"
 * after an undo. -ENOENT if there is no such checkpoint, -EEXIST if there is one already, and
 * -EWOULDBLOCK while a batch or another undo is at work.
 */
int control_history(int connection, const struct history_request *history, cJSON **ret_reply);
