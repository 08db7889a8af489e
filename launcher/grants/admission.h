/* Which packages the person's policy lets run. A refusal is FAILURE_REFUSED. */
#pragma once

#include "launcher/manifest/manifest.h"

/* Before any registry is asked. A file goes by its path, never by the name that it claims. */
int admission_check_reference(const struct launcher_policy *policy,
			      const struct reference *reference, struct error *error);

/* Its origin and certification level: once it is resolved, and before it is fetched. */
int admission_check_package(const struct package *package, struct error *error);

/* Its score: once its manifest is read. */
int admission_check_manifest(const struct package *package, const struct manifest *manifest,
			     struct error *error);
