#include <criterion/criterion.h>

#include "shared/base/scope.h"
#include "team/reserve/pattern.h"

#define PATTERNS 120

static struct path_pattern compile(const char *pattern)
{
	struct path_pattern compiled;
	struct error error;

	cr_assert_eq(path_pattern_compile(&compiled, pattern, &error), 0, "%s: %s", pattern,
		     error.message);
	return compiled;
}

static bool covers(const char *pattern, const char *path)
{
	scoped(path_pattern_release) struct path_pattern compiled = compile(pattern);
	struct prepared_path prepared;

	prepared_path_init(&prepared, path);
	return path_pattern_covers(&compiled, &prepared);
}

static bool overlap(const char *first, const char *second)
{
	scoped(path_pattern_release) struct path_pattern a = compile(first);
	scoped(path_pattern_release) struct path_pattern b = compile(second);

	cr_assert_eq(path_patterns_overlap(&a, &b), path_patterns_overlap(&b, &a), "%s %s", first,
		     second);
	return path_patterns_overlap(&a, &b);
}

struct pair {
	const char *first;
	const char *second;
	bool expected;
};

Test(reservation_patterns, cover_what_was_meant)
{
	static const struct pair cases[] = {
		{ "src/a.c", "SRC/A.c", true },
		{ "a.c", "src/a.c", false },
		{ "src/*", "src/sub/a.c", false },
		{ "src/**", "src", true },
		{ "src/**", "src/sub/a.c", true },
		{ "src/**", "srcs/a.c", false },
		{ "**", "any/thing", true },
		{ "**/*.c", "a.c", true },
		{ "**/*.c", "x.c/a.h", false },
		{ "**/index.*", ".git/index.lock", false },
		{ "**/*.lock", "sub/.git/refs/heads/main.lock", false },
		{ "**/fix/**", ".git/refs/heads/fix/a", false },
		{ "**/*.lock", "a.git/.github/b.lock", true },
		{ "**/.git/*.lock", "sub/.git/index.lock", true },
		{ "sub/**", "sub/.git/index.lock", true },
		{ "**", ".git/index.lock", true },
		{ "*.[ch]", "a.h", true },
		{ "app/[id]/page.tsx", "app/[id]/page.tsx", true },
		{ "caf\xc3\xa9.md", "cafe\xcc\x81.md", true },
		{ "cafe\xcc\x81/**", "caf\xc3\xa9/menu", true },
	};

	for (const struct pair *each = cases; each < cases + COUNT_OF(cases); each++)
		cr_expect_eq(covers(each->first, each->second), each->expected, "%s on %s",
			     each->first, each->second);
}

Test(reservation_patterns, overlap_only_where_a_path_could_be_both)
{
	static const struct pair cases[] = {
		{ "src/*.c", "src/*.h", false },
		{ "a/**", "b/**", false },
		{ "**/*.c", "**/*.h", false },
		{ "README.md", "**/*.c", false },
		{ "src/**/test_*.py", "src/**/lib_*.py", false },
		{ "*.[ch]", "*.[oa]", false },
		{ "app/[id]/page.tsx", "app/[slug]/page.tsx", false },
		{ "src/*.c", "src/main*", true },
		{ "src/**", "**/*.md", true },
		{ "Makefile", "makefile", true },
		{ "app/[id]/*", "app/*]/page.tsx", true },
		{ "[[:digit:]]*", "?x", true },
	};

	for (const struct pair *each = cases; each < cases + COUNT_OF(cases); each++)
		cr_expect_eq(overlap(each->first, each->second), each->expected, "%s and %s",
			     each->first, each->second);
}

/* At most two components of two pieces, besides stars, so a small world holds any witness. */
static void random_pattern(unsigned *seed, char ret_pattern[static 64])
{
	static const char *const names[] = { "a",  "b",	 "A",  "ab", "ba", "*",	 "?",  "a*",
					     "*a", "b*", "*b", "?b", "a?", "??", "*a*" };
	const int depth = 1 + rand_r(seed) % 2;
	const int star = rand_r(seed) % 6;

	*ret_pattern = '\0';
	for (int i = 0; i < depth; i++) {
		strcat(ret_pattern, i ? "/" : "");
		strcat(ret_pattern, star == i ? "**/" : "");
		strcat(ret_pattern, names[(size_t)rand_r(seed) % COUNT_OF(names)]);
	}
	strcat(ret_pattern, star == 2 ? "/**" : "");
}

Test(reservation_patterns, overlap_exactly_when_the_matcher_finds_a_common_path)
{
	static const char *const names[] = { "a", "b", "aa", "ab", "ba", "bb", "bab" };
	static struct path_pattern patterns[PATTERNS];
	static char texts[PATTERNS][64];
	static bool share[PATTERNS][PATTERNS];
	unsigned seed = 7;
	int overlapping = 0;

	for (size_t i = 0; i < PATTERNS; i++) {
		random_pattern(&seed, texts[i]);
		patterns[i] = compile(texts[i]);
	}

	/* Each number spells a path of up to four names, in digits from 1. */
	const size_t base = COUNT_OF(names);
	for (size_t number = 1; number <= base * (1 + base * (1 + base * (1 + base))); number++) {
		char path[32] = "";
		size_t covering[PATTERNS];
		size_t count = 0;
		struct prepared_path prepared;

		for (size_t rest = number; rest; rest = (rest - 1) / base)
			strcat(strcat(path, *path ? "/" : ""), names[(rest - 1) % base]);
		prepared_path_init(&prepared, path);
		for (size_t i = 0; i < PATTERNS; i++)
			if (path_pattern_covers(&patterns[i], &prepared))
				covering[count++] = i;
		for (size_t i = 0; i < count * count; i++)
			share[covering[i / count]][covering[i % count]] = true;
	}

	for (size_t i = 0; i < PATTERNS; i++) {
		for (size_t j = 0; j < PATTERNS; j++) {
			if (path_patterns_overlap(&patterns[i], &patterns[j]) != share[i][j])
				cr_assert_fail("%s and %s", texts[i], texts[j]);
			overlapping += share[i][j];
		}
	}
	cr_expect(overlapping > PATTERNS * PATTERNS / 10 &&
		  overlapping < PATTERNS * PATTERNS * 9 / 10);
	for (size_t i = 0; i < PATTERNS; i++)
		path_pattern_release(&patterns[i]);
}

static void random_text(unsigned *seed, const char *alphabet, int most, char ret_text[static 16])
{
	const int length = 1 + rand_r(seed) % most;

	for (int i = 0; i < length; i++)
		ret_text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
	ret_text[length] = '\0';
}

Test(reservation_patterns, odd_brackets_never_hide_an_overlap)
{
	unsigned seed = 3;
	int shared = 0;

	for (int round = 0; round < 3000; round++) {
		char name[16];
		char texts[2][16];
		int found = 0;

		random_text(&seed, "ab[]-\\!", 2, name);
		for (int tries = 0; found < 2 && tries < 30; tries++) {
			random_text(&seed, "aB[[]]-\\!*?", 6, texts[found]);
			found += covers(texts[found], name);
		}
		if (found == 2 && !overlap(texts[0], texts[1]))
			cr_assert_fail("%s and %s both cover %s", texts[0], texts[1], name);
		shared += found == 2;
	}
	cr_expect(shared > 1000, "%d", shared);
}
