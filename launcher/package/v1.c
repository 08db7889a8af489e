/* The /v1 registry API. */
#include "launcher/document.h"
#include "launcher/failure.h"
#include "launcher/package/internal.h"
#include "launcher/registry/url.h"
#include "launcher/version.h"
#include "shared/text/text.h"

#define MAX_CERTIFICATION_LEVEL 3

static int org_length(const char *name)
{
	return (int)strcspn(name, "/");
}

static void path_of(const struct reference *reference, char ret_path[static PATH_MAX])
{
	const int org = org_length(reference->name);

	snprintf(ret_path, PATH_MAX, "/v1/org/%.*s/mcps/%s/resolve?ref=%s", org, reference->name,
		 reference->name + org + 1, url_escape(reference->version).text);
}

static const char *status_in(const cJSON *answer)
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

static int read_answer(struct package *package, const cJSON *answer, struct error *error)
{
	const cJSON *resolved = json_member(answer, "resolved");

	package->kind = PACKAGE_V1;
	document_copy_string(resolved, "version", package->version, sizeof(package->version));
	document_copy_string(resolved, "git_sha", package->git_sha, sizeof(package->git_sha));
	text_escape(json_string(answer, "origin") ?: "community", package->origin,
		    sizeof(package->origin));
	package->certification_level =
		(int)MIN(document_count(resolved, "certification_level"), MAX_CERTIFICATION_LEVEL);

	const int r =
		read_artifact(package, resolved, "bundle", &package->bundle, error)
			?: read_artifact(package, resolved, "manifest", &package->manifest, error);
	if (r < 0 || is_what_was_asked(package))
		return r;
	return error_set(
		error, FAILURE_REFUSED,
		"the registry was asked for %s@%s, and offered something else (version %s)",
		package->name, package->request.reference.version, package->version);
}

const struct dialect dialect_v1 = { path_of, read_answer, status_in };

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
