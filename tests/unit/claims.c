#include <criterion/criterion.h>

#include "shared/base/scope.h"
#include "team/reserve/claim.h"

#define PATTERNS 120

static struct claim compiled(const char *pattern)
{
	struct claim claim;
	struct error error;

	cr_assert_eq(claim_compile(&claim, pattern, &error), 0, "%s: %s", pattern, error.message);
	return claim;
}

static bool covers(const char *pattern, const char *path)
{
	scoped(claim_release) struct claim claim = compiled(pattern);
	struct trail trail;

	trail_prepare(&trail, path);
	return claim_covers(&claim, &trail);
}

static bool overlap(const char *first, const char *second)
{
	scoped(claim_release) struct claim a = compiled(first);
	scoped(claim_release) struct claim b = compiled(second);

	cr_assert_eq(claims_overlap(&a, &b), claims_overlap(&b, &a), "%s %s", first, second);
	return claims_overlap(&a, &b);
}

struct pair {
	const char *first;
	const char *second;
	bool expected;
};

Test(claims, cover_what_was_meant)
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

Test(claims, overlap_only_where_a_path_could_be_both)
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

Test(claims, overlap_exactly_when_the_matcher_finds_a_common_path)
{
	static const char *const names[] = { "a", "b", "aa", "ab", "ba", "bb", "bab" };
	static struct claim claims[PATTERNS];
	static char patterns[PATTERNS][64];
	static bool share[PATTERNS][PATTERNS];
	unsigned seed = 7;
	int overlapping = 0;

	for (size_t i = 0; i < PATTERNS; i++) {
		random_pattern(&seed, patterns[i]);
		claims[i] = compiled(patterns[i]);
	}

	/* Each number spells a path of up to four names, in digits from 1. */
	const size_t base = COUNT_OF(names);
	for (size_t number = 1; number <= base * (1 + base * (1 + base * (1 + base))); number++) {
		char path[32] = "";
		size_t covering[PATTERNS];
		size_t count = 0;
		struct trail trail;

		for (size_t rest = number; rest; rest = (rest - 1) / base)
			strcat(strcat(path, *path ? "/" : ""), names[(rest - 1) % base]);
		trail_prepare(&trail, path);
		for (size_t i = 0; i < PATTERNS; i++)
			if (claim_covers(&claims[i], &trail))
				covering[count++] = i;
		for (size_t i = 0; i < count * count; i++)
			share[covering[i / count]][covering[i % count]] = true;
	}

	for (size_t i = 0; i < PATTERNS; i++) {
		for (size_t j = 0; j < PATTERNS; j++) {
			if (claims_overlap(&claims[i], &claims[j]) != share[i][j])
				cr_assert_fail("%s and %s", patterns[i], patterns[j]);
			overlapping += share[i][j];
		}
	}
	cr_expect(overlapping > PATTERNS * PATTERNS / 10 &&
		  overlapping < PATTERNS * PATTERNS * 9 / 10);
	for (size_t i = 0; i < PATTERNS; i++)
		claim_release(&claims[i]);
}

static void random_text(unsigned *seed, const char *alphabet, int most, char ret_text[static 16])
{
	const int length = 1 + rand_r(seed) % most;

	for (int i = 0; i < length; i++)
		ret_text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
	ret_text[length] = '\0';
}

Test(claims, odd_brackets_never_hide_an_overlap)
{
	unsigned seed = 3;
	int shared = 0;

	for (int round = 0; round < 3000; round++) {
		char name[16];
		char patterns[2][16];
		int found = 0;

		random_text(&seed, "ab[]-\\!", 2, name);
		for (int tries = 0; found < 2 && tries < 30; tries++) {
			random_text(&seed, "aB[[]]-\\!*?", 6, patterns[found]);
			found += covers(patterns[found], name);
		}
		if (found == 2 && !overlap(patterns[0], patterns[1]))
			cr_assert_fail("%s and %s both cover %s", patterns[0], patterns[1], name);
		shared += found == 2;
	}
	cr_expect(shared > 1000, "%d", shared);
}
