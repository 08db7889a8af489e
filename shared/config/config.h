/* The settings of one command, merged from all their sources. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

enum setting_id {
#define SETTING(id, ...) id,
#include "shared/config/settings.def"
#undef SETTING
	SETTING_COUNT,
};

enum profile {
	PROFILE_DEFAULT,
	PROFILE_STRICT,
};

enum rate_limit_action {
	RATE_LIMIT_THROTTLE,
	RATE_LIMIT_DENY,
};

enum audit_level {
	AUDIT_LEVEL_ACCESS,
	AUDIT_LEVEL_ALL,
};

#define CONFIG_UNLIMITED INT64_MAX

/* A source is one of these, a flag ("--allow"), a variable ("WARDFS_AGENT") or a file's path. */
#define CONFIG_SOURCE_DEFAULT "default"
#define CONFIG_SOURCE_OPERAND "command line"
#define CONFIG_SOURCE_REPOSITORY "the repository's layout"

struct config_item {
	char *text;
	const char *source;
};

struct config_list {
	struct config_item *items;
	size_t count;
};

struct config {
	char *workspace_root; /* absolute and resolved; an existing folder, and no system one */
	char *state_dir;      /* absolute and resolved; may not exist yet */
	char *agent;
	struct config_list presets; /* each item is a JSON object */
	struct config_list use_presets;
	enum profile profile;
	bool read_only;

	struct config_list blocked_paths;
	struct config_list blocked_patterns;
	struct config_list hidden_paths;
	struct config_list read_only_paths;
	struct config_list ask_paths;
	int64_t ask_timeout_seconds;
	/* The person's list, then the workspace's. A path must suit the entries of each source. */
	struct config_list allowed_subdirectories;
	struct config_list allowed_patterns;
	struct config_list allowed_link_targets;
	bool allow_creating_sensitive_files;

	int64_t max_file_bytes;
	struct config_list large_file_paths;
	int64_t max_write_bytes;
	int64_t max_mount_operations_per_second;
	int64_t max_deletes_per_minute;
	enum rate_limit_action on_rate_limit;
	int64_t max_operations_per_minute;
	int64_t max_batch_bytes;
	bool require_confirmation;
	bool enable_team;

	bool enable_audit_log;
	enum audit_level audit_level;
	int64_t max_audit_bytes;
	int64_t min_audit_days;
	struct config_list journal_exclude;
	int64_t max_journal_bytes;

	bool check_on_write;
	struct config_list disabled_rules;
	struct config_list error_rules;
	struct config_list warning_rules;
	struct config_list info_rules;
	struct config_list rule_files;
	int64_t coverage_threshold;
	int64_t pyright_timeout_seconds;
	int64_t pytest_timeout_seconds;
	int64_t max_checker_memory_bytes;

	const char *sources[SETTING_COUNT]; /* where each value came from */
	/* The person's config folder and --config file: absolute, both as named and resolved. */
	struct config_list own_paths;
	struct config_list source_names; /* owns the sources, so equal ones share an address */
};

/* A setting's name in config files, such as "maxFileSize". */
const char *setting_key(enum setting_id id);

/* Appends a copy of TEXT. SOURCE must outlive the list. */
int config_list_add(struct config_list *list, const char *text, const char *source);
void config_list_clear(struct config_list *list);

/* CONFIG's one copy of a source's name; NULL when out of memory. */
const char *config_keep_source(struct config *config, const char *name);

/* Calls the agent after PROGRAM, a name or a path, unless the person has named it. */
int config_name_agent(struct config *config, const char *program);

void config_free(struct config *config);
DEFINE_SCOPED(struct config, config_free)
#define auto_config scoped(config_free_scoped)
