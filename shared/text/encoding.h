/* Byte order marks, and the percent-encoding of URIs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BOM_MAX_BYTES 4

struct bom {
	const char *bytes;
	size_t length;
	const char *charset; /* of the text after it, as iconv names that */
	int unit_bits;	     /* 8, 16 or 32 */
	bool is_big_endian;
};

/*
 * The mark that starts BYTES, or NULL. The caller reads units of up to MAX_UNIT_BITS: that matters,
 * since the mark of UTF-32LE starts with that of UTF-16LE.
 */
const struct bom *bom_find(const void *bytes, size_t length, int max_unit_bits);

#define PERCENT_ENCODED_SIZE(bytes) (3 * (size_t)(bytes) + 1)

/*
 * Writes %XX for each byte but ASCII letters, digits, "-._~" and those in KEPT. A short buffer cuts
 * the text between two of its bytes. Returns where the NUL is.
 */
char *percent_encode(const char *text, const char *kept, char *buffer, size_t size);

/* A "%" that starts no escape stands for itself. Fails with -EINVAL for %00, or -ENAMETOOLONG. */
int percent_decode(const char *text, char *buffer, size_t size);
