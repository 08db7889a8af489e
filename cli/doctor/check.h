/* A check is a row in doctor.c's table. It looks at one thing, and changes nothing that lasts. */
#pragma once

#include "cli/command.h"
#include "shared/json/json.h"

/* What a check has shown to work, for the later ones that build on it. */
enum ground {
	GROUND_WORKSPACE = 1 << 0,
	GROUND_FUSE = 1 << 1,
	GROUND_MOUNT = 1 << 2,
	GROUND_BUBBLEWRAP = 1 << 3,
	GROUND_NAMESPACES = 1 << 4,
};

struct examination {
	const struct invocation *invocation;
	struct config *config; /* NULL without GROUND_WORKSPACE */
};

enum status {
	STATUS_OK,
	STATUS_WARNING, /* wardfs works, but less well or with less protection than it could */
	STATUS_BROKEN,
	STATUS_SKIPPED,
};

struct finding {
	struct error summary;
	struct error fix; /* empty if there is nothing to do */
	cJSON *paths;	  /* those concerned, escaped */
};

/* Words the summary, and returns STATUS. */
#define finding_say(finding, status, ...) (error_write(&(finding)->summary, 0, __VA_ARGS__), status)
#define finding_advise(finding, ...) error_write(&(finding)->fix, 0, __VA_ARGS__)

void finding_add_path(struct finding *finding, const char *path);

/* For an ERROR in the usual form, "cause; remedy". Returns STATUS_BROKEN. */
enum status finding_from_error(struct finding *finding, const struct error *error);

/* A number under /proc/sys, such as "user/max_user_namespaces"; negative if there is none. */
long sysctl_read(const char *name);

typedef enum status check_function(struct examination *examination, struct finding *finding);

check_function check_config, check_state, check_audit, check_secrets; /* workspace.c */
check_function check_fuse, check_stale_mounts, check_git;	      /* system.c */
check_function check_bubblewrap, check_namespaces;		      /* namespaces.c */
check_function check_mount, check_jail;				      /* trial.c */
check_function check_inotify;					      /* watches.c */
check_function check_launcher, check_limits;			      /* launcher.c */
