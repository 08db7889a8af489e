/*
 * What secrets look like. Every repeat in a pattern is bounded, and possessive or short, so the
 * work at each byte has a bound whatever the text is.
 */
#pragma once

#include <stdbool.h>

/* How much a match proves, and so what else is asked of its value (see plausible.h). */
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

/* Ends with a row without a name. Of two that match in one place, the first counts. */
extern const struct secret_format secret_formats[];
#define SECRET_FORMATS_MAX 48
