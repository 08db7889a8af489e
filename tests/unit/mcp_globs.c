#include <criterion/criterion.h>

#include "mcp/tools/globs.h"

#define AS_EXCLUDE_PATTERNS (GLOBS_STARLESS_ANYWHERE | GLOBS_EXCLUDING)
#define AS_EXCLUSIONS (GLOBS_NAMES_ANYWHERE | GLOBS_EXCLUDING)

static const struct example {
	enum globs_style style;
	bool matches;
	const char *pattern;
	const char *path; /* a folder's ends in a slash */
} examples[] = {
	{ GLOBS_ANCHORED, true, "x.py", "x.py" },
	{ GLOBS_ANCHORED, false, "x.py", "a/x.py" },
	{ GLOBS_ANCHORED, false, "x.py", "X.py" },
	{ GLOBS_ANCHORED, true, "**/*.py", ".a/b/.x.py" },
	{ GLOBS_ANCHORED, true, "**", "a/b/c" },
	{ GLOBS_ANCHORED, true, "a/**", "a/b/c" },
	{ GLOBS_ANCHORED, false, "a/**", "a/" },
	{ GLOBS_ANCHORED, true, "./a/*", "a/b" },
	{ GLOBS_ANCHORED, false, "", "a" },
	{ GLOBS_ANCHORED, true, "**/*.{c,h}", "a/b.h" },
	{ GLOBS_ANCHORED, true, "{a/b,c{,d}}/x", "c/x" },
	{ GLOBS_ANCHORED, true, "{{a,b}}", "{b}" },
	{ GLOBS_ANCHORED, true, "{a}{", "{a}{" },
	{ GLOBS_ANCHORED, true, "\\{a,b\\}", "{a,b}" },
	{ GLOBS_ANCHORED, true, "{08..11}", "09" },
	{ GLOBS_ANCHORED, false, "{08..11}", "9" },
	{ GLOBS_ANCHORED, true, "{10..0}", "9" },
	{ GLOBS_ANCHORED, true, "caf?", "caf\xc3\xa9" },
	{ GLOBS_ANCHORED, true, "caf?", "caf\xe9" },
	{ GLOBS_ANCHORED, true, "caf\\xe9*", "caf\xe9.txt" },
	{ GLOBS_ANCHORED, false, "caf??", "café" },
	{ GLOBS_ANCHORED, false, "*??*", "日" },
	{ GLOBS_ANCHORED, true, "?/*?", "日/😀" },
	{ GLOBS_ANCHORED, false, "[!é]*", "été" },
	{ GLOBS_ANCHORED, false, "[è]*", "été" },
	{ GLOBS_ANCHORED, true, "[а-я][[:upper:]]", "жÉ" },
	{ GLOBS_ANCHORED, false, "caf[é]", "caf\xe9" },
	{ GLOBS_ANCHORED, true, "*$", "cost$" },

	{ AS_EXCLUDE_PATTERNS, true, "build", "a/build/" },
	{ AS_EXCLUDE_PATTERNS, true, "b/c", "a/b/c" },
	{ AS_EXCLUDE_PATTERNS, false, "*.log", "a/x.log" },
	{ AS_EXCLUDE_PATTERNS, true, "**/build/**", "a/build/" },
	{ AS_EXCLUDE_PATTERNS, false, "**/build/**", "a/build" },

	{ AS_EXCLUSIONS, true, "*.log", "a/x.log" },
	{ AS_EXCLUSIONS, false, "build", "rebuild.c" },
	{ AS_EXCLUSIONS, false, "build/", "a/build" },
	{ AS_EXCLUSIONS, false, "/build", "a/build" },
	{ AS_EXCLUSIONS, true, "build/**", "build/" },
	{ AS_EXCLUSIONS, false, "build/**", "a/build/" },
};

static bool matches(const struct example *example)
{
	auto_globs struct globs globs = { 0 };
	const size_t length = strlen(example->path);
	const bool is_folder = example->path[length - 1] == '/';
	auto_free char *path = strndup(example->path, length - is_folder);
	struct error error;

	cr_assert_eq(globs_add(&globs, example->pattern, example->style, &error), 0);
	return globs_match(&globs, path, is_folder);
}

Test(mcp_globs, each_style_matches_as_documented)
{
	for (const struct example *at = examples; at < examples + COUNT_OF(examples); at++)
		cr_expect_eq(matches(at), at->matches, "%s on %s", at->pattern, at->path);
}

Test(mcp_globs, folders_above_and_below_are_told)
{
	auto_globs struct globs globs = { 0 };
	struct error error;

	cr_assert_eq(globs_add(&globs, "{a/b,c/**}", GLOBS_ANCHORED, &error), 0);
	cr_expect(globs_cover(&globs, "a/b/c/d", false));
	cr_expect_not(globs_cover(&globs, "a/bc/d", false));
	cr_expect(globs_lead_through(&globs, "a"));
	cr_expect(globs_lead_through(&globs, "c/d/e"));
	cr_expect_not(globs_lead_through(&globs, "a/b"));
}

Test(mcp_globs, what_cannot_work_is_refused)
{
	static const char *const refused[] = { "!a", "../a", "{1..999999999}",
					       "{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}" };

	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		auto_globs struct globs globs = { 0 };
		struct error error;

		cr_expect_eq(globs_add(&globs, refused[i], GLOBS_ANCHORED, &error), -EINVAL, "%s",
			     refused[i]);
	}
}
