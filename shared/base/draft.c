#include "shared/base/draft.h"

#include <stdio.h>
#include <stdlib.h>

#include "shared/base/path.h"
#include "shared/base/text.h"

#define PREFIX "wardfs-"
#define DIGITS 16
#define SUFFIX ".draft"

struct draft_name draft_name_new(void)
{
	struct draft_name name;

	snprintf(name.text, sizeof(name.text), PREFIX "%08x%08x" SUFFIX, arc4random(),
		 arc4random());
	return name;
}

bool draft_is_path(const char *path)
{
	const char *digits = text_after(path_name(path), PREFIX);

	return digits && strspn(digits, "0123456789abcdef") == DIGITS &&
	       text_equal(digits + DIGITS, SUFFIX);
}
