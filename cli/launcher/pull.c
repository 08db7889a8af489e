/* wardfs pull: a package into the cache. */
#include "cli/launcher/common.h"

static enum exit_code run(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	auto_package struct package *package = NULL;
	auto_manifest struct manifest *manifest = NULL;
	struct error error;

	int r = launcher_read_settings(invocation, &settings, &error);
	if (r == 0)
		r = launcher_resolve_operand(invocation, settings, &package, &error);
	if (r != 0)
		return launcher_fail(r, &error);

	const bool was_cached = package->bundle.is_cached;

	r = admission_fetch(package, &manifest, &error);
	if (r < 0)
		return launcher_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = package_describe(package);

		return launcher_print_json(result,
					   cJSON_AddBoolToObject(result, "was_cached", was_cached));
	}
	printf("%s %s%s%s (%s).\n", was_cached ? "The cache has" : "Pulled", package->name,
	       *package->version ? "@" : "", package->version, package->bundle.digest.text);
	return EXIT_OK;
}

const struct command command_pull = {
	.name = "pull",
	.operands = "REFERENCE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Download an MCP server, verify it and keep it in the cache",
	.example = "wardfs pull acme/weather@1.2.0",
	.options = (const struct command_option[]){ LAUNCHER_PACKAGE_OPTIONS,
						    LAUNCHER_OPTION_NO_CACHE,
						    { 0 } },
	.run = run,
};
