/* The two registry APIs: where to ask about a reference, and how to read the answer. */
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/package/internal.h"
#include "launcher/package/npm.h"
#include "launcher/reference.h"
#include "launcher/registry/http_client.h"
#include "shared/text/text.h"

/* The /v1 registry API. */

#define MAX_CERTIFICATION_LEVEL 3

static int org_length(const char *name)
{
	return (int)strcspn(name, "/");
}

static void v1_path_of(const struct reference *reference, char ret_path[static PATH_MAX])
{
	const int org = org_length(reference->name);

	snprintf(ret_path, PATH_MAX, "/v1/org/%.*s/mcps/%s/resolve?ref=%s", org, reference->name,
		 reference->name + org + 1, url_escape(reference->version).text);
}

static const char *v1_status_in(const cJSON *answer)
{
	return json_string(json_member(answer, "resolved"), "status");
}

static int read_artifact(const struct package *package, const cJSON *resolved, const char *part,
			 struct artifact *artifact, struct error *error)
{
	const cJSON *object = json_member(resolved, part);
	const char *url = json_string(object, "url") ?: "";
	char usual[PATH_MAX];

	if (!digest_parse(json_string(object, "digest") ?: "", &artifact->digest))
		return error_set(error, FAILURE_REFUSED,
				 "the registry gives no SHA-256 or SHA-512 digest for the %s of %s",
				 part, package->name);

	snprintf(usual, sizeof(usual), "/v1/org/%.*s/artifacts/%s/%s", org_length(package->name),
		 package->name, artifact->digest.text, part);
	artifact->size = document_count(object, "size_bytes");
	artifact->url = strdup(*url ? url : usual);
	return artifact->url ? 0 : error_wrap(error, -ENOMEM, "cannot read the registry's answer");
}

static const char *without_v(const char *version)
{
	return version + (*version == 'v');
}

static bool is_what_was_asked(const struct package *package)
{
	const char *asked = package->request.reference.version;

	if (strchr(asked, ':'))
		return text_equal(asked, package->manifest.digest.text) ||
		       text_equal(asked, package->bundle.digest.text);
	if (text_equal(without_v(asked), without_v(package->version)))
		return true;
	if (version_is_git_sha(asked))
		return version_is_git_sha(package->git_sha) &&
		       strncasecmp(asked, package->git_sha,
				   MIN(strlen(asked), strlen(package->git_sha))) == 0;
	return !version_is_exact(asked);
}

static int v1_read_answer(struct package *package, const cJSON *answer, struct error *error)
{
	const cJSON *resolved = json_member(answer, "resolved");

	package->kind = PACKAGE_V1;
	document_copy_string(resolved, "version", package->version, sizeof(package->version));
	document_copy_string(resolved, "git_sha", package->git_sha, sizeof(package->git_sha));
	text_escape(json_string(answer, "origin") ?: "community", package->origin,
		    sizeof(package->origin));
	package->certification_level =
		(int)MIN(document_count(resolved, "certification_level"), MAX_CERTIFICATION_LEVEL);

	int r = read_artifact(package, resolved, "bundle", &package->bundle, error);
	if (r == 0)
		r = read_artifact(package, resolved, "manifest", &package->manifest, error);
	if (r < 0 || is_what_was_asked(package))
		return r;
	return error_set(
		error, FAILURE_REFUSED,
		"the registry was asked for %s@%s, and offered something else (version %s)",
		package->name, package->request.reference.version, package->version);
}

const struct registry_api registry_api_v1 = { v1_path_of, v1_read_answer, v1_status_in };

int v1_check_manifest(const struct package *package, const cJSON *manifest, struct error *error)
{
	struct digest digest;
	const char *name = json_string(json_member(manifest, "package"), "id");
	const char *bundle = json_string(json_member(manifest, "bundle"), "digest");
	const bool must_pin_bundle =
		text_equal(package->request.reference.version, package->manifest.digest.text);

	if (name && strcasecmp(name, package->name) != 0)
		return error_set(error, FAILURE_REFUSED, "the manifest of %s is that of %.200s",
				 package->name, name);
	if (!bundle && must_pin_bundle)
		return error_set(error, FAILURE_REFUSED,
				 "the manifest of %s names no bundle, so its digest pins no code; "
				 "use the bundle's digest",
				 package->name);
	if (bundle &&
	    !(digest_parse(bundle, &digest) && digest_equal(&digest, &package->bundle.digest)))
		return error_set(
			error, FAILURE_REFUSED,
			"the manifest of %s is for another bundle than the registry offers",
			package->name);
	return 0;
}

/* The API of the official MCP registry, which holds no files but says where they are. */

#define OFFICIAL_META "io.modelcontextprotocol.registry/official"

static void official_path_of(const struct reference *reference, char ret_path[static PATH_MAX])
{
	snprintf(ret_path, PATH_MAX, "/v0.1/servers/%s/versions/%s",
		 url_escape(reference->name).text, url_escape(reference->version).text);
}

static const char *official_status_in(const cJSON *answer)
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

/*
 * Ranks an entry: stdio counts most; then a bundle beats npm, since its digest covers all that
 * runs.
 */
static int rank_of(const cJSON *entry)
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
		if (!best || rank_of(entry) > rank_of(best))
			best = entry;
	}
	if (!best)
		return error_set(error, FAILURE_REFUSED,
				 "%s has no package to run; if it is a remote server, give its URL "
				 "to your client",
				 package->name);
	if (rank_of(best) == 0)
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

static int official_read_answer(struct package *package, const cJSON *answer, struct error *error)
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

const struct registry_api registry_api_official = { official_path_of, official_read_answer,
						    official_status_in };
