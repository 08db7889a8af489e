#include "cli/launcher/describe.h"

#include <inttypes.h>

#include "cli/output.h"

/* TEXT has been escaped. */
static bool add_known(cJSON *object, const char *key, const char *text)
{
	return *text ? cJSON_AddStringToObject(object, key, text)
		     : cJSON_AddNullToObject(object, key);
}

static bool add_artifact(cJSON *object, const char *part, const struct artifact *artifact)
{
	char digest[32];
	char size[32];
	char cached[32];

	snprintf(digest, sizeof(digest), "%s_digest", part);
	snprintf(size, sizeof(size), "%s_size", part);
	snprintf(cached, sizeof(cached), "%s_cached", part);
	return add_known(object, digest, artifact->digest.text) &&
	       (artifact->size ? cJSON_AddNumberToObject(object, size, (double)artifact->size)
			       : cJSON_AddNullToObject(object, size)) &&
	       cJSON_AddBoolToObject(object, cached, artifact->is_cached);
}

cJSON *describe_package(const struct package *package)
{
	static const char *const kinds[] = {
		[PACKAGE_V1] = "v1", [PACKAGE_MCPB] = "mcpb", [PACKAGE_NPM] = "npm"
	};
	auto_json cJSON *object = cJSON_CreateObject();
	struct artifact manifest = package->manifest;

	/* The other kinds have their manifests within. */
	manifest.is_cached |= package->kind != PACKAGE_V1 && package->bundle.is_cached;

	const bool is_whole =
		cJSON_AddStringToObject(object, "package", package->name) &&
		add_known(object, "version", package->version) &&
		cJSON_AddStringToObject(object, "kind", kinds[package->kind]) &&
		cJSON_AddStringToObject(object, "origin", package->origin) &&
		add_known(object, "git_sha", package->git_sha) &&
		add_known(object, "status", package->status) &&
		cJSON_AddNumberToObject(object, "certification_level",
					package->certification_level) &&
		add_artifact(object, "manifest", &manifest) &&
		add_artifact(object, "bundle", &package->bundle) &&
		json_add_escaped(object, "folder", *package->folder ? package->folder : NULL);

	return is_whole ? take_ptr(&object) : NULL;
}

enum exit_code describe_print_json(const cJSON *result, bool is_whole)
{
	return print_json_line(is_whole ? result : NULL) < 0 ? EXIT_EXECUTION : EXIT_OK;
}

struct size_text describe_size(int64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB" };
	struct size_text size;
	double amount = (double)bytes;

	snprintf(size.text, sizeof(size.text), "%" PRId64 " B", bytes);
	for (size_t i = 0; i < COUNT_OF(units) && amount >= KIB; i++) {
		amount /= KIB;
		snprintf(size.text, sizeof(size.text), "%.1f %s", amount, units[i]);
	}
	return size;
}
