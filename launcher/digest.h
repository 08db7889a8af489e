/* The digest of a package's content: "sha256:" or "sha512:", then lower-case hexadecimal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shared/text/digest.h"

struct digest {
	char text[sizeof("sha512:") + DIGEST_HEX_SIZE]; /* "" for none */
};

/* Takes either letter case. */
bool digest_parse(const char *text, struct digest *ret_digest);

/* These two use the algorithm of LIKE, or SHA-256 where that is NULL. */
struct digest digest_of_bytes(const void *bytes, size_t length, const struct digest *like);
int digest_of_file(int fd, const struct digest *like, struct digest *ret_digest);

bool digest_equal(const struct digest *a, const struct digest *b);
