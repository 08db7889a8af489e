/*
 * Sources are applied from the weakest: defaults, the person's config.json, --config, variables,
 * flags. That settles the workspace, whose own files then tighten the result.
 */
#pragma once

#include "shared/config/config.h"
#include "shared/config/setting.h"
#include "shared/json/json.h"

/* A config file, read and checked. */

#define DOCUMENT_MAX_BYTES (4 * MIB)

/* The keys that are not settings. */
#define DOCUMENT_SCHEMA_KEY "$schema"
#define DOCUMENT_WRAPPER_KEY "security"

struct document {
	cJSON *root;
	const cJSON *values[SETTING_COUNT]; /* NULL where the file is silent */
};

/* Reads FD to its end. PATH begins each error. */
int document_read_config(int fd, const char *path, struct document *document, struct error *error);

static inline void document_clear(struct document *document)
{
	cJSON_Delete(document->root);
}
#define auto_document scoped(document_clear)

/* Which folders may be a workspace. */

/* PATH is real. */
bool workspace_is_system_directory(const char *path);

/* -EPERM when the root is a folder, but one that no agent may be given. */
int workspace_check(const struct config *config, struct error *error);

/* A workspace's own config files came with the repository, so they can only tighten. */

/* Applies them over every other source. What would loosen is ignored, with a warning. */
int tighten_from_workspace(struct config *config, struct error *error);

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
