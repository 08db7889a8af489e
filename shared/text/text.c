#include "shared/text/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#define ESCAPE_LENGTH 4

static bool is_escape(const char *text)
{
	return text[0] == '\\' && text[1] == 'x' && isxdigit((unsigned char)text[2]) &&
	       isxdigit((unsigned char)text[3]) && !(text[2] == '0' && text[3] == '0');
}

static bool is_harmless(ucs4_t character)
{
	return !uc_is_general_category_withtable(character, UC_CATEGORY_MASK_Cc |
								    UC_CATEGORY_MASK_Zl |
								    UC_CATEGORY_MASK_Zp) &&
	       !uc_is_property_bidi_control(character);
}

/* The length of the character that starts BYTES if it can stand as it is, else 0. */
static size_t literal_length(const char *bytes)
{
	if (*bytes >= ' ' && *bytes <= '~')
		return is_escape(bytes) ? 0 : 1;

	ucs4_t character;
	const int length = u8_strmbtouc(&character, (const uint8_t *)bytes);

	return length > 0 && is_harmless(character) ? (size_t)length : 0;
}

char *text_escape(const char *bytes, char *buffer, size_t size)
{
	size_t used = 0;

	while (*bytes) {
		size_t literal = literal_length(bytes);

		if (used + (literal ?: ESCAPE_LENGTH) >= size)
			break;
		if (!literal)
			used += (size_t)sprintf(buffer + used, "\\x%02x", (unsigned char)*bytes++);
		while (literal--)
			buffer[used++] = *bytes++;
	}
	buffer[used] = '\0';
	return buffer;
}

char *text_unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		if (is_escape(from)) {
			*to++ = (char)strtol((const char[]){ from[2], from[3], '\0' }, NULL, 16);
			from += ESCAPE_LENGTH;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
	return text;
}

void text_copy(char *buffer, size_t size, const char *text)
{
	*(char *)mempcpy(buffer, text, strnlen(text, size - 1)) = '\0';
}

int text_find_word(const char *const *words, const char *text)
{
	for (int i = 0; words[i]; i++) {
		if (strcasecmp(words[i], text) == 0)
			return i;
	}
	return -1;
}

bool text_to_boolean(const char *text, bool *ret_value)
{
	static const char *const pairs[] = { "false", "true", "no", "yes", "off",
					     "on",    "0",    "1",  NULL };
	const int index = text_find_word(pairs, text);

	if (index < 0)
		return false;
	*ret_value = index % 2;
	return true;
}
