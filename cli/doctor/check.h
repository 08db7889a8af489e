/*
 * The checks of wardfs doctor. Each is a row in doctor.c's table, looks at one thing, and changes
 * nothing that lasts.
 */
#pragma once

#include "cli/command.h"
#include "shared/json/json.h"

/* What a check has shown to work, for the later ones that build on it. */
enum prerequisite {
	WORKS_WORKSPACE = 1 << 0,
	WORKS_FUSE = 1 << 1,
	WORKS_MOUNT = 1 << 2,
	WORKS_BUBBLEWRAP = 1 << 3,
	WORKS_NAMESPACES = 1 << 4,
};

struct doctor {
	const struct invocation *invocation;
	struct config *config; /* NULL without WORKS_WORKSPACE */
};

enum status {
	STATUS_OK,
	STATUS_WARNING, /* wardfs works, but less well or with less protection than it could */
	STATUS_BROKEN,
	STATUS_SKIPPED,
};

struct doctor_finding {
	struct error summary;
	struct error fix; /* empty if there is nothing to do */
	cJSON *paths;	  /* the paths concerned, escaped */
};

/* Sets the summary, and returns STATUS. */
#define finding_say(finding, status, ...) (error_write(&(finding)->summary, 0, __VA_ARGS__), status)
#define finding_advise(finding, ...) error_write(&(finding)->fix, 0, __VA_ARGS__)

void finding_add_path(struct doctor_finding *finding, const char *path);

/* Fills a finding from an ERROR of the usual form, "cause; remedy". Returns STATUS_BROKEN. */
enum status finding_from_error(struct doctor_finding *finding, const struct error *error);

/* A number under /proc/sys, such as "user/max_user_namespaces"; negative if there is none. */
long sysctl_read(const char *name);

typedef enum status check_function(struct doctor *doctor, struct doctor_finding *finding);

/* system.c */
check_function check_fuse, check_mount, check_bubblewrap, check_namespaces, check_jail, check_git;
check_function check_stale_mounts, check_launcher, check_limits;

/* workspace.c */
check_function check_config, check_state, check_audit, check_inotify, check_secrets;
