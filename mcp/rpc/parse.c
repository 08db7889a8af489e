#include "mcp/rpc/parse.h"

#include "shared/json/span.h"
#include "shared/text/text.h"

/* TEXT is outside a string, in valid JSON that has a number left. */
static const char *next_number(const char *text)
{
	while (*(text += strcspn(text, "\"-0123456789")) == '"')
		text = json_span_after_string(text);
	return text;
}

/* The tree, walked depth first, has its numbers in the order of the text. */
static int keep_spellings(cJSON *value, const char *text)
{
	cJSON *parents[RPC_MAX_DEPTH];
	size_t depth = 0;

	while (value) {
		if (cJSON_IsNumber(value)) {
			const char *number = next_number(text);

			text = number + strspn(number, TEXT_DIGITS "+-.eE");
			value->valuestring = strndup(number, (size_t)(text - number));
			if (!value->valuestring)
				return -ENOMEM;
		}
		if (value->child) {
			parents[depth++] = value;
			value = value->child;
			continue;
		}
		while (!value->next && depth > 0)
			value = parents[--depth];
		value = value->next;
	}
	return 0;
}

int rpc_parse(const char *text, size_t length, cJSON **ret_value, struct error *error)
{
	auto_json cJSON *value = NULL;

	int r = json_parse_deep(text, length, RPC_MAX_DEPTH, &value, error);
	if (r < 0)
		return r;

	r = keep_spellings(value, text);
	if (r < 0)
		return error_wrap(error, r, "cannot parse JSON");

	*ret_value = take_ptr(&value);
	return 0;
}
