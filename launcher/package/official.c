/* The API of the official MCP registry, which holds no files but says where they are. */
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/npm/install.h"
#include "launcher/package/internal.h"
#include "launcher/registry/url.h"
#include "shared/text/text.h"

#define OFFICIAL_META "io.modelcontextprotocol.registry/official"

static void path_of(const struct reference *reference, char ret_path[static PATH_MAX])
{
	snprintf(ret_path, PATH_MAX, "/v0.1/servers/%s/versions/%s",
		 url_escape(reference->name).text, url_escape(reference->version).text);
}

static const char *status_in(const cJSON *answer)
{
	return json_string(json_member(json_member(answer, "_meta"), OFFICIAL_META), "status");
}

static bool mentions(const cJSON *entry, const char *const *words)
{
	const char *file = strrchr(json_string(entry, "identifier") ?: "", '/') ?: "";

	while (*words && !strcasestr(file, *words))
		words++;
	return *words;
}

/* An entry does not say which platform its bundle is for, but the file's name usually does. */
static bool looks_foreign(const cJSON *entry)
{
	static const char *const systems[] = {
		"darwin", "macos", "windows", "win32", "win64", NULL
	};
	static const char *const arm[] = { "arm64", "aarch64", NULL };
	static const char *const x86[] = { "amd64", "x86_64", "x64", NULL };
#ifdef __aarch64__
	const bool is_arm = true;
#else
	const bool is_arm = false;
#endif

	return mentions(entry, systems) || mentions(entry, is_arm ? x86 : arm);
}

static bool is_of_type(const cJSON *entry, const char *type)
{
	return text_equal(json_string(entry, "registryType") ?: "", type);
}

/* Above all one that speaks on stdio; then a bundle, since its digest covers all that runs. */
static int merit_of(const cJSON *entry)
{
	const char *transport = json_string(json_member(entry, "transport"), "type") ?: "stdio";
	const int bonus = text_equal(transport, "stdio") ? 3 : 0;

	if (is_of_type(entry, "mcpb"))
		return bonus + (looks_foreign(entry) ? 1 : 3);
	return is_of_type(entry, "npm") ? bonus + 2 : 0;
}

static int choose_entry(struct package *package, const cJSON *entries, struct error *error)
{
	const cJSON *best = NULL;
	const cJSON *entry;

	cJSON_ArrayForEach(entry, entries) {
		if (!best || merit_of(entry) > merit_of(best))
			best = entry;
	}
	if (!best)
		return error_set(error, FAILURE_REFUSED,
				 "%s has no package to run; if it is a remote server, give its URL "
				 "to your client",
				 package->name);
	if (merit_of(best) == 0)
		return error_set(
			error, FAILURE_REFUSED,
			"%s comes as a package of type %.40s, and wardfs takes mcpb and npm; "
			"install it yourself, then use wardfs launch -- COMMAND",
			package->name, json_string(best, "registryType") ?: "unknown");

	package->entry = cJSON_Duplicate(best, true);
	return package->entry ? 0 : error_wrap(error, -ENOMEM, "cannot read the registry's answer");
}

static int read_bundle(struct package *package, struct error *error)
{
	char digest[sizeof(package->bundle.digest.text)];

	snprintf(digest, sizeof(digest), "sha256:%s",
		 json_string(package->entry, "fileSha256") ?: "");
	if (!digest_parse(digest, &package->bundle.digest))
		return error_set(error, FAILURE_REFUSED,
				 "the registry gives no valid fileSha256 for the bundle of %s",
				 package->name);

	package->bundle.url = strdup(json_string(package->entry, "identifier") ?: "");
	return package->bundle.url ? 0 : error_wrap(error, -ENOMEM, "cannot read the bundle's URL");
}

static int read_answer(struct package *package, const cJSON *answer, struct error *error)
{
	const struct reference *asked = &package->request.reference;
	const cJSON *server = json_member(answer, "server");

	document_copy_string(server, "version", package->version, sizeof(package->version));
	strcpy(package->origin, "community");
	if (strcasecmp(json_string(server, "name") ?: "", asked->name) != 0 ||
	    (reference_is_pinned(asked) && !text_equal(asked->version, package->version)))
		return error_set(error, FAILURE_REFUSED,
				 "the registry was asked for %s@%s, and offered something else",
				 package->name, asked->version);

	const int r = choose_entry(package, json_member(server, "packages"), error);
	if (r < 0)
		return r;

	package->kind = is_of_type(package->entry, "npm") ? PACKAGE_NPM : PACKAGE_MCPB;
	if (package->kind == PACKAGE_MCPB)
		return read_bundle(package, error);
	return npm_check_wanted(json_string(package->entry, "identifier") ?: "",
				json_string(package->entry, "version") ?: "", error);
}

const struct dialect dialect_official = { path_of, read_answer, status_in };
