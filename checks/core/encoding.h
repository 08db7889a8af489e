/* The ways in which text is saved: a BOM, or Python's coding line, names the character set. */
#pragma once

#include <stdbool.h>

#include "checks/core/language.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

struct encoding {
	char charset[32]; /* as iconv knows it; "" for UTF-8 */
	size_t bom_length;
};

struct bytes {
	char *data; /* followed by a NUL */
	size_t length;
};

static inline void bytes_clear(struct bytes *bytes)
{
	free(take_ptr(&bytes->data));
}

#define auto_bytes scoped(bytes_clear)

struct encoding encoding_detect(const char *saved, size_t length, enum language language);

/*
 * To UTF-8 and back; the BOM is in neither. Bytes that claim to be UTF-8 pass as they are, and so
 * a stray one does not hide the rest of the file.
 */
int encoding_decode(const struct encoding *encoding, const char *saved, size_t length,
		    struct bytes *ret_text, struct error *error);
int encoding_encode(const struct encoding *encoding, const char *text, size_t length,
		    struct bytes *ret_saved, struct error *error);
