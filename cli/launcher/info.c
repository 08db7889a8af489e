/* wardfs info: what a package is, requests and would be granted. */
#include "cli/launcher/common.h"
#include "launcher/server/confine.h"
#include "launcher/server/workspace.h"

static void print_row(const char *label, const char *text)
{
	if (*text)
		printf("%-15s%s\n", label, text);
}

static void print_artifact(const char *label, const struct artifact *artifact)
{
	if (*artifact->digest.text)
		printf("%-15s%s (%s%s%s)\n", label, artifact->digest.text,
		       artifact->size ? launcher_format_size(artifact->size).text : "",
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

static enum exit_code print(const struct invocation *invocation, const struct package *package,
			    const struct manifest *manifest, const struct grants *grants)
{
	auto_json cJSON *result = package_describe(package);
	const bool is_whole = result && grants_describe(manifest, grants, result);

	if (invocation->json || !is_whole)
		return launcher_print_json(result, is_whole);

	print_package(package);
	putchar('\n');
	grants_print(result, stdout);
	return EXIT_OK;
}

/* What a launch would refuse is not shown as granted. */
static int check_paths(const struct server_workspace *workspace, const struct grants *grants,
		       struct error *error)
{
	scoped(jail_spec_release) struct jail_spec spec;

	jail_spec_init(&spec);
	server_workspace_guard(workspace, &spec.layout);
	return confine_paths(&spec.layout, grants, error);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_launcher_settings struct launcher_settings *settings = NULL;
	scoped(server_workspace_release) struct server_workspace workspace = { 0 };
	auto_package struct package *package = NULL;
	auto_manifest struct manifest *manifest = NULL;
	auto_grants struct grants grants = { 0 };
	auto_run_grants struct run_grants run_grants = { 0 };
	struct workspace_request request;
	struct grant_options options = { 0 };
	struct error error;

	int r = launcher_read_settings(invocation, &settings, &error);
	if (r == 0)
		r = launcher_read_grants(invocation, settings, &options, &error);
	if (r == 0)
		r = launcher_read_workspace(invocation, &run_grants, &request, &error);
	if (r == 0)
		r = server_workspace_load(&workspace, &request, &error);
	if (r == 0)
		r = launcher_resolve_operand(invocation, settings, &package, &error);
	if (r == 0)
		r = admission_read_manifest(package, &manifest, &error);
	if (r != 0)
		return launcher_fail(r, &error);

	options.workspace = workspace.path;
	options.name = package->name;
	options.reference = package->request.reference.name;
	r = grants_decide(manifest, &options, &grants, &error);
	if (r == 0)
		r = check_paths(&workspace, &grants, &error);
	return r < 0 ? launcher_fail(r, &error) : print(invocation, package, manifest, &grants);
}

const struct command command_info = {
	.name = "info",
	.operands = "REFERENCE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Show what a package is, what it requests and what it would be granted",
	.example = "wardfs info acme/weather@1.2.0",
	.options = (const struct command_option[]){ LAUNCHER_GRANT_OPTIONS,
						    LAUNCHER_PACKAGE_OPTIONS,
						    { 0 } },
	.repeatable_options = LAUNCHER_REPEATABLE_OPTIONS,
	.run = run,
};
