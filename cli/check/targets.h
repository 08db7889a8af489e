/* From operands, and perhaps a run, to a list of files. */
#pragma once

#include "cli/check/access.h"
#include "cli/check/files.h"
#include "cli/command.h"

/* Both maps hold bare keys, which are workspace paths. */
struct targets {
	struct path_map named;
	struct path_map changed; /* only these, if it is for a run */
	bool is_for_run;
};

/*
 * Reads --run, which may also find that the workspace is a folder further up, and then replaces
 * CONFIG. It prints what is wrong itself.
 */
enum exit_code targets_add_run(struct targets *targets, const struct invocation *invocation,
			       struct config **config);

/* Without operands, the whole workspace is meant. */
int targets_add_operands(struct targets *targets, const struct invocation *invocation,
			 const char *workspace, struct error *error);

/* What is named is taken even if it is ignored. Links are not followed. */
int targets_walk(const struct targets *targets, struct access *access,
		 struct checked_files *ret_files);

void targets_release(struct targets *targets);
#define auto_targets scoped(targets_release)
