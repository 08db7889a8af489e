#include <criterion/criterion.h>
#include <unistr.h>

#include "shared/base/macros.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"
#include <errno.h>

#define MAX_NAME_BYTES 24

Test(text, escapes_only_what_could_mislead)
{
	static const char *const cases[][2] = {
		{ "plain name.txt", "plain name.txt" },
		{ "caf\xc3\xa9 \xe6\x97\xa5", "caf\xc3\xa9 \xe6\x97\xa5" },
		{ "back\\slash\\n", "back\\slash\\n" },
		{ "two\nlines", "two\\x0alines" },
		{ "\x1b[2J\x7f", "\\x1b[2J\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
		{ "\xe2\x80\x8f", "\\xe2\\x80\\x8f" },
		{ "caf\xe9", "caf\\xe9" },
		{ "\\x41", "\\x5cx41" },
	};
	char buffer[64];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		cr_expect_str_eq(text_escape(cases[i][0], buffer, sizeof(buffer)), cases[i][1]);
}

Test(text, any_name_escapes_to_one_line_of_utf8_and_back)
{
	static const char alphabet[] = "\\\\xx00a4F\n\x1b\x7f\x80\xa8\xa9\xc2\xc3\xe2\xff";
	unsigned seed = 1;

	for (int round = 0; round < 20000; round++) {
		char name[MAX_NAME_BYTES + 1] = "";
		char escaped[TEXT_ESCAPED_SIZE(MAX_NAME_BYTES)];

		for (int i = rand_r(&seed) % MAX_NAME_BYTES; i >= 0; i--)
			name[i] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];

		text_escape(name, escaped, sizeof(escaped));
		if (u8_check((const uint8_t *)escaped, strlen(escaped)) ||
		    strpbrk(escaped, "\n\x1b\x7f") || !text_equal(text_unescape(escaped), name))
			cr_assert_fail("round %d", round);
	}
}

Test(text, short_buffer_cuts_between_characters)
{
	char buffer[4];

	cr_expect_str_eq(text_escape("ab\xc3\xa9", buffer, sizeof(buffer)), "ab");
	cr_expect_str_eq(text_escape("a\n", buffer, sizeof(buffer)), "a");
	cr_expect_str_eq(text_escape("abcd", buffer, sizeof(buffer)), "abc");
}

Test(text, unescaping_never_cuts_a_name_short)
{
	char text[] = "a\\x00b\\x4";

	cr_expect_str_eq(text_unescape(text), "a\\x00b\\x4");
}

Test(text, copy_keeps_what_fits)
{
	char buffer[4];

	text_copy(buffer, sizeof(buffer), "abcdef");
	cr_expect_str_eq(buffer, "abc");
}

Test(text, finds_prefixes_and_suffixes)
{
	cr_expect_str_eq(text_after("--json", "--"), "json");
	cr_expect_null(text_after("-", "--"));
	cr_expect(text_ends_with("a.pem", ".pem"));
	cr_expect_not(text_ends_with("pem", ".pem"));
}

Test(text, percent_encoding_goes_there_and_back)
{
	char encoded[16];
	char decoded[8];

	percent_encode("a /\xff", "/", encoded, sizeof(encoded));
	cr_expect_str_eq(encoded, "a%20/%FF");
	cr_expect_eq(percent_decode(encoded, decoded, sizeof(decoded)), 0);
	cr_expect_str_eq(decoded, "a /\xff");
	cr_expect_eq(percent_decode("%00", decoded, sizeof(decoded)), -EINVAL);
	cr_expect_eq(percent_decode("12345678", decoded, sizeof(decoded)), -ENAMETOOLONG);
	percent_encode("a b", "", encoded, 4);
	cr_expect_str_eq(encoded, "a");
}

Test(text, a_byte_order_mark_is_read_as_wide_as_the_caller_allows)
{
	cr_expect_str_eq(bom_find("\xff\xfe\0\0", 4, 32)->charset, "UTF-32LE");
	cr_expect_str_eq(bom_find("\xff\xfe\0\0", 4, 16)->charset, "UTF-16LE");
	cr_expect_null(bom_find("\xff\xfe", 1, 32));
}
