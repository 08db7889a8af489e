#include "mcp/rpc/outline.h"

#include <ctype.h>

#include "shared/text/text.h"

static void member_add(struct outline *outline, char byte)
{
	if (outline->member_length < sizeof(outline->member))
		outline->member[outline->member_length++] = byte;
}

static void member_end(struct outline *outline)
{
	if (outline->member_length < sizeof(outline->member)) {
		outline->member[outline->member_length] = '\0';

		const char *id = text_after(outline->member, "\"id\":");
		if (id)
			text_copy(outline->id, sizeof(outline->id), id);
	}
	outline->member_length = 0;
}

static void feed_structure(struct outline *outline, char byte)
{
	const bool opens = byte == '{' || byte == '[';
	const bool closes = byte == '}' || byte == ']';

	if (outline->depth == 1 && (byte == ',' || closes))
		member_end(outline);
	else if (outline->depth > 0 && !isspace((unsigned char)byte))
		member_add(outline, byte);

	outline->in_string = byte == '"';
	outline->depth += opens - closes;
	outline->value_count += opens || byte == ',';
}

void outline_feed(struct outline *outline, const char *bytes, size_t length)
{
	for (const char *at = bytes; at < bytes + length; at++) {
		if (!outline->in_string) {
			feed_structure(outline, *at);
			continue;
		}
		member_add(outline, *at);
		outline->in_string = outline->after_backslash || *at != '"';
		outline->after_backslash = !outline->after_backslash && *at == '\\';
	}
}

struct rpc_id outline_id(const struct outline *outline)
{
	struct rpc_id id = RPC_ID_NULL;
	auto_json cJSON *value = NULL;
	struct error ignored;

	if (outline->depth == 0 &&
	    rpc_parse(outline->id, strlen(outline->id), &value, &ignored) == 0)
		rpc_id_read(value, &id);
	return id;
}
