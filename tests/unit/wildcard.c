#include "shared/fs/glob.h"

#include <criterion/criterion.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/macros.h"

#define MAX_PIECES 5

static void compose(char *text, const char *const *pieces, size_t count, unsigned *seed)
{
	*text = '\0';
	for (int left = rand_r(seed) % (MAX_PIECES + 1); left > 0; left--)
		text = stpcpy(text, pieces[(size_t)rand_r(seed) % count]);
}

static bool expect_agreement(const char *pattern, const char *name)
{
	const bool expected = fnmatch(pattern, name, 0) == 0;

	cr_assert_eq(wildcard_matches(pattern, name), expected, "%s on %s", pattern, name);
	return expected;
}

Test(wildcard, agrees_with_fnmatch_on_ascii)
{
	static const char *const elements[] = {
		"a",	"b",	"*",	"*",	   "?",	    "-",
		"]",	"\\*",	"\\a",	"[ab]",	   "[!a]",  "[^a-c]",
		"[]a]", "[!]]", "[a-]", "[\\]-b]", "[c-a]", "[[:digit:]b]",
		"[[]"
	};
	static const char *const letters[] = { "a", "a", "b", "c", "1", "-", "]", "[", "*" };
	unsigned seed = 6;
	int matched = 0;

	for (int i = 0; i < 50000; i++) {
		char pattern[MAX_PIECES * 16];
		char name[MAX_PIECES + 1];

		compose(pattern, elements, COUNT_OF(elements), &seed);
		compose(name, letters, COUNT_OF(letters), &seed);
		matched += expect_agreement(pattern, name);
	}
	cr_expect_gt(matched, 1000);
}

Test(wildcard, an_open_bracket_is_a_character)
{
	cr_expect(wildcard_matches("[a?", "[ab"));
	cr_expect(wildcard_matches("?[", "a["));
	cr_expect_not(wildcard_matches("[a-", "a"));
}
