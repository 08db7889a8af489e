/* Reading the options of the launcher's commands, and printing their results. */
#include "cli/launcher/common.h"

#include <inttypes.h>

#include "cli/output.h"
#include "jail/limits.h"
#include "launcher/failure.h"
#include "launcher/package/admission.h"
#include "shared/text/terminal.h"

int launcher_read_settings(const struct invocation *invocation,
			   struct launcher_settings **ret_settings, struct error *error)
{
	/* The reference decides which kind of registry --registry is. */
	static const struct {
		const char *flag;
		const char *key;
		const char *value; /* for a switch */
	} flags[] = {
		{ "--registry", "registry_url", NULL },
		{ "--registry", "official_registry_url", NULL },
		{ "--cache-dir", "cache_dir", NULL },
		{ "--verbose", "log_level", "debug" },
	};
	auto_launcher_settings struct launcher_settings *settings = NULL;

	int r = launcher_settings_load(&settings, error);

	for (size_t i = 0; r == 0 && i < COUNT_OF(flags); i++) {
		const char *text = invocation_option(invocation, flags[i].flag + strlen("--"));

		if (text)
			r = launcher_settings_set(settings, flags[i].key, flags[i].value ?: text,
						  flags[i].flag, error);
	}
	if (r == 0)
		*ret_settings = take_ptr(&settings);
	return r;
}

static void show_progress(const char *doing, uint64_t done, uint64_t total)
{
	static struct progress progress; /* as there is one terminal */

	if (doing != progress.doing) {
		progress_stop(&progress);
		progress.doing = NULL;
		if (doing)
			progress_start(&progress, doing);
	}
	progress_set(&progress, done, total);
}

struct package_request launcher_package_request(const struct invocation *invocation,
						const struct launcher_settings *settings)
{
	const bool anew = invocation_option(invocation, "no-cache");

	return (struct package_request){
		.settings = settings,
		.freshness = anew ? PACKAGE_NO_CACHE : PACKAGE_PREFER_CACHE,
		.workspace = invocation_option(invocation, "workspace"),
		.observer = { show_progress },
	};
}

int launcher_resolve_operand(const struct invocation *invocation,
			     const struct launcher_settings *settings, struct package **ret_package,
			     struct error *error)
{
	struct package_request request = launcher_package_request(invocation, settings);

	const int r = reference_parse(invocation->operands[0], &request.reference, error);
	if (r < 0)
		return r;

	if (request.freshness == PACKAGE_PREFER_CACHE)
		request.freshness = PACKAGE_ASK_REGISTRY;
	return admission_resolve(&request, ret_package, error);
}

enum exit_code launcher_fail(int code, const struct error *error)
{
	switch (code) {
	case FAILURE_USAGE:
		return command_fail(EXIT_USAGE, error);
	case FAILURE_NETWORK:
		return command_fail(EXIT_NETWORK, error);
	case FAILURE_REFUSED:
		return command_fail(EXIT_VALIDATION, error);
	case FAILURE_TIMEOUT:
		return command_fail(EXIT_TIMEOUT, error);
	default:
		return command_fail(EXIT_EXECUTION, error);
	}
}

static int add_to_policy(const struct invocation *invocation, struct launcher_settings *settings,
			 struct error *error)
{
	static const struct {
		const char *flag;
		const char *key;
	} lists[] = {
		{ "--allow-net", "allow_net" },
		{ "--allow-env", "allow_env" },
		{ "--allow-read", "allow_read" },
		{ "--allow-write", "allow_write" },
	};

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const char *name = lists[i].flag + strlen("--");
		size_t cursor = 0;

		for (const char *text;
		     (text = invocation_next_option(invocation, name, &cursor));) {
			const int r = launcher_settings_set(settings, lists[i].key, text,
							    lists[i].flag, error);
			if (r < 0)
				return r;
		}
	}
	if (invocation_option(invocation, "allow-subprocess"))
		settings->policy.allow_subprocess = true;
	return 0;
}

int launcher_read_grants(const struct invocation *invocation, struct launcher_settings *settings,
			 struct grant_options *options, struct error *error)
{
	const char *port = invocation_option(invocation, "port");
	int64_t number = 0;
	size_t cursor = 0;

	if (port && (!quantity_parse(&quantity_count, port, &number) || number > UINT16_MAX))
		return error_set(error, FAILURE_USAGE,
				 "--port must be from 1 to 65535, not \"%.80s\"", port);

	options->settings = settings;
	options->port = (uint16_t)number;
	options->env_file = invocation_option(invocation, "env-file");
	options->all_net = invocation_option(invocation, "allow-all-net");
	for (const char *text; (text = invocation_next_option(invocation, "set", &cursor));) {
		if (options->assignment_count == COUNT_OF(options->assignments))
			return error_set(error, FAILURE_USAGE, "--set is given over %zu times",
					 COUNT_OF(options->assignments));
		options->assignments[options->assignment_count++] = text;
	}
	const int r = add_to_policy(invocation, settings, error);
	if (r < 0)
		return r;
	return jail_options_read_limits(invocation, &settings->limits, error);
}

static int load_own_config(const void *invocation, struct config **ret_config, struct error *error)
{
	return invocation_load_launcher_config(invocation, ret_config, error);
}

int launcher_read_workspace(const struct invocation *invocation, struct run_grants *grants,
			    struct workspace_request *ret_request, struct error *error)
{
	*ret_request = (struct workspace_request){
		.named = invocation_option(invocation, "workspace"),
		.load_own_config = load_own_config,
		.context = invocation,
	};
	return jail_options_read_request(invocation, grants, &ret_request->views, error);
}

enum exit_code launcher_print_json(const cJSON *result, bool is_whole)
{
	return print_json_line(is_whole ? result : NULL) < 0 ? EXIT_EXECUTION : EXIT_OK;
}

struct size_label launcher_format_size(int64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB" };
	struct size_label size;
	double amount = (double)bytes;

	snprintf(size.text, sizeof(size.text), "%" PRId64 " B", bytes);
	for (size_t i = 0; i < COUNT_OF(units) && amount >= KIB; i++) {
		amount /= KIB;
		snprintf(size.text, sizeof(size.text), "%.1f %s", amount, units[i]);
	}
	return size;
}
