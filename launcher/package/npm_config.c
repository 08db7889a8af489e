/*
 * Finding the person's npm, and asking it for its settings. That happens outside any jail, and what
 * npm installs runs later with a server's grants. So neither it nor its Node may come from a folder
 * where an agent or a package can write, as `npm run` or an activated venv puts on PATH.
 */
#include "launcher/package/npm_config.h"

#include <fcntl.h>
#include <netdb.h>

#include "jail/net/address.h"
#include "launcher/failure.h"
#include "launcher/registry/http_client.h"
#include "launcher/registry/login.h"
#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/config/load.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/json/json.h"
#include "shared/text/text.h"

static void distrust(struct layout *layout, const char *folder)
{
	char path[PATH_MAX];
	struct error ignored;

	if (places_locate(folder, NULL, path, &ignored) == 0)
		layout_guard(layout, path, "an agent's folder");
}

/* A client starts its servers in the project, or else in a folder such as the home or the root. */
static bool stands_in_project(void)
{
	char current[PATH_MAX];
	char home[PATH_MAX];
	struct error ignored;

	return getcwd(current, sizeof(current)) && !workspace_is_system_directory(current) &&
	       (places_resolve("~", NULL, home, &ignored) < 0 || !path_below(home, current));
}

static void distrust_agents_folders(struct layout *layout, const struct npm_request *request)
{
	const struct word_list *writable = &request->settings->policy.allow_write;
	auto_free char *folders = strdup(getenv("PATH") ?: "");

	if (!folders)
		layout->failure = -ENOMEM;
	if (request->workspace)
		distrust(layout, request->workspace);
	if (stands_in_project())
		distrust(layout, ".");
	for (size_t i = 0; i < writable->count; i++)
		distrust(layout, writable->items[i]);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (strstr(folder, "/node_modules/.bin"))
			distrust(layout, folder);
	}
}

static bool search_path_for_npm(struct layout *layout, struct npm_program *program)
{
	auto_free char *folders = strdup(program->search_path);
	char real[PATH_MAX];

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (path_join(program->file, folder, "npm") == 0 &&
		    access(program->file, X_OK) == 0 &&
		    layout_follow(layout, program->file, real) == 0)
			return true;
	}
	return false;
}

int npm_program_find(const struct npm_request *request, struct npm_program *program,
		     struct error *error)
{
	scoped(layout_release) struct layout layout = { 0 };

	distrust_agents_folders(&layout, request);
	program->search_path = toolchains_trusted_path(&layout);
	if (!program->search_path || layout.failure)
		return error_wrap(error, layout.failure ?: -ENOMEM, "cannot look for npm");
	if (search_path_for_npm(&layout, program))
		return 0;

	if (process_find_program("npm", NULL, program->file) == 0)
		return error_set(error, -ENOPKG,
				 "%s is an npm package, and an agent could have written %s; put an "
				 "npm on PATH that is outside the workspace and the current folder",
				 request->name, program->file);
	return error_set(error, -ENOPKG, "%s is an npm package; install Node.js and npm",
			 request->name);
}

/* Reading npm's settings. */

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

static void take_proxy(struct npm_config *config, const cJSON *values)
{
	const char *proxy = json_string(values, "https-proxy")
				    ?: json_string(values, "proxy")
				    ?: either_variable("https_proxy", "HTTPS_PROXY");
	const char *exempt =
		json_string(values, "noproxy") ?: either_variable("no_proxy", "NO_PROXY");

	config->has_proxy = proxy && !text_has_url_password(proxy);
	if (config->has_proxy)
		pass_on(config, "https-proxy", proxy);
	if (config->has_proxy && exempt)
		pass_on(config, "noproxy", exempt);
}

static int take_settings(struct npm_config *config, const cJSON *values, struct error *error)
{
	const char *ca_file = json_string(values, "cafile");
	const cJSON *setting;

	if (!json_string(values, "registry"))
		return error_set(
			error, FAILURE_USAGE,
			"no npm registry has been chosen; run npm config set registry URL");
	if (ca_file) {
		text_copy(config->ca_file, sizeof(config->ca_file), ca_file);
		pass_on(config, "cafile", ca_file);
	}
	take_proxy(config, values);

	cJSON_ArrayForEach(setting, values) {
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
static bool add_setting(cJSON *values, const char *key, const cJSON *value)
{
	char joined[PATH_MAX] = "";
	const cJSON *item;

	cJSON_ArrayForEach(item, value) {
		const size_t used = strlen(joined);

		snprintf(joined + used, sizeof(joined) - used, "%s%s", used ? "," : "",
			 cJSON_GetStringValue(item) ?: "");
	}

	const char *text = cJSON_GetStringValue(value) ?: joined;

	return !*text || cJSON_AddStringToObject(values, key, text);
}

/*
 * Lines of KEY = JSON become an object of strings. One that another source overrides is a comment,
 * and npm's defaults are left out.
 */
static cJSON *parse_settings(char *output)
{
	auto_json cJSON *values = cJSON_CreateObject();

	for (char *line; (line = strsep(&output, "\n"));) {
		char *equals = strstr(line, " = ");
		if (!equals || *line == ';')
			continue;

		auto_json cJSON *value = cJSON_Parse(equals + strlen(" = "));

		*equals = '\0';
		if (!add_setting(values, line, value))
			return NULL;
	}
	return take_ptr(&values);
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

/*
 * npm gets nearly all our variables, since the person's .npmrc may use any. The caller frees the
 * list.
 */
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

	auto_json cJSON *values = parse_settings(output);

	return values ? take_settings(config, values, error)
		      : error_wrap(error, -ENOMEM, "cannot read npm's settings");
}

void npm_config_release(struct npm_config *config)
{
	environment_release(&config->variables);
	allowlist_release(&config->registries);
}
