#include <criterion/criterion.h>

#include "shared/json/json.h"

static cJSON *parse(const char *text)
{
	struct error error;
	cJSON *value = NULL;

	cr_assert_eq(json_parse(text, strlen(text), &value, &error), 0, "%s", error.message);
	return value;
}

static void expect_refusal(const char *text, size_t length, const char *words)
{
	auto_json cJSON *value = NULL;
	struct error error;

	cr_assert_eq(json_parse(text, length, &value, &error), -EINVAL, "%s", text);
	cr_expect(strstr(error.message, words), "%s: %s", text, error.message);
}

Test(json, reads_a_bom_and_crlf)
{
	auto_json cJSON *value = parse("\xef\xbb\xbf{\r\n\"a\": \"b\"\r\n}\r\n");

	cr_expect_str_eq(json_string(value, "a"), "b");
}

Test(json, escaped_nul_does_not_cut_a_string)
{
	auto_json cJSON *value = parse("\"a\\u0000b\"");

	cr_expect_str_eq(value->valuestring, "a" JSON_NUL "b");
	cr_expect(json_has_nul(value->valuestring));
}

Test(json, escaped_backslash_begins_no_escape)
{
	auto_json cJSON *value = parse("\"\\\\u0000\"");

	cr_expect_str_eq(value->valuestring, "\\u0000");
}

Test(json, errors_give_the_place_and_the_cause)
{
	static const char *const cases[][2] = {
		{ "{\n\"a\": 1\n\"b\": 2}", "line 3, column 1: not JSON" },
		{ "{} {}", "line 1, column 4: not JSON" },
		{ "", "not JSON" },
		{ "\"caf\xe9\"", "column 5: not UTF-8" },
		{ "\"" JSON_NUL "\"", "not UTF-8" },
		{ "\"a\\uZZZZ\"", "four hexadecimal digits" },
		{ "\"\\u00", "four hexadecimal digits" },
		{ "\"\\", "not JSON" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_refusal(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	expect_refusal("{}\0{}", 5, "a NUL byte");
}

Test(json, depth_is_bounded)
{
	char text[2 * (JSON_MAX_DEPTH + 1) + 1] = "";

	memset(text, '[', JSON_MAX_DEPTH + 1);
	memset(text + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH + 1);
	expect_refusal(text, strlen(text), "nested more than");

	text[strlen(text) - 1] = '\0';
	cJSON_Delete(parse(text + 1));
}

Test(json, brackets_in_a_string_are_no_depth)
{
	char text[JSON_MAX_DEPTH + 4] = "\"";

	memset(text + 1, '[', JSON_MAX_DEPTH + 1);
	text[JSON_MAX_DEPTH + 2] = '"';
	cJSON_Delete(parse(text));
}

Test(json, members_match_in_case_and_type)
{
	auto_json cJSON *value = parse("{\"Path\": \"a\", \"size\": 1, \"list\": [1]}");

	cr_expect_null(json_member(value, "path"));
	cr_expect_null(json_string(value, "size"));
	cr_expect_null(json_member(json_member(value, "list"), "a"));
}

Test(json, bytes_are_added_in_their_escaped_form)
{
	auto_json cJSON *object = cJSON_CreateObject();

	cr_assert(json_add_escaped(object, "name", "a\xff"));
	cr_assert(json_add_escaped(object, "none", NULL));
	cr_expect_str_eq(json_string(object, "name"), "a\\xff");
	cr_expect(cJSON_IsNull(json_member(object, "none")));
}
