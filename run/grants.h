/* What the person lets one run have, beyond its workspace. */
#pragma once

#include "jail/jail.h"
#include "shared/text/text_list.h"

/* The texts are as they were typed. A zeroed one grants nothing. */
struct run_grants {
	struct text_list readable;
	struct text_list writable;
	struct text_list git_folders;
	struct text_list variables;
	struct text_list hosts;
	bool has_no_network;
	struct limits limits;
};

/* The spec's layout is guarded already. ALLOWLIST must outlive the spec. */
int run_grants_apply(const struct run_grants *grants, struct jail_spec *spec,
		     struct allowlist *allowlist, struct error *error);

/* The real paths that --allow-git names. */
int run_grants_git_folders(const struct run_grants *grants, struct path_map *ret_folders,
			   struct error *error);

/* Whether --allow-read or --allow-write covers a real PATH. */
bool run_grants_show(const struct run_grants *grants, const char *path);

void run_grants_release(struct run_grants *grants);
#define auto_run_grants scoped(run_grants_release)
