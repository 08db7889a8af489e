#include "shared/base/json.h"

#include <unistr.h>

#include "shared/base/text.h"

#define ESCAPED_NUL "\\u0000"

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

/* Copies TEXT for cJSON, with JSON_NUL for each \u0000, and bounds its depth. */
static int prepare(const char *text, size_t length, char *copy, struct error *error)
{
	const char *const end = text + length;
	bool in_string = false;
	int depth = 0;

	for (const char *at = text; at < end; at++) {
		if (*at == '\0')
			return fail_at(text, at, "a NUL byte; save the text as UTF-8", error);
		if (in_string && *at == '\\' && at + 1 < end && at[1]) {
			if (memmem(at, MIN((size_t)(end - at), strlen(ESCAPED_NUL)), ESCAPED_NUL,
				   strlen(ESCAPED_NUL))) {
				copy = stpcpy(copy, JSON_NUL);
				at += strlen(ESCAPED_NUL) - 1;
				continue;
			}
			*copy++ = *at++;
		} else if (*at == '"') {
			in_string = !in_string;
		} else if (!in_string) {
			depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
		}
		if (depth > JSON_MAX_DEPTH)
			return fail_at(text, at, "nested more than 100 deep; flatten it", error);
		*copy++ = *at;
	}
	*copy = '\0';
	return 0;
}

int json_parse(const char *text, size_t length, cJSON **ret_value, struct error *error)
{
	const char *invalid = (const char *)u8_check((const uint8_t *)text, length);
	if (invalid)
		return fail_at(text, invalid, "not UTF-8; save the text as UTF-8", error);

	auto_free char *copy = malloc(length + 1);
	if (!copy)
		return error_wrap(error, -ENOMEM, "cannot parse JSON");

	const int r = prepare(text, length, copy, error);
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
