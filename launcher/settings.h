/* The launcher's settings. Strongest first: flags, MCP_* variables, ~/.mcp/config.yaml. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "jail/limits.h"
#include "shared/base/error.h"
#include "shared/json/json.h"

#define LAUNCHER_HOME "~/.mcp"
#define LAUNCHER_CONFIG LAUNCHER_HOME "/config.yaml"
#define LAUNCHER_LOGINS "auth.json"

struct word_list {
	char **items;
	size_t count;
	bool is_set; /* tells an empty list from none */
};

enum enforcement {
	ENFORCEMENT_STRICT,
	ENFORCEMENT_WARN,
	ENFORCEMENT_DISABLED,
};

enum log_level {
	LOG_LEVEL_DEBUG,
	LOG_LEVEL_INFO,
	LOG_LEVEL_WARN,
	LOG_LEVEL_ERROR,
};

/* Which packages may run, and what they may be given. */
struct launcher_policy {
	struct word_list allowed_packages;
	struct word_list allowed_origins;
	int64_t min_cert_level;
	enum enforcement cert_level_mode;
	int64_t min_score;
	enum enforcement score_mode;
	int64_t warning_threshold;

	struct word_list allow_net;
	struct word_list allow_env;
	struct word_list allow_read; /* absolute, as are the next */
	struct word_list allow_write;
	bool allow_subprocess;
};

struct launcher_settings {
	char *registry_url; /* of the /v1 API; NULL when not set, as are the next two */
	char *official_registry_url;
	char *ca_file;
	int64_t registry_timeout_ns; /* to connect, and of silence */
	int64_t max_attempts;
	int64_t retry_delay_ns;
	struct word_list npm_hosts;
	char *token_registry; /* registry_url as it was before any flag */

	char *cache_dir; /* paths are absolute */
	int64_t max_cache_bytes;
	int64_t cache_ttl_ns;
	int64_t recheck_ns;
	int64_t max_bundle_bytes;
	int64_t max_unpacked_bytes;
	int64_t max_files;

	struct limits limits; /* 0 for each that the person did not set */
	struct launcher_policy policy;
	cJSON *user_config; /* an array of strings for each "PACKAGE.KEY"; NULL for none */

	enum log_level log_level;
	bool audit_enabled;
	char *audit_log_file;

	char config_file[PATH_MAX]; /* these two need not exist */
	char login_file[PATH_MAX];
};

/* Reads the file and the variables. A FAILURE_USAGE names the file and line, or the variable. */
int launcher_settings_load(struct launcher_settings **ret_settings, struct error *error);

/* What can be made of the settings in spite of their faults; NULL only without memory or a home. */
struct launcher_settings *launcher_settings_salvage(void);

/* Sets KEY ("timeout") from a flag, or adds to a list. FLAG ("--timeout") is for the message. */
int launcher_settings_set(struct launcher_settings *settings, const char *key, const char *text,
			  const char *flag, struct error *error);

void launcher_settings_free(struct launcher_settings *settings);
DEFINE_SCOPED(struct launcher_settings, launcher_settings_free)
#define auto_launcher_settings scoped(launcher_settings_free_scoped)
