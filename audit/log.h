/*
 * The writing side of the audit, for one run. A record goes into a mapped spool, which outlives the
 * process, and a thread commits the spool to SQLite in groups. No call but audit_log_open and
 * audit_log_close waits for SQLite or the disk, and all may come from any thread.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "shared/base/error.h"
#include "shared/config/config.h"

enum audit_result {
	AUDIT_OK,
	AUDIT_DENIED,
	AUDIT_ERROR,
};

struct audit_run {
	const char *state_folder; /* the workspace's, which exists */
	const char *workspace;
	const char *agent;
	const char *command; /* "run", "mount", "mcp" or "undo" */
	uint64_t number; /* the journal's; with 0, or one that is taken, the audit picks the next */
	const struct config *config; /* for its retention settings; with NULL, nothing is pruned */
};

/* Strings are raw bytes, each shorter than PATH_MAX. NULL, and 0 for a number, mean none. */
struct audit_event {
	const char *op;
	const char *path;
	const char *path2;
	enum audit_result result;
	int errno_value;
	const char *rule;
	int64_t bytes; /* negative for none */
	pid_t pid;
	const char *program;
	uint64_t call; /* the number of a call that has begun */
};

struct audit_call {
	uint64_t number; /* counts from 1 within the run */
	const char *tool;
	const char *path; /* the call's main path, if it has one */
	pid_t pid;
};

struct audit_call_end {
	uint64_t number;
	enum audit_result result;
	const char *code; /* the tool's error code, such as "BLOCKED_PATH" or "CANCELLED" */
	const char *rule;
};

struct audit_log;

/* Also commits what killed runs of this workspace left in their spools. */
int audit_log_open(const struct audit_run *run, struct audit_log **ret_log, struct error *error);

/*
 * Ask before acting: 0 promises room for the records of every request in progress (at least 256
 * of the largest size). -ENOSPC means that the spool is that full, and the action must not happen.
 */
int audit_log_check_room(struct audit_log *log);

int audit_log_event(struct audit_log *log, const struct audit_event *event);
int audit_log_call(struct audit_log *log, const struct audit_call *call);
int audit_log_call_end(struct audit_log *log, const struct audit_call_end *end);

/* Commits everything and frees LOG. On failure the spool stays, for the next start to commit. */
int audit_log_close(struct audit_log *log, struct error *error);

/* Commits what killed runs left in their spools. */
int audit_recover(const char *state_folder, struct error *error);
