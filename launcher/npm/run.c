#include "launcher/npm/run.h"

#include <envz.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "launcher/cache/cache.h"
#include "launcher/cache/subtree.h"
#include "launcher/failure.h"
#include "launcher/npm/config.h"
#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define PLACE "/tmp/package" /* the order's folder, in the jail */
#define TIMEOUT_NS (10 * NS_PER_MINUTE)
#define MEASURE_EVERY_MS 1000
#define MAX_WARNINGS_BYTES (16 * MIB)
#define TAR_WARNING "TAR_ENTRY_ERROR "
#define MACHINE_CODES " ENOSPC EDQUOT EFBIG ENOMEM EMFILE ENFILE EROFS EIO "

/* As variables, since an npm that is too old for one of them would stumble over its flag. */
static const char *const switches[][2] = {
	{ "npm_config_ignore_scripts", "true" },
	{ "npm_config_script_shell", "/bin/false" },
	{ "npm_config_git", "/bin/false" },
	{ "npm_config_allow_git", "none" },
	{ "npm_config_allow_file", "none" },
	{ "npm_config_allow_directory", "none" },
	{ "npm_config_bin_links", "false" },
	{ "npm_config_audit", "false" },
	{ "npm_config_fund", "false" },
	{ "npm_config_update_notifier", "false" },
	{ "npm_config_package_lock", "true" },
	{ "npm_config_lockfile_version", "3" },
	{ "npm_config_strict_ssl", "true" },
	{ "npm_config_cache", PLACE "/" NPM_DOWNLOADS },
	{ "npm_config_logs_max", "0" },
	{ "npm_config_loglevel", "warn" },
	{ "npm_config_fetch_retry_mintimeout", "500" },
};

struct run {
	const struct npm_order *order;
	struct npm_program npm;
	struct npm_config config;
	struct jail_spec spec;

	/* The start of npm's JSON. That of a failure is short; a success lists every package. */
	char report[64 * KIB];
	int warnings_fd;
	char refused_host[sizeof(struct endpoint_text)];
	bool is_too_large;
	struct jail_outcome outcome;
};

static int note_refusal(const struct proxy_verdict *verdict, void *context)
{
	struct run *run = context;

	if (verdict->rule)
		text_copy(run->refused_host, sizeof(run->refused_host), verdict->target);
	return 0;
}

static void set_variables(struct run *run)
{
	const struct environment *configured = &run->config.variables;
	struct environment *environment = &run->spec.environment;
	char retries[24];

	environment_set(environment, "PATH", run->npm.search_path);
	environment_pass(environment, "NODE_EXTRA_CA_CERTS");
	for (size_t i = 0; i < COUNT_OF(switches); i++)
		environment_set(environment, switches[i][0], switches[i][1]);

	snprintf(retries, sizeof(retries), "%d", (int)run->order->settings->max_attempts - 1);
	environment_set(environment, "npm_config_fetch_retries", retries);
	if (configured->failure || envz_merge(&environment->entries, &environment->size,
					      configured->entries, configured->size, true))
		environment->failure = -ENOMEM;
}

static int plan_network(struct run *run, struct error *error)
{
	const struct word_list *hosts = &run->order->settings->npm_hosts;
	struct npm_config *config = &run->config;

	/* Our proxy cannot pass a connection on to another. */
	run->spec.network = config->has_proxy && config->leaves_machine ? JAIL_NETWORK_HOST
									: JAIL_NETWORK_PROXY;
	run->spec.proxy = (struct proxy_options){ &config->registries, note_refusal, run };
	if (run->spec.network == JAIL_NETWORK_PROXY) {
		envz_remove(&config->variables.entries, &config->variables.size,
			    "npm_config_https-proxy");
		envz_remove(&config->variables.entries, &config->variables.size,
			    "npm_config_noproxy");
	}
	for (size_t i = 0; i < hosts->count; i++) {
		if (allowlist_add(&config->registries, hosts->items[i], error) < 0)
			return FAILURE_USAGE;
	}
	return 0;
}

static int plan_jail(struct run *run, struct error *error)
{
	struct jail_spec *spec = &run->spec;
	struct home home;

	layout_mask(&spec->layout, run->order->settings->login_file);

	const int r = home_lay_out(spec, NULL, &home, error) ?: plan_network(run, error);
	if (r < 0)
		return r;

	toolchains_lay_out(&spec->layout, &home);
	if (*run->config.ca_file)
		layout_offer(&spec->layout, run->config.ca_file);
	layout_put(&spec->layout, MOUNT_WRITE, run->order->folder, PLACE);
	spec->folder = PLACE "/" CACHE_FILES;
	spec->limits.time_ns = TIMEOUT_NS;
	set_variables(run);
	return 0;
}

/* Twice the limits leave room for npm's downloads. What it has installed is measured afterwards. */
static bool has_outgrown(const struct run *run)
{
	const struct npm_order *order = run->order;
	struct subtree_size size;
	struct stat warnings = { 0 };

	fstat(run->warnings_fd, &warnings);
	subtree_measure(order->folder_fd, ".", &size);
	observer_tell(order->observer, "installing with npm", (uint64_t)size.files, 0);
	return size.bytes > 2 * order->settings->max_unpacked_bytes ||
	       size.files > 2 * order->settings->max_files + 1000 ||
	       warnings.st_size > (off_t)MAX_WARNINGS_BYTES;
}

static void supervise(struct run *run, struct jail *jail, int output_fd)
{
	struct pollfd output = { .fd = output_fd, .events = POLLIN };
	char chunk[16 * KIB];
	size_t used = 0;

	for (ssize_t length = 1; length > 0 && !run->is_too_large;) {
		if (poll(&output, 1, MEASURE_EVERY_MS) <= 0) {
			run->is_too_large = has_outgrown(run);
			continue;
		}
		length = read(output_fd, chunk, sizeof(chunk));

		const size_t kept = MIN((size_t)MAX(length, 0), sizeof(run->report) - 1 - used);
		memcpy(run->report + used, chunk, kept);
		used += kept;
	}
	if (run->is_too_large)
		jail_signal(jail, SIGKILL);
}

static int run_jail(struct run *run, struct error *error)
{
	auto_close const int null_fd = checked(open("/dev/null", O_RDWR | O_CLOEXEC));
	auto_jail struct jail *jail = NULL;
	int ends[2];

	if (null_fd < 0 || run->warnings_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_wrap(error, last_error(), "cannot start npm");

	auto_close int output_fd = ends[0];

	memcpy(run->spec.stdio, (int[]){ null_fd, ends[1], run->warnings_fd },
	       sizeof(run->spec.stdio));

	int r = jail_open(&run->spec, &jail, error);

	close(ends[1]);
	if (r < 0)
		return -ECHILD; /* whatever its code, the fault is not the package's */
	if ((r = jail_begin(jail)) < 0)
		return error_wrap(error, r, "cannot start npm");

	supervise(run, jail, output_fd);
	close(take_fd(&output_fd));
	jail_wait(jail, &run->outcome);
	observer_tell(run->order->observer, NULL, 0, 0);
	return 0;
}

static bool is_among(const char *code, const char *codes)
{
	char word[64];

	snprintf(word, sizeof(word), " %s ", code);
	return strstr(codes, word);
}

/* Whose fault a CODE of npm's is. */
static int blame_for(const char *code)
{
	if (is_among(code, MACHINE_CODES))
		return -ECHILD;
	if (is_among(code, " ETARGET ETIMEDOUT ENOTFOUND EAI_AGAIN ECONNREFUSED ECONNRESET ") ||
	    strstr(code, "CERT") || strstr(code, "UNABLE_TO_") || text_after(code, "E4") ||
	    text_after(code, "E5"))
		return FAILURE_NETWORK;
	return FAILURE_REFUSED;
}

/* A private package is often denied as if it did not exist. */
static const char *remedy_for(const char *code)
{
	if (!is_among(code, " E401 E403 E404 ENEEDAUTH "))
		return "";
	return "; wardfs gives npm no login, so if the package needs one, install it yourself and "
	       "use wardfs launch -- COMMAND";
}

static int explain(const struct run *run, struct error *error)
{
	auto_json cJSON *report = cJSON_Parse(run->report);
	const cJSON *problem = json_member(report, "error");
	const char *code = json_string(problem, "code") ?: "no code";
	const char *summary = json_string(problem, "summary") ?: "it gave no reason";
	const char *name = run->order->name;

	if (run->is_too_large)
		return error_set(error, FAILURE_REFUSED,
				 "%s outgrew max_unpacked_size or max_files while npm installed it",
				 name);
	if (run->outcome.timed_out)
		return error_set(error, FAILURE_NETWORK, "npm did not install %s in 10 minutes",
				 name);
	if (*run->refused_host)
		return error_set(error, FAILURE_REFUSED,
				 "installing %s led npm to %s, which is not its registry; if your "
				 "registry keeps files there, add it to npm_hosts",
				 name, run->refused_host);
	return error_set(error, json_string(problem, "code") ? blame_for(code) : -ECHILD,
			 "npm cannot install %s (%.40s): %.*s%s", name, code,
			 (int)MIN(strcspn(summary, "\n"), 400), summary, remedy_for(code));
}

/* When npm cannot write a file of a tarball, it warns, goes on and succeeds. */
static int check_warnings(const struct run *run, struct error *error)
{
	auto_free char *text = NULL;
	char code[16];

	lseek(run->warnings_fd, 0, SEEK_SET);

	const ssize_t length = file_read_all(run->warnings_fd, MAX_WARNINGS_BYTES, &text);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read npm's warnings");

	for (const char *at = text; (at = strstr(at, TAR_WARNING));) {
		at += strlen(TAR_WARNING);
		text_copy(code, MIN(sizeof(code), strcspn(at, ":") + 1), at);
		if (is_among(code, MACHINE_CODES))
			return error_set(
				error, -ECHILD,
				"npm could not write all of %s in the cache (%s); make room",
				run->order->name, code);
	}
	return 0;
}

int npm_run_install(const struct npm_order *order, struct error *error)
{
	auto_close const int warnings_fd = memfd_create("warnings", MFD_CLOEXEC);
	struct run run = { .order = order, .warnings_fd = warnings_fd };
	char *const command[] = { run.npm.file, (char[]){ "install" }, (char[]){ "--json" }, NULL };

	jail_spec_init(&run.spec);
	run.spec.command = command;

	int r = npm_program_find(order, &run.npm, error);
	if (r == 0)
		r = npm_config_read(&run.npm, &run.config, error);
	if (r == 0)
		r = plan_jail(&run, error) ?: run_jail(&run, error);
	if (r == 0)
		r = run.outcome.status != 0 || run.is_too_large ? explain(&run, error)
								: check_warnings(&run, error);

	jail_spec_release(&run.spec);
	npm_config_release(&run.config);
	free(run.npm.search_path);
	return r;
}
