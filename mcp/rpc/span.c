#include "mcp/rpc/span.h"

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

const char *span_after_string(const char *text)
{
	for (text++; *(text += strcspn(text, "\"\\")) == '\\';)
		text += 2;
	return text + 1;
}

/* The comma or bracket that ends the item at TEXT. */
static const char *end_of_item(const char *text)
{
	for (int depth = 0; *(text += strcspn(text, "\",[]{}"));) {
		const bool opens = *text == '[' || *text == '{';

		if (*text == '"') {
			text = span_after_string(text);
			continue;
		}
		if (depth == 0 && !opens)
			break;
		depth += opens - (*text == ']' || *text == '}');
		text++;
	}
	return text;
}

const char *span_first(const char *text)
{
	return skip_space(text + strcspn(text, "[{") + 1);
}

const char *span_next(const char *text)
{
	return skip_space(end_of_item(text) + 1);
}

const char *span_of_member(const char *text, const cJSON *object, const cJSON *member)
{
	text = span_first(text);
	for (const cJSON *earlier = object->child; earlier != member; earlier = earlier->next)
		text = span_next(text);

	const char *colon = skip_space(span_after_string(text));
	return skip_space(colon + 1);
}

size_t span_length(const char *text)
{
	const char *end = end_of_item(text);

	while (is_space(end[-1]))
		end--;
	return (size_t)(end - text);
}
