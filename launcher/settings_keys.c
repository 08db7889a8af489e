/* The launcher's settings, one row each, and the parsers of their values. */
#include "launcher/settings_keys.h"

#include <ctype.h>
#include <inttypes.h>

#include "jail/limits.h"
#include "launcher/failure.h"
#include "shared/base/array.h"
#include "shared/config/places.h"
#include "shared/text/text.h"

#define MAX_LIST_ITEMS 4096
#define MAX_URL_BYTES 1024

#define AT(field) .offset = offsetof(struct launcher_settings, field)
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })
#define MODES CHOICES("strict", "warn", "disabled")
#define MANY (1 << 22)

/* clang-format off */
const struct launcher_key keys[] = {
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
	  CHOICES("debug", "info", "warn", "error") },
	{ "audit_enabled", "audit.enabled", KEY_SWITCH, AT(audit_enabled), "true" },
	{ "audit_log_file", "audit.log_file", KEY_PATH, AT(audit_log_file),
	  LAUNCHER_HOME "/audit.log" },
	{ 0 },
};
/* clang-format on */
_Static_assert(COUNT_OF(keys) <= 64, "the keys that a file has set are kept as bits");

/* Keys of other launchers, each with all below it. Ignoring one never grants anything. */
static const char *const foreign[] = {
	"advanced",	    "audit.format",	"audit.level",	       "audit.rotation",
	"log.format",	    "log.verbose",	"platforms",	       "registry.verify_ssl",
	"security.network", "security.secrets", "security.subprocess",
};

const struct launcher_key *key_find(const char *name)
{
	for (const struct launcher_key *key = keys; key->name; key++) {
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

static int refuse(const char *text, const char *wanted, struct error *error)
{
	return error_set(error, FAILURE_USAGE, "\"%.80s\" will not do; it must be %s", text,
			 wanted);
}

static int keep(char **field, const char *text, struct error *error)
{
	free(*field);
	*field = strdup(text);
	return *field ? 0 : error_set(error, -ENOMEM, "out of memory");
}

/* One spelling for each registry, since its logins and cached answers are filed under it. */
static int set_url(char **field, const char *text, struct error *error)
{
	char url[MAX_URL_BYTES];
	const char *host = strstr(text, "://");

	/* The text is never repeated: it may hold a password. */
	if (!host || (strncasecmp(text, "https:", 6) != 0 && strncasecmp(text, "http:", 5) != 0) ||
	    strcspn(host + 3, "/") == 0 || strpbrk(text, "?# \t\r\n") ||
	    strlen(text) >= sizeof(url))
		return error_set(error, FAILURE_USAGE, "it must be an address like https://HOST");

	const size_t path_at = (size_t)(host + 3 - text) + strcspn(host + 3, "/");

	if (memchr(text, '@', path_at))
		return error_set(error, FAILURE_USAGE,
				 "it must hold no user or password; use wardfs login");

	text_copy(url, sizeof(url), text);
	for (size_t i = 0; i < path_at; i++)
		url[i] = (char)tolower((unsigned char)url[i]);
	for (size_t end = strlen(url); url[end - 1] == '/'; end--)
		url[end - 1] = '\0';
	return keep(field, url, error);
}

static int set_switch(bool *field, const char *text, struct error *error)
{
	return text_to_boolean(text, field) ? 0 : refuse(text, "true or false", error);
}

static int set_choice(const struct launcher_key *key, unsigned *field, const char *text,
		      struct error *error)
{
	const int index = text_find_word(key->choices, text);
	char listed[64] = "";
	char *end = listed;

	if (index >= 0) {
		*field = (unsigned)index;
		return 0;
	}
	for (const char *const *choice = key->choices; *choice; choice++)
		end = stpcpy(stpcpy(end, *choice), choice[1] ? ", " : "");
	return error_set(error, FAILURE_USAGE, "\"%.80s\" will not do; choose among %s", text,
			 listed);
}

static int set_number(const struct launcher_key *key, int64_t *field, const char *text,
		      struct error *error)
{
	char *end;
	const int64_t number = strtoll(text, &end, 10);

	if (end == text || *end || number < key->least || number > key->most)
		return error_set(error, FAILURE_USAGE,
				 "\"%.80s\" will not do; it must be a whole number from %" PRId64
				 " to %" PRId64,
				 text, key->least, key->most);
	*field = number;
	return 0;
}

static int set_amount(const struct launcher_key *key, int64_t *field, const char *text,
		      struct error *error)
{
	const struct quantity *quantity =
		key->type == KEY_TIME ? &quantity_nanoseconds : &quantity_bytes;

	if (quantity_parse_or_zero(quantity, text, field) && *field >= key->least)
		return 0;
	return refuse(text, quantity->wanted, error);
}

static int add_word(struct word_list *list, const char *text, struct error *error)
{
	if (list->count == MAX_LIST_ITEMS)
		return error_set(error, FAILURE_USAGE, "it may have %d items at most",
				 MAX_LIST_ITEMS);

	if (!ARRAY_MAKE_ROOM(list->items, list->count))
		return error_set(error, -ENOMEM, "out of memory");

	list->is_set = true;
	list->items[list->count] = NULL;

	const int r = keep(&list->items[list->count], text, error);

	list->count += r == 0;
	return r;
}

int key_set(const struct launcher_key *key, struct launcher_settings *settings, const char *text,
	    const char *folder, struct error *error)
{
	void *field = key_field(key, settings);
	char path[PATH_MAX];

	if (!*text)
		return error_set(error, FAILURE_USAGE, "it is empty; give it a value");

	if (key->type == KEY_PATH || key->type == KEY_PATHS) {
		const int r = places_locate(text, folder, path, error);
		if (r < 0)
			return r;
		text = path;
	}

	switch (key->type) {
	case KEY_URL:
		return set_url(field, text, error);
	case KEY_PATH:
		return keep(field, text, error);
	case KEY_SWITCH:
		return set_switch(field, text, error);
	case KEY_CHOICE:
		return set_choice(key, field, text, error);
	case KEY_NUMBER:
		return set_number(key, field, text, error);
	case KEY_SIZE:
	case KEY_TIME:
		return set_amount(key, field, text, error);
	case KEY_WORDS:
	case KEY_PATHS:
		return add_word(field, text, error);
	}
	return -EINVAL;
}

void key_clear(const struct launcher_key *key, struct launcher_settings *settings)
{
	struct word_list *list = key_field(key, settings);

	if (key->type == KEY_URL || key->type == KEY_PATH)
		free(*(char **)key_field(key, settings));
	if (!key_is_list(key))
		return;
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free((void *)list->items);
}
