#include <criterion/criterion.h>

#include "shared/fs/glob.h"

#define auto_glob __attribute__((cleanup(glob_release)))

static struct glob compiled(const char *pattern, enum glob_flags flags)
{
	struct glob glob;
	struct error error;

	cr_assert_eq(glob_compile(&glob, pattern, flags, &error), 0, "%s", error.message);
	return glob;
}

Test(glob, matches_as_gitignore_does)
{
	static const struct {
		const char *pattern;
		const char *path;
		bool is_folder;
		bool matches;
	} cases[] = {
		{ "*.key", "a/b/tls.key", false, true },
		{ "*.key", "tls.keys", false, false },
		{ ".git", ".gitignore", false, false },
		{ "build", "rebuild", true, false },
		{ "build/", "a/build", true, true },
		{ "build/", "a/build", false, false },
		{ "/build", "a/build", true, false },
		{ "./build", "build", true, true },
		{ "a/b", "x/a/b", false, false },
		{ "a/*", "a/b", false, true },
		{ "a/*.c", "a/b/c.c", false, false },
		{ "a/**", "a", true, false },
		{ "a/**", "a/b", true, true },
		{ "a/**/z", "a/z", false, true },
		{ "a/**/z", "a/b/c/z", false, true },
		{ "**/a/b", "x/a/a/b", false, true },
		{ "f[0-9]?", "f1x", false, true },
		{ "\\*", "x", false, false },
		{ "*", ".hidden", false, true },
		{ "caf\xc3\xa9", "caf\xc3\xa9", false, true },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_glob struct glob glob = compiled(cases[i].pattern, 0);
		const char *slash = strrchr(cases[i].path, '/');
		const bool matches =
			glob_is_possible(&glob, glob_bytes_of(slash ? slash + 1 : cases[i].path)) &&
			glob_matches(&glob, cases[i].path, cases[i].is_folder);

		cr_expect_eq(matches, cases[i].matches, "%s on %s", cases[i].pattern,
			     cases[i].path);
	}
}

Test(glob, ignores_case_only_when_asked)
{
	auto_glob struct glob exact = compiled("Docs/*.MD", 0);
	auto_glob struct glob folded = compiled("Docs/*.MD", GLOB_IGNORE_CASE);

	cr_assert_not(glob_matches(&exact, "docs/a.md", false));
	cr_assert(glob_is_possible(&folded, glob_bytes_of("a.md")));
	cr_assert(glob_matches(&folded, "docs/a.md", false));
}

Test(glob, tells_where_a_folder_matters)
{
	auto_glob struct glob by_name = compiled("*.key", 0);
	auto_glob struct glob by_parent = compiled("**/conf/prod", 0);

	cr_assert(glob_leads_through(&by_name, "src"));
	cr_assert_not(glob_reaches_into(&by_name, "src"));
	cr_assert_not(glob_reaches_into(&by_parent, "src"));
	cr_assert(glob_reaches_into(&by_parent, "src/conf"));
}

Test(glob, a_literal_has_no_special_characters)
{
	auto_glob struct glob glob;
	struct error error;

	cr_assert_eq(glob_compile_literal(&glob, "a[1]/*$", &error), 0);
	cr_assert(glob_matches(&glob, "a[1]/*$", false));
	cr_assert_not(glob_matches(&glob, "a1/x$", false));
}

Test(glob, refuses_other_notations)
{
	static const char *const wrong[] = { "",     "!keep", "\\.key$", "^secret", "*.{a,b}",
					     "a\\b", "../up", "a/../b",	 "trail\\" };

	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		struct glob glob;
		struct error error;

		cr_expect_eq(glob_compile(&glob, wrong[i], 0, &error), -EINVAL, "%s", wrong[i]);
	}
}

Test(glob, many_wildcards_do_not_backtrack)
{
	char pattern[256] = "";
	char path[2048] = "";

	for (int i = 0; i < 30; i++)
		strcat(pattern, "**/a/");
	for (int i = 0; i < 1000; i++)
		strcat(path, "a/");

	auto_glob struct glob glob = compiled(strcat(pattern, "b/c"), 0);
	cr_assert_not(glob_matches(&glob, strcat(path, "c"), false));
}
