/*
 * Keeps secrets out of what any checker says. Pyright, for one, quotes a string's value as its
 * type, and cuts a long one short, so a part of a secret is hidden like the whole.
 */
#pragma once

#include "checks/result.h"
#include "checks/security/secrets/find.h"

/* Hides a file's SECRETS, and any other that a text gives away by its format, under asterisks. */
int secrets_redact(const struct secrets *secrets, struct check_result *result);
