/* Finds the secrets in a text, in time that is linear in its size. */
#pragma once

#include <stddef.h>

#include "checks/security/secrets/formats.h"
#include "shared/base/scope.h"

/* The part that is secret, as offsets in the text: without a token's well-known prefix. */
struct secret {
	size_t start;
	size_t end;
	size_t match_start; /* of that prefix, or of the name that gave it away */
	const struct secret_format *format;
};

/* In the text's order, and without overlaps. */
struct secrets {
	const char *text;
	struct secret *items;
	size_t count;
};

/* PATH only tells what kind of file it is. */
int secrets_find(const char *path, const char *text, size_t size, struct secrets *ret_secrets);

void secrets_release(struct secrets *secrets);
#define auto_secrets scoped(secrets_release)
