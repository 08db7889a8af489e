#include "cli/launcher/describe.h"
#include "cli/launcher/obtain.h"

static void print_row(const char *label, const char *text)
{
	if (*text)
		printf("%-15s%s\n", label, text);
}

static void print_artifact(const char *label, const struct artifact *artifact)
{
	if (*artifact->digest.text)
		printf("%-15s%s (%s%s%s)\n", label, artifact->digest.text,
		       artifact->size ? describe_size(artifact->size).text : "",
		       artifact->size ? ", " : "", artifact->is_cached ? "cached" : "not cached");
}

static void print_package(const struct package *package)
{
	print_row("Package", package->name);
	print_row("Version", package->version);
	print_row("Git SHA", package->git_sha);
	print_row("Status", package->status);
	print_row("Origin", package->origin);
	if (package->kind == PACKAGE_V1)
		printf("%-15slevel %d of 3\n", "Certification", package->certification_level);
	print_artifact("Manifest", &package->manifest);
	print_artifact("Bundle", &package->bundle);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	auto_package struct package *package = NULL;
	struct error error;

	const int r = obtain_settings(invocation, &settings, &error)
			      ?: obtain_checked(invocation, settings, &package, &error)
			      ?: package_fetch_manifest(package, &error);
	if (r < 0)
		return obtain_fail(r, &error);

	if (invocation->json) {
		auto_json cJSON *result = describe_package(package);

		return describe_print_json(result, result);
	}
	print_package(package);
	return EXIT_OK;
}

const struct command command_info = {
	.name = "info",
	.operands = "REFERENCE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Show what a package is, what it requests and what it would be granted",
	.example = "wardfs info acme/weather@1.2.0",
	.options = (const struct command_option[]){ OBTAIN_OPTIONS, { 0 } },
	.run = run,
};
