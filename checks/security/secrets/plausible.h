/* Tells a secret from what stands in for one: a placeholder, a template, a name or a label. */
#pragma once

#include <stddef.h>

#include "checks/security/secrets/formats.h"

bool secret_is_plausible(const char *value, size_t length, enum secret_evidence evidence);
