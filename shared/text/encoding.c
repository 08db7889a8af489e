#include "shared/text/encoding.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

/* Longest first. */
static const struct bom boms[] = {
	{ "\xff\xfe\0\0", 4, "UTF-32LE", 32, false }, { "\0\0\xfe\xff", 4, "UTF-32BE", 32, true },
	{ TEXT_BOM, 3, "UTF-8", 8, false },	      { "\xff\xfe", 2, "UTF-16LE", 16, false },
	{ "\xfe\xff", 2, "UTF-16BE", 16, true },
};

const struct bom *bom_find(const void *bytes, size_t length, int max_unit_bits)
{
	for (const struct bom *bom = boms; bom < boms + COUNT_OF(boms); bom++) {
		if (bom->unit_bits <= max_unit_bits && length >= bom->length &&
		    memcmp(bytes, bom->bytes, bom->length) == 0)
			return bom;
	}
	return NULL;
}

char *percent_encode(const char *text, const char *kept, char *buffer, size_t size)
{
	const char *const last = buffer + size - 1;

	for (; *text; text++) {
		const bool is_kept = strchr(TEXT_ALPHANUMERIC "-._~", *text) || strchr(kept, *text);

		if (last - buffer < (is_kept ? 1 : 3))
			break;
		if (is_kept)
			*buffer++ = *text;
		else
			buffer += sprintf(buffer, "%%%02X", (unsigned char)*text);
	}
	*buffer = '\0';
	return buffer;
}

static bool is_escape(const char *text)
{
	return text[0] == '%' && isxdigit((unsigned char)text[1]) &&
	       isxdigit((unsigned char)text[2]);
}

int percent_decode(const char *text, char *buffer, size_t size)
{
	size_t length = 0;

	while (*text) {
		if (length == size - 1)
			return -ENAMETOOLONG;
		if (is_escape(text)) {
			buffer[length] =
				(char)strtoul((const char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 3;
		} else {
			buffer[length] = *text++;
		}
		if (!buffer[length++])
			return -EINVAL;
	}
	buffer[length] = '\0';
	return 0;
}
