/*
 * Sources are applied from the weakest: defaults, the person's config.json, --config, variables,
 * flags. That settles the workspace, whose own files then tighten the result.
 */
#pragma once

#include "shared/config/config.h"

struct config_flag {
	enum setting_id id;
	const char *text; /* not read for a switch */
};

/* What the command line says. Each part may be missing. */
struct config_request {
	const char *file;
	const char *workspace; /* as an operand */
	const struct config_flag *flags;
	size_t flag_count;
	const char *const *own_paths; /* more that no view may reach: absolute, ending with NULL */
	bool reads_server_variables;  /* $MCP_FILESYSTEM_*, which rank just below --config */
	bool only_names_audit;	      /* the workspace is shown to nobody, so any folder will do */
};

/* -EPERM when the settings are sound, but name a folder that may not be a workspace. */
int config_load(const struct config_request *request, struct config **ret_config,
		struct error *error);
