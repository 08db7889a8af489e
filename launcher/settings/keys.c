#include "launcher/settings/keys.h"

#include "shared/text/text.h"

#define AT(field) .offset = offsetof(struct launcher_settings, field)
#define MODES .choices = "strict, warn, disabled"
#define MANY (1 << 22)

/* clang-format off */
const struct key keys[] = {
	{ "registry_url", "registry.url", KEY_URL, AT(registry_url),
	  .variable = "MCP_REGISTRY_URL" },
	{ "official_registry_url", "registry.official_url", KEY_URL, AT(official_registry_url),
	  .variable = "MCP_OFFICIAL_REGISTRY_URL" },
	{ "ca_file", "registry.ca_file", KEY_PATH, AT(ca_file), .variable = "MCP_CA_FILE" },
	{ "registry_timeout", "registry.timeout", KEY_TIME, AT(registry_timeout_ns), "30s",
	  .least = 1 },
	{ "max_attempts", "advanced.retry.max_attempts", KEY_NUMBER, AT(max_attempts), "3",
	  .least = 1, .most = 10 },
	{ "retry_delay", "advanced.retry.initial_backoff", KEY_TIME, AT(retry_delay_ns), "500ms" },
	{ "npm_hosts", "registry.npm_hosts", KEY_WORDS, AT(npm_hosts) },

	{ "cache_dir", "cache.dir", KEY_PATH, AT(cache_dir), LAUNCHER_HOME "/cache",
	  "MCP_CACHE_DIR" },
	{ "cache_max_size", "cache.max_size", KEY_SIZE, AT(max_cache_bytes), "10G", .least = 1 },
	{ "cache_ttl", "cache.ttl", KEY_TIME, AT(cache_ttl_ns), "30d", .least = 1 },
	{ "recheck_after", "cache.recheck_after", KEY_TIME, AT(recheck_ns), "24h" },
	{ "max_bundle_size", "cache.max_bundle_size", KEY_SIZE, AT(max_bundle_bytes), "100M",
	  .least = 1 },
	{ "max_unpacked_size", "cache.max_unpacked_size", KEY_SIZE, AT(max_unpacked_bytes), "1G",
	  .least = 1 },
	{ "max_files", "cache.max_files", KEY_NUMBER, AT(max_files), "200000",
	  .least = 1, .most = MANY },

	{ "timeout", "executor.default_timeout", KEY_TIME, AT(limits.time_ns),
	  .variable = "MCP_TIMEOUT" },
	{ "max_cpu", "executor.max_cpu", KEY_NUMBER, AT(limits.millicores), .most = MANY },
	{ "max_memory", "executor.max_memory", KEY_SIZE, AT(limits.memory_bytes) },
	{ "max_pids", "executor.max_pids", KEY_NUMBER, AT(limits.processes), .most = MANY },
	{ "max_fds", "executor.max_fds", KEY_NUMBER, AT(limits.open_files), .most = MANY },

	{ "allowed_packages", "policy.allowed_packages", KEY_WORDS, AT(policy.allowed_packages) },
	{ "allowed_origins", "policy.allowed_origins", KEY_WORDS, AT(policy.allowed_origins) },
	{ "min_cert_level", "policy.min_cert_level", KEY_NUMBER, AT(policy.min_cert_level),
	  .most = 3 },
	{ "cert_level_mode", "policy.cert_level_mode", KEY_CHOICE, AT(policy.cert_level_mode),
	  MODES },
	{ "min_score", "policy.min_score", KEY_NUMBER, AT(policy.min_score), .most = 100 },
	{ "score_mode", "policy.score_mode", KEY_CHOICE, AT(policy.score_mode), MODES },
	{ "warning_threshold", "policy.warning_threshold", KEY_NUMBER,
	  AT(policy.warning_threshold), "80", .most = 100 },
	{ "allow_net", "policy.allow_net", KEY_WORDS, AT(policy.allow_net) },
	{ "allow_env", "policy.allow_env", KEY_WORDS, AT(policy.allow_env) },
	{ "allow_read", "policy.allow_read", KEY_PATHS, AT(policy.allow_read) },
	{ "allow_write", "policy.allow_write", KEY_PATHS, AT(policy.allow_write) },
	{ "allow_subprocess", "policy.allow_subprocess", KEY_SWITCH, AT(policy.allow_subprocess) },

	{ "log_level", "log.level", KEY_CHOICE, AT(log_level), "info", "MCP_LOG_LEVEL",
	  .choices = "debug, info, warn, error" },
	{ "audit_enabled", "audit.enabled", KEY_SWITCH, AT(audit_enabled), "true" },
	{ "audit_log_file", "audit.log_file", KEY_PATH, AT(audit_log_file),
	  LAUNCHER_HOME "/audit.log" },
	{ 0 },
};
/* clang-format on */
_Static_assert(COUNT_OF(keys) <= 64, "the keys that a file has set are kept as bits");

/* Each with all that lies below it. Ignoring one never grants anything. */
static const char *const foreign[] = {
	"advanced",	    "audit.format",	"audit.level",	       "audit.rotation",
	"log.format",	    "log.verbose",	"platforms",	       "registry.verify_ssl",
	"security.network", "security.secrets", "security.subprocess",
};

const struct key *key_find(const char *name)
{
	for (const struct key *key = keys; key->name; key++) {
		if (strcasecmp(key->name, name) == 0 || strcasecmp(key->nested, name) == 0)
			return key;
	}
	return NULL;
}

bool key_is_foreign(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(foreign); i++) {
		const char *rest = text_after(name, foreign[i]);

		if (rest && (!*rest || *rest == '.'))
			return true;
	}
	return false;
}
