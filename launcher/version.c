#include "launcher/version.h"

#include <string.h>

#include "shared/text/text.h"

bool version_is_exact(const char *text)
{
	text += *text == 'v';
	for (int part = 0; part < 3; part++) {
		const size_t digits = strspn(text, TEXT_DIGITS);

		if (!digits || (part < 2 && text[digits] != '.'))
			return false;
		text += digits + (part < 2);
	}
	return !*text || (strchr("-+", *text) && !text[strspn(text, TEXT_ALPHANUMERIC ".+-")]);
}

bool version_is_git_sha(const char *text)
{
	const size_t digits = strspn(text, TEXT_HEX);

	return !text[digits] && digits >= 7 && digits <= 64;
}
