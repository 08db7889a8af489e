#include "checks/security/injection/sql.h"

#include <ctype.h>

#include "shared/base/macros.h"

#define MAX_BYTES_READ 1024

enum {
	SIGN_VERB = 1 << 0, /* which must come first */
	SIGN_CLAUSE = 1 << 1,
	SIGN_SURE = 1 << 2,
};

static uint8_t signs_of_word(struct slice word, bool is_first)
{
	char lower[sizeof("truncate")];

	if (word.length > sizeof(lower))
		return 0;
	if (slice_is_among(word, "SELECT INSERT WHERE VALUES PRAGMA TRUNCATE TABLE"))
		return SIGN_SURE;

	for (size_t i = 0; i < word.length; i++)
		lower[i] = (char)tolower((unsigned char)word.start[i]);
	word.start = lower;
	if (is_first &&
	    slice_is_among(word,
			   "select insert update delete create drop alter replace merge with"))
		return SIGN_VERB;
	return slice_is_among(word, "from into set where table index view database") ? SIGN_CLAUSE
										     : 0;
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '/' || byte == '-';
}

uint8_t sql_signs_in(struct slice text)
{
	const char *end = text.start + MIN(text.length, MAX_BYTES_READ);
	bool is_first = true;
	uint8_t signs = 0;

	for (const char *at = text.start; at < end; at++) {
		const char *start = at;

		while (at < end && is_in_word(*at))
			at++;
		if (at == start)
			continue;
		signs |= signs_of_word((struct slice){ start, (size_t)(at - start) }, is_first);
		is_first = false;
	}
	return signs;
}

bool sql_signs_suffice(uint8_t signs)
{
	return (signs & SIGN_SURE) || ((signs & SIGN_VERB) && (signs & SIGN_CLAUSE));
}
