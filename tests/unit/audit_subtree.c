#include <criterion/criterion.h>

#include "shared/audit/subtree.h"
#include "shared/base/macros.h"

Test(subtree, patterns_match_whole_components)
{
	static const struct {
		const char *pattern;
		const char *path;
		bool contains;
	} cases[] = {
		{ "", "a/b", true },
		{ "src", "src", true },
		{ "src", "src/a/b.c", true },
		{ "src", "src2/a", false },
		{ "src", "lib/src", false },
		{ "src/a", "src", false },
		{ "src/*.c", "src/a.c", true },
		{ "src/*.c", "src/a/b.c", false },
		{ "src/**/*.c", "src/a.c", true },
		{ "src/**/*.c", "src/a/b/c.c", true },
		{ "src/**", "src/a", true },
		{ "**/a/b", "a/a/b", true },
		{ "**/a/**/c", "x/a/b/d", false },
		{ "**/*.env", ".env", true },
		{ "app/[id].tsx", "app/[id].tsx", true },
		{ "a\\x0a*", "a\\x0ab", true },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_eq(subtree_contains(cases[i].pattern, cases[i].path), cases[i].contains,
			     "%s, %s", cases[i].pattern, cases[i].path);
}
