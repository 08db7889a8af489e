/* What a jail may use. A cgroup counts the jail as a whole; most rlimits count each process. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/base/error.h"

/* 0 means no limit. */
struct limits {
	int64_t time_ns; /* then SIGTERM for every process, and SIGKILL two seconds later */
	int64_t memory_bytes;
	int64_t processes; /* threads count */
	int64_t open_files;
	int64_t cpu_seconds;
	int64_t millicores; /* 1000 is all of one CPU */
};

/* A cgroup v2 of a jail's own, where the system has delegated a place for one. */
struct cgroup {
	char path[PATH_MAX];
	int entry_fd; /* a process joins by writing "0" here; negative when there is no cgroup */
};

/* Removes a cgroup that limits_divide may have made. It must be empty. */
void cgroup_remove(struct cgroup *cgroup);

/*
 * Gives a new cgroup what it can keep, and leaves the rest to limits_pin_cpus and limits_apply.
 * OWN_PROCESSES are in the jail beside the command's. -EOPNOTSUPP for a limit that neither can
 * enforce.
 */
int limits_divide(const struct limits *limits, int own_processes, struct cgroup *ret_cgroup,
		  struct limits *ret_rest, struct error *error);

/* Whether limits_divide would accept them. */
bool limits_are_enforceable(const struct limits *limits);

/* Words LIMITS and the means of each, on one line. REST is what limits_divide left. */
void limits_describe(const struct limits *limits, const struct limits *rest, char *ret_text,
		     size_t size);

/* Inside the jail, where RLIMIT_NPROC counts only the jail's own processes. */
int limits_pin_cpus(const struct limits *rest);
int limits_apply(const struct limits *rest);

/* Limits as people write them: 1.5h, 1m30s, 512M, "2 GiB". */

struct quantity {
	const struct unit *units; /* NULL for a duration */
	int64_t least;
	int64_t most;
	const char *wanted; /* completes "it must be" */
	int64_t unit_ns;    /* what a duration is counted in */
};

extern const struct quantity quantity_bytes;
extern const struct quantity quantity_count;
extern const struct quantity quantity_millicores;
extern const struct quantity quantity_nanoseconds;
extern const struct quantity quantity_seconds;

bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *ret_value);

/* Also takes a zero, which in a file stands for no limit. */
bool quantity_parse_or_zero(const struct quantity *quantity, const char *text, int64_t *ret_value);
