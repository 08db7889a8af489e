#include "shared/json/json.h"

#include <unistr.h>

#include "shared/text/text.h"

#define UNICODE_ESCAPE_LENGTH 6

static int fail_at(const char *text, const char *at, const char *problem, struct error *error)
{
	size_t line = 1;
	size_t column = 1;

	for (; text < at; text++, column++) {
		if (*text == '\n') {
			line++;
			column = 0;
		}
	}
	return error_set(error, -EINVAL, "line %zu, column %zu: %s", line, column, problem);
}

static int fail_too_deep(const char *text, const char *at, int max_depth, struct error *error)
{
	char problem[64];

	snprintf(problem, sizeof(problem), "nested more than %d deep; flatten it", max_depth);
	return fail_at(text, at, problem, error);
}

/* The value of the \uXXXX at AT, or -1 when its digits are not four hexadecimal ones. */
static long unicode_escape_value(const char *at, const char *end)
{
	char digits[5] = "";

	if (end - at < UNICODE_ESCAPE_LENGTH)
		return -1;
	memcpy(digits, at + 2, 4);
	return strspn(digits, TEXT_HEX) == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Copies TEXT for cJSON, with JSON_NUL for each \u0000, and bounds its depth. */
static int prepare(const char *text, size_t length, int max_depth, char *copy, struct error *error)
{
	const char *const end = text + length;
	const char *const nul = memchr(text, '\0', length);
	bool in_string = false;
	int depth = 0;

	if (nul)
		return fail_at(text, nul, "a NUL byte; save the text as UTF-8", error);

	for (const char *at = text; at < end; at++) {
		if (in_string && *at == '\\' && at + 1 < end) {
			/* cJSON reads a malformed escape as a NUL too. */
			const long value = at[1] == 'u' ? unicode_escape_value(at, end) : 1;

			if (value < 0)
				return fail_at(text, at, "\\u needs four hexadecimal digits",
					       error);
			if (value == 0) {
				copy = stpcpy(copy, JSON_NUL);
				at += UNICODE_ESCAPE_LENGTH - 1;
				continue;
			}
			*copy++ = *at++;
		} else if (*at == '"') {
			in_string = !in_string;
		} else if (!in_string) {
			depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
		}
		if (depth > max_depth)
			return fail_too_deep(text, at, max_depth, error);
		*copy++ = *at;
	}
	return 0;
}

int json_parse_deep(const char *text, size_t length, int max_depth, cJSON **ret_value,
		    struct error *error)
{
	const char *invalid = (const char *)u8_check((const uint8_t *)text, length);
	if (invalid)
		return fail_at(text, invalid, "not UTF-8; save the text as UTF-8", error);

	auto_free char *copy = calloc(1, length + 1);
	if (!copy)
		return error_wrap(error, -ENOMEM, "cannot parse JSON");

	const int r = prepare(text, length, max_depth, copy, error);
	if (r < 0)
		return r;

	const char *stop = copy;
	*ret_value = cJSON_ParseWithOpts(copy, &stop, true);
	if (!*ret_value)
		return fail_at(copy, stop,
			       "not JSON; look for a comment, a stray or missing comma, or an "
			       "unclosed quote or bracket",
			       error);
	return 0;
}

int json_parse(const char *text, size_t length, cJSON **ret_value, struct error *error)
{
	return json_parse_deep(text, length, JSON_MAX_DEPTH, ret_value, error);
}

const cJSON *json_member(const cJSON *object, const char *key)
{
	return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(json_member(object, key));
}

bool json_add_escaped(cJSON *object, const char *key, const char *bytes)
{
	if (!bytes)
		return cJSON_AddNullToObject(object, key);

	const size_t size = TEXT_ESCAPED_SIZE(strlen(bytes));
	auto_free char *text = malloc(size);

	return text && cJSON_AddStringToObject(object, key, text_escape(bytes, text, size));
}

cJSON *json_append_object(cJSON *array)
{
	auto_json cJSON *object = cJSON_CreateObject();

	return cJSON_AddItemToArray(array, object) ? take_ptr(&object) : NULL;
}

size_t json_restore_nuls(char *string)
{
	char *to = strstr(string, JSON_NUL);

	if (!to)
		return strlen(string);
	for (const char *from = to; *from;) {
		const bool is_nul = *from == JSON_NUL[0];

		*to++ = (char)(is_nul ? '\0' : *from);
		from += is_nul ? strlen(JSON_NUL) : 1;
	}
	return (size_t)(to - string);
}
