/* Finds the secrets in a text, in time that is linear in its size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shared/base/scope.h"

/* How much a match proves, and so what else is asked of its value. */
enum secret_evidence {
	EVIDENCE_FORMAT,   /* a provider's own prefix and length */
	EVIDENCE_KEY,	   /* the name of a key or token, whose value a machine would make */
	EVIDENCE_PASSWORD, /* the place of a password, which a person may have chosen */
};

struct secret_format {
	const char *name;    /* with its article */
	const char *pattern; /* its first group is the part that is secret */
	enum secret_evidence evidence;
	bool is_for_settings; /* only where an unquoted word is a value, not a variable */
};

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
