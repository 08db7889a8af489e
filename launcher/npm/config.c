#include "launcher/npm/config.h"

#include <fcntl.h>
#include <netdb.h>

#include "jail/net/address.h"
#include "launcher/failure.h"
#include "launcher/registry/url.h"
#include "shared/base/clock.h"
#include "shared/base/json.h"
#include "shared/base/process.h"
#include "shared/base/text.h"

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

	config->has_registry |= text_equal(key, "registry");
	config->leaves_machine |= !url.is_loopback;
	if (!url.is_loopback)
		allow_addresses(&config->registries, &url);
	snprintf(target, sizeof(target), "%s:%s", url.host, url.port);
	return allowlist_add(&config->registries, target, error);
}

static int take_setting(struct npm_config *config, const char *key, const char *value,
			struct error *error)
{
	char variable[PATH_MAX];

	if (text_equal(key, "registry") || (*key == '@' && text_ends_with(key, ":registry"))) {
		const int r = take_registry(config, key, value, error);
		if (r < 0)
			return r;
	} else if (text_equal(key, "proxy") || text_equal(key, "https-proxy")) {
		if (text_has_url_password(value))
			return 0;
		config->has_proxy = true;
	} else if (text_equal(key, "cafile")) {
		text_copy(config->ca_file, sizeof(config->ca_file), value);
	} else {
		return 0;
	}
	snprintf(variable, sizeof(variable), "npm_config_%s", key);
	environment_set(&config->variables, variable, value);
	return 0;
}

/* KEY = JSON. One that another source overrides is a comment, and npm's defaults are left out. */
static int take_line(struct npm_config *config, char *line, struct error *error)
{
	char *equals = strstr(line, " = ");
	auto_json cJSON *value = equals && *line != ';' ? cJSON_Parse(equals + 3) : NULL;

	if (!value || !cJSON_IsString(value))
		return 0;
	*equals = '\0';
	return take_setting(config, line, value->valuestring, error);
}

int npm_config_read(const char *npm, struct npm_config *config, struct error *error)
{
	auto_close const int root_fd = open("/", O_PATH | O_CLOEXEC);
	auto_free char *output = NULL;
	int status = 0;

	/* With --global, no project's .npmrc is read. */
	const struct capture capture = {
		.program = npm,
		.arguments = (const char *[]){ "npm", "config", "list", "--global", "--no-json",
					       "--no-long", "--no-update-notifier", "--logs-max=0",
					       NULL },
		.environment = (const char *const *)environ,
		.folder_fd = root_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = TIMEOUT_NS,
		.max_bytes = MIB,
	};

	if (process_capture(&capture, &output, &status) < 0 || status != 0)
		return error_set(error, -ENOEXEC, "`%s config list` fails; mend npm first", npm);

	int r = 0;

	for (char *rest = output, *line; r == 0 && (line = strsep(&rest, "\n"));)
		r = take_line(config, line, error);
	if (r == 0 && !config->has_registry)
		return error_set(
			error, FAILURE_USAGE,
			"no npm registry has been chosen; run npm config set registry URL");

	const char *proxy = getenv("https_proxy") ?: getenv("HTTPS_PROXY");

	if (r == 0 && !config->has_proxy && proxy && *proxy)
		r = take_setting(config, "https-proxy", proxy, error);
	return r;
}

void npm_config_release(struct npm_config *config)
{
	environment_release(&config->variables);
	allowlist_release(&config->registries);
}
