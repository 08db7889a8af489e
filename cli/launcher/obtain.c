#include "cli/launcher/obtain.h"

#include "launcher/failure.h"
#include "launcher/grants/admission.h"
#include "shared/text/terminal.h"

int obtain_settings(const struct invocation *invocation, struct launcher_settings **ret_settings,
		    struct error *error)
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

int obtain_request(const struct invocation *invocation, const struct launcher_settings *settings,
		   const char *text, struct package_request *ret_request, struct error *error)
{
	const bool anew = invocation_option(invocation, "no-cache");

	*ret_request = (struct package_request){
		.settings = settings,
		.freshness = anew ? PACKAGE_NO_CACHE : PACKAGE_PREFER_CACHE,
		.workspace = invocation_option(invocation, "workspace"),
		.observer = { show_progress },
	};
	return reference_parse(text, &ret_request->reference, error);
}

int obtain_admitted(const struct package_request *request, struct package **ret_package,
		    struct error *error)
{
	return admission_check_reference(&request->settings->policy, &request->reference, error)
		       ?: package_resolve(request, ret_package, error)
		       ?: admission_check_package(*ret_package, error);
}

int obtain_checked(const struct invocation *invocation, const struct launcher_settings *settings,
		   struct package **ret_package, struct error *error)
{
	struct package_request request;

	const int r =
		obtain_request(invocation, settings, invocation->operands[0], &request, error);

	if (request.freshness == PACKAGE_PREFER_CACHE)
		request.freshness = PACKAGE_ASK_REGISTRY;
	return r ?: obtain_admitted(&request, ret_package, error);
}

int obtain_manifest(struct package *package, struct manifest **ret_manifest, struct error *error)
{
	int r = package_fetch_manifest(package, error);
	if (r < 0)
		return r;

	r = manifest_read(package, ret_manifest, error);
	if (r == FAILURE_REFUSED)
		package_drop_manifest(package);
	return r;
}

int obtain_whole(struct package *package, struct manifest **ret_manifest, struct error *error)
{
	const int r = obtain_manifest(package, ret_manifest, error);
	if (r < 0)
		return r;
	return admission_check_manifest(package, *ret_manifest, error)
		       ?: package_fetch(package, error);
}

enum exit_code obtain_fail(int code, const struct error *error)
{
	switch (code) {
	case FAILURE_USAGE:
		return command_fail(EXIT_USAGE, error);
	case FAILURE_NETWORK:
		return command_fail(EXIT_NETWORK, error);
	case FAILURE_REFUSED:
		return command_fail(EXIT_VALIDATION, error);
	default:
		return command_fail(EXIT_EXECUTION, error);
	}
}
