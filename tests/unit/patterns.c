#include <criterion/criterion.h>

#include "policy/patterns.h"
#include "shared/fs/path.h"

#define PATTERNS 150
#define PIECES(...) \
	(const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *[]){ __VA_ARGS__ }))

static char *random_text(unsigned *seed, const char *const *pieces, size_t count)
{
	char text[64] = "a";

	for (int left = 1 + rand_r(seed) % 4; left > 0; left--)
		strcat(text, pieces[(size_t)rand_r(seed) % count]);
	return strdup(text);
}

static const struct rule *first_by_trying_all(const struct patterns *patterns, const char *path)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (glob_matches(&patterns->items[i].glob, path, false))
			return &patterns->items[i].rule;
	return NULL;
}

Test(patterns, filing_finds_what_trying_all_would)
{
	struct config_item items[PATTERNS];
	const struct config_list list = { items, PATTERNS };
	const struct pattern_source source = { &list, SETTING_BLOCKED_PATTERNS,
					       RULE_BLOCKED_PATTERN, GLOB_IGNORE_CASE };
	struct patterns patterns = { 0 };
	struct error error;
	unsigned seed = 1;
	int matches = 0;

	for (size_t i = 0; i < PATTERNS; i++)
		items[i] = (struct config_item){ random_text(&seed, PIECES("bc", "Bcd", ".ef", "_@",
									   "?", "c*d", "[bc]d",
									   "\\*", "/g", "/**/g")),
						 "test" };
	cr_assert_eq(patterns_add(&patterns, &source, "/workspace", &error), 0, "%s",
		     error.message);

	for (int i = 0; i < 5000; i++) {
		auto_free char *path =
			random_text(&seed, PIECES("bC", "bcd", ".EF", "_@", "cd", "*", "/g", "/a"));
		const struct candidate candidate = { path, false, i % 2 ? 1 : PATTERNS + 1,
						     glob_bytes_of(path_name(path)) };
		const struct rule *expected = first_by_trying_all(&patterns, path);

		cr_assert_eq(patterns_match(&patterns, &candidate), expected, "%s", path);
		matches += expected != NULL;
	}
	cr_expect(matches > 500 && matches < 4500, "%d", matches);

	patterns_release(&patterns);
	for (size_t i = 0; i < PATTERNS; i++)
		free(items[i].text);
}
