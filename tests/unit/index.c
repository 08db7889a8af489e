#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unictype.h>
#include <unistr.h>

#include "mcp/tools/files/search/pattern.h"
#include "search/segment.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

static const char *needs_text(const char *regex)
{
	static char text[LITERALS_MAX_CLAUSES * LITERALS_CLAUSE_SIZE];
	struct required_literals required_literals;
	char *end = text;

	*end = '\0';
	required_literals_of_regex(regex, &required_literals);
	for (unsigned i = 0; i < required_literals.count; i++)
		end = stpcpy(stpcpy(end, i > 0 ? "&" : ""), required_literals.clauses[i]);
	return text;
}

Test(index, a_regex_needs_its_literals)
{
	static const char *const cases[][2] = {
		{ "plain é", "plain é" },
		{ "ab\\.c\\w+longest", "longest&ab.c" },
		{ "colou?r", "colo&r" },
		{ "ab+cde{2}fg{0,3}", "cde&ab&f" },
		{ "one|two\\d(three)", "one\nthree" },
		{ "(?i)^(?:get|set)_(?<n>name)$", "name&get\nset&_" },
		{ "a(bcd)?(?!efg)(?<=hij)", "a" },
		{ "[]a|\\])[:alpha:]]bc", "bc" },
		{ "f\\(\\) { r", "f() { r" },
		{ "\\p{Lu}abc", "abc" },
		{ "word|.", "" },
		{ "(?x)a b c", "" },
		{ "abc\\Q|\\E", "" },
		{ "\\x41bc", "" },
		{ "a(*ACCEPT)bc", "" },
		{ "abc(?#note)?", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_str_eq(needs_text(cases[i][0]), cases[i][1], "%s needs %s", cases[i][0],
				 needs_text(cases[i][0]));
}

static bool meets(const char *text, const char *clause)
{
	char literals[LITERALS_CLAUSE_SIZE];

	text_copy(literals, sizeof(literals), clause);
	for (char *rest = literals; rest;)
		if (strcasestr(text, strsep(&rest, "\n")))
			return true;
	return false;
}

static void fill_randomly(char *text, const char *const *pieces, size_t count, unsigned *seed)
{
	*text = '\0';
	for (int left = 1 + rand_r(seed) % 7; left > 0; left--)
		text = stpcpy(text, pieces[(size_t)rand_r(seed) % count]);
}

Test(index, whatever_a_random_regex_matches_meets_its_needs)
{
	static const char *const syntax[] = {
		"a",   "b",   "ab",  "ba",  "a",    "b",    "(",     ")",   "(a)", "(?:",
		"(?=", "(?!", "|",   "?",   "*",    "+",    "{0}",   "{1}", "{,",  "}",
		"[",   "]",   "[^",  "[:",  ":]",   "\\",   "\\Q",   "\\E", ".",   "^",
		"$",   "\\K", "(?i", "(?|", "(?#)", "(?x)", "{1,2}", " ",   "\\b", "\\1",
	};
	static const char *const words[] = { "a", "b", "A", "ab", "ba", "]", " ", "{,", "}", ":" };
	unsigned seed = 1;
	int checked_count = 0;

	for (int round = 0; round < 20000; round++) {
		scoped(pattern_release) struct search_pattern pattern = { 0 };
		struct error error;
		char regex[64];
		char text[64];
		size_t offset;

		fill_randomly(regex, syntax, COUNT_OF(syntax), &seed);
		if (pattern_compile(&pattern, regex, PATTERN_REGEX, &error) < 0)
			continue;

		for (int i = 0; i < 30 && pattern.required_literals.count > 0; i++) {
			fill_randomly(text, words, COUNT_OF(words), &seed);
			if (pattern_match(&pattern, text, strlen(text), &offset) != 1)
				continue;
			checked_count++;
			for (unsigned j = 0; j < pattern.required_literals.count; j++)
				if (!meets(text, pattern.required_literals.clauses[j]))
					cr_assert_fail("%s matches %s", regex, text);
		}
	}
	cr_assert_gt(checked_count, 5000);
}

struct character {
	char text[8];
};

static struct character spell(ucs4_t code)
{
	struct character character = { 0 };

	u8_uctomb((uint8_t *)character.text, code, 4);
	return character;
}

static struct character fold(ucs4_t code)
{
	char folded[FOLDED_SIZE(sizeof(struct character))];
	struct character character;

	trigrams_fold(spell(code).text, folded);
	text_copy(character.text, sizeof(character.text), folded);
	return character;
}

Test(index, folding_joins_all_that_pcre2_takes_for_one_letter)
{
	static char letters[64 * KIB];
	char *end = letters;
	int pairs = 0;

	for (ucs4_t code = 'A'; code < 0x20000; code++)
		if (uc_is_property_cased(code))
			end = stpcpy(end, spell(code).text);

	for (const char *at = letters; at < end;) {
		scoped(pattern_release) struct search_pattern pattern = { 0 };
		struct error error;
		ucs4_t code, other;

		at += u8_strmbtouc(&code, (const uint8_t *)at);
		cr_assert_eq(pattern_compile(&pattern, spell(code).text, 0, &error), 0);
		for (const char *hit = at;
		     pattern.finder && (hit = pattern_skip(&pattern, hit, end)) < end; pairs++) {
			hit += u8_strmbtouc(&other, (const uint8_t *)hit);
			cr_assert_str_eq(fold(code).text, fold(other).text);
		}
	}
	cr_assert_gt(pairs, 1400);
}

static int add_text(struct segment *segment, const char *text, size_t length)
{
	auto_close const int fd = memfd_create("text", 0);
	auto_reader struct text_reader reader = { 0 };

	cr_assert_eq(file_write_all(fd, text, length), 0);
	reader_start(&reader, fd);
	return segment_add(segment, &reader);
}

static struct slots find(const struct segment *segment, uint16_t key)
{
	const struct chunk *chunk = segment->chunks;
	struct slots slots;

	while (chunk->last_key < key)
		chunk++;
	cr_assert_eq(chunk_find(chunk, key, &slots), 0);
	return slots;
}

Test(index, a_segment_gives_back_exactly_the_slots_of_each_key)
{
	auto_segment struct segment segment = { 0 };
	unsigned seed = 1;

	/* Letters that grow rarer give keys of every density, up to the widest gaps. */
	for (int slot = 0; slot < SEGMENT_SLOTS - 1; slot++) {
		char text[200];

		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = (char)('a' + __builtin_ctz((unsigned)rand_r(&seed) | 1 << 25));
		cr_assert_eq(add_text(&segment, text, sizeof(text)), slot);
	}
	cr_assert_eq(add_text(&segment, "aaa", sizeof("aaa")), SEGMENT_SLOTS - 1);
	cr_assert_eq(segment_seal(&segment), 0);

	for (unsigned key = 0; key < KEY_COUNT; key++) {
		const struct slots slots = find(&segment, (uint16_t)key);

		for (size_t i = 0; i < SEGMENT_WORDS; i++)
			if (slots.words[i] != segment.planes[i][key])
				cr_assert_fail("key %u", key);
	}

	const struct slots texts = find(&segment, KEY_OF_TEXT);
	cr_assert(slots_have(&texts, 0) && !slots_have(&texts, SEGMENT_SLOTS - 1));
}
