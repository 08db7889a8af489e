#include "shared/json/span.h"

/* To cJSON, every control character is white space. */
static bool is_space(char byte)
{
	return byte && (unsigned char)byte <= ' ';
}

static const char *skip_space(const char *text)
{
	while (is_space(*text))
		text++;
	return text;
}

const char *json_span_after_string(const char *text)
{
	for (text++; *(text += strcspn(text, "\"\\")) == '\\';)
		text += text[1] ? 2 : 1;
	return *text ? text + 1 : text;
}

/* The comma or bracket that ends the item at TEXT. */
static const char *end_of_item(const char *text)
{
	for (int depth = 0; *(text += strcspn(text, "\",[]{}"));) {
		const bool opens = *text == '[' || *text == '{';

		if (*text == '"') {
			text = json_span_after_string(text);
			continue;
		}
		if (depth == 0 && !opens)
			break;
		depth += opens - (*text == ']' || *text == '}');
		text++;
	}
	return text;
}

const char *json_span_first(const char *text)
{
	return skip_space(text + strcspn(text, "[{") + 1);
}

const char *json_span_next(const char *text)
{
	return skip_space(end_of_item(text) + 1);
}

const char *json_span_value(const char *text)
{
	const char *colon = skip_space(json_span_after_string(text));

	return skip_space(colon + 1);
}

const char *json_span_of_member(const char *text, const cJSON *object, const cJSON *member)
{
	text = json_span_first(text);
	for (const cJSON *earlier = object->child; earlier != member; earlier = earlier->next)
		text = json_span_next(text);
	return json_span_value(text);
}

size_t json_span_length(const char *text)
{
	const char *end = end_of_item(text);

	while (is_space(end[-1]))
		end--;
	return (size_t)(end - text);
}
