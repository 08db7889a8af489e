/* The checks of the launcher's policy: allowed names and origins, certification level and score. */
#include "launcher/package/admission.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "launcher/failure.h"
#include "shared/text/log.h"

/* A pattern that ends before a slash admits all below it: "acme" is that organisation. */
static bool is_listed(const struct word_list *patterns, const char *name, int flags)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (fnmatch(patterns->items[i], name, FNM_PATHNAME | FNM_LEADING_DIR | flags) == 0)
			return true;
	return false;
}

/* No pattern for names, however wide, admits a file. */
static bool admits_file(const struct word_list *patterns, const char *path)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (*patterns->items[i] == '/' &&
		    is_listed(&(struct word_list){ &patterns->items[i], 1, true }, path, 0))
			return true;
	return false;
}

/* Before any registry is asked. A file goes by its path, never by the name that it claims. */
static int admission_check_reference(const struct launcher_policy *policy,
				     const struct reference *reference, struct error *error)
{
	const struct word_list *allowed = &policy->allowed_packages;

	if (!allowed->is_set ||
	    (reference->kind == REFERENCE_FILE ? admits_file(allowed, reference->name)
					       : is_listed(allowed, reference->name, FNM_CASEFOLD)))
		return 0;
	return error_set(error, FAILURE_REFUSED,
			 "%s is not allowed; add it to policy.allowed_packages", reference->name);
}

/* ERROR says how the package falls short. */
static int enforce(enum enforcement mode, const struct error *error)
{
	if (mode == ENFORCEMENT_WARN)
		log_line("warning: %s", error->message);
	return mode == ENFORCEMENT_STRICT ? FAILURE_REFUSED : 0;
}

/* Checks the origin and the certification level, once the package is resolved. */
static int admission_check_package(const struct package *package, struct error *error)
{
	const struct launcher_policy *policy = &package->request.settings->policy;

	if (policy->allowed_origins.count &&
	    !is_listed(&policy->allowed_origins, package->origin, FNM_CASEFOLD))
		return error_set(error, FAILURE_REFUSED,
				 "the origin of %s is \"%s\", which policy.allowed_origins lacks",
				 package->name, package->origin);
	if (package->certification_level >= policy->min_cert_level)
		return 0;

	error_write(error, 0,
		    "%s has certification level %d, and policy.min_cert_level is %" PRId64,
		    package->name, package->certification_level, policy->min_cert_level);
	return enforce(policy->cert_level_mode, error);
}

/* Checks the score, once the manifest is read. */
static int admission_check_manifest(const struct package *package, const struct manifest *manifest,
				    struct error *error)
{
	const struct launcher_policy *policy = &package->request.settings->policy;
	const int score = MAX(manifest->score, 0);

	if (score < policy->min_score) {
		error_write(error, 0, "%s has a score of %d, and policy.min_score is %" PRId64,
			    package->name, score, policy->min_score);
		return enforce(policy->score_mode, error);
	}
	if (manifest->score >= 0 && score < policy->warning_threshold)
		log_line("warning: its registry gives %s a score of only %d", package->name, score);
	return 0;
}

int admission_resolve(const struct package_request *request, struct package **ret_package,
		      struct error *error)
{
	int r = admission_check_reference(&request->settings->policy, &request->reference, error);
	if (r < 0)
		return r;
	r = package_resolve(request, ret_package, error);
	if (r < 0)
		return r;
	return admission_check_package(*ret_package, error);
}

int admission_read_manifest(struct package *package, struct manifest **ret_manifest,
			    struct error *error)
{
	int r = package_fetch_manifest(package, error);
	if (r < 0)
		return r;

	r = manifest_read(package, ret_manifest, error);
	if (r == FAILURE_REFUSED)
		package_drop_manifest(package);
	return r;
}

int admission_fetch(struct package *package, struct manifest **ret_manifest, struct error *error)
{
	int r = admission_read_manifest(package, ret_manifest, error);
	if (r < 0)
		return r;
	r = admission_check_manifest(package, *ret_manifest, error);
	if (r < 0)
		return r;
	return package_fetch(package, error);
}
