#include "launcher/npm/config.h"

#include <fcntl.h>
#include <netdb.h>

#include "jail/net/address.h"
#include "launcher/failure.h"
#include "launcher/registry/login.h"
#include "launcher/registry/url.h"
#include "shared/base/clock.h"
#include "shared/fs/process.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

#define TIMEOUT_NS NS_PER_MINUTE

DEFINE_SCOPED(struct addrinfo, freeaddrinfo)

/* A company's mirror has a private address, which a name alone would not admit. */
static void allow_addresses(struct allowlist *list, const struct url *url)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	scoped(freeaddrinfo_scoped) struct addrinfo *found = NULL;
	struct error ignored;

	if (getaddrinfo(url->host, NULL, &hints, &found) != 0)
		return;
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		const struct in6_addr address = address_from_socket(each->ai_addr);
		const struct endpoint endpoint =
			endpoint_from_address(&address, (uint16_t)strtol(url->port, NULL, 10));

		allowlist_add(list, endpoint_format(&endpoint).text, &ignored);
	}
}

static int take_registry(struct npm_config *config, const char *key, const char *text,
			 struct error *error)
{
	char target[sizeof(struct url)];
	struct url url;

	const int r = url_parse(text, &url, error);
	if (r == FAILURE_NETWORK || (r == 0 && !url.is_secure && !url.is_loopback))
		return error_set(error, FAILURE_USAGE,
				 "npm's setting %s must be an https address without a password",
				 key);
	if (r < 0)
		return r;

	config->leaves_machine |= !url.is_loopback;
	if (!url.is_loopback && !config->has_proxy)
		allow_addresses(&config->registries, &url);
	snprintf(target, sizeof(target), "%s:%s", url.host, url.port);
	return allowlist_add(&config->registries, target, error);
}

static void pass_on(struct npm_config *config, const char *key, const char *value)
{
	char variable[PATH_MAX];

	snprintf(variable, sizeof(variable), "npm_config_%s", key);
	environment_set(&config->variables, variable, value);
}

static const char *either_variable(const char *lower, const char *upper)
{
	const char *value = getenv(lower) ?: getenv(upper);

	return value && *value ? value : NULL;
}

static void take_proxy(struct npm_config *config, const cJSON *settings)
{
	const char *proxy = json_string(settings, "https-proxy")
				    ?: json_string(settings, "proxy")
				    ?: either_variable("https_proxy", "HTTPS_PROXY");
	const char *exempt =
		json_string(settings, "noproxy") ?: either_variable("no_proxy", "NO_PROXY");

	config->has_proxy = proxy && !text_has_url_password(proxy);
	if (config->has_proxy)
		pass_on(config, "https-proxy", proxy);
	if (config->has_proxy && exempt)
		pass_on(config, "noproxy", exempt);
}

static int take_settings(struct npm_config *config, const cJSON *settings, struct error *error)
{
	const char *ca_file = json_string(settings, "cafile");
	const cJSON *setting;

	if (!json_string(settings, "registry"))
		return error_set(
			error, FAILURE_USAGE,
			"no npm registry has been chosen; run npm config set registry URL");
	if (ca_file) {
		text_copy(config->ca_file, sizeof(config->ca_file), ca_file);
		pass_on(config, "cafile", ca_file);
	}
	take_proxy(config, settings);

	cJSON_ArrayForEach(setting, settings) {
		const char *key = setting->string;

		if (!text_equal(key, "registry") &&
		    !(*key == '@' && text_ends_with(key, ":registry")))
			continue;

		const int r = take_registry(config, key, setting->valuestring, error);
		if (r < 0)
			return r;
		pass_on(config, key, setting->valuestring);
	}
	return 0;
}

/* A list's items are joined with commas. */
static bool add_setting(cJSON *settings, const char *key, const cJSON *value)
{
	char joined[PATH_MAX] = "";
	const cJSON *item;

	cJSON_ArrayForEach(item, value) {
		const size_t used = strlen(joined);

		snprintf(joined + used, sizeof(joined) - used, "%s%s", used ? "," : "",
			 cJSON_GetStringValue(item) ?: "");
	}

	const char *text = cJSON_GetStringValue(value) ?: joined;

	return !*text || cJSON_AddStringToObject(settings, key, text);
}

/*
 * Lines of KEY = JSON become an object of strings. One that another source overrides is a comment,
 * and npm's defaults are left out.
 */
static cJSON *parse_settings(char *output)
{
	auto_json cJSON *settings = cJSON_CreateObject();

	for (char *line; (line = strsep(&output, "\n"));) {
		char *equals = strstr(line, " = ");
		if (!equals || *line == ';')
			continue;

		auto_json cJSON *value = cJSON_Parse(equals + strlen(" = "));

		*equals = '\0';
		if (!add_setting(settings, line, value))
			return NULL;
	}
	return take_ptr(&settings);
}

static bool is_withheld(const char *entry)
{
	/* Our login is none of npm's business, and Yarn and pnpm aim Node's two at the project. */
	static const char *const starts[] = { LOGIN_VARIABLE "=",
					      "PATH=", "NODE_OPTIONS=", "NODE_PATH=" };

	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		if (text_after(entry, starts[i]))
			return true;
	}
	/* `npm run` and npx export the project's .npmrc. */
	return text_after(entry, "npm_config_") && getenv("npm_execpath");
}

/* Ours, since the person's .npmrc may use any of them. The caller frees the list. */
static const char **variables_for_npm(const char *path_entry)
{
	size_t count = 0;

	while (environ[count])
		count++;

	const char **list = (const char **)calloc(count + 2, sizeof(*list));
	if (!list)
		return NULL;

	list[0] = path_entry;
	for (size_t i = 0, kept = 1; i < count; i++) {
		if (!is_withheld(environ[i]))
			list[kept++] = environ[i];
	}
	return list;
}

int npm_config_read(const struct npm_program *npm, struct npm_config *config, struct error *error)
{
	char *text;
	auto_free char *path_entry = asprintf(&text, "PATH=%s", npm->search_path) < 0 ? NULL : text;
	auto_free const char **variables = path_entry ? variables_for_npm(path_entry) : NULL;
	auto_close const int root_fd = open("/", O_PATH | O_CLOEXEC);
	auto_free char *output = NULL;
	int status = 0;

	/* With --global, no project's .npmrc is read. */
	const struct capture capture = {
		.program = npm->file,
		.arguments = (const char *[]){ "npm", "config", "list", "--global", "--no-json",
					       "--no-long", "--no-update-notifier", "--logs-max=0",
					       NULL },
		.environment = variables,
		.folder_fd = root_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = TIMEOUT_NS,
		.max_bytes = MIB,
	};

	if (!variables || process_capture(&capture, &output, &status) < 0 || status != 0)
		return error_set(error, -ENOEXEC, "`%s config list` fails; mend npm first",
				 npm->file);

	auto_json cJSON *settings = parse_settings(output);

	return settings ? take_settings(config, settings, error)
			: error_wrap(error, -ENOMEM, "cannot read npm's settings");
}

void npm_config_release(struct npm_config *config)
{
	environment_release(&config->variables);
	allowlist_release(&config->registries);
}
