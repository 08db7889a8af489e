#include "shared/json/rpc_scan.h"

#include "shared/json/json.h"
#include "shared/text/text.h"

#define DEEPEST 2

static const struct {
	const char *section; /* NULL for a member of the message itself */
	const char *key;
} places[SCAN_FIELDS] = {
	[SCAN_ID] = { NULL, "id" },
	[SCAN_METHOD] = { NULL, "method" },
	[SCAN_RESULT] = { NULL, "result" },
	[SCAN_ERROR] = { NULL, "error" },
	[SCAN_NAME] = { "params", "name" },
	[SCAN_REQUEST_ID] = { "params", "requestId" },
	[SCAN_IS_ERROR] = { "result", "isError" },
	[SCAN_CODE] = { "error", "code" },
};

const char *rpc_token_text(const struct rpc_token *token, char ret_text[static SCAN_MAX_TOKEN])
{
	const char *text = token->text;
	size_t length = token->length;
	const bool is_string = length > 0 && *text == '"';
	const bool is_plain = is_string ? !memchr(text, '\\', length)
					: !memchr(text, '.', length) && !memchr(text, 'e', length);
	auto_json cJSON *value = is_plain ? NULL : cJSON_ParseWithLength(text, length);

	if (value && cJSON_IsString(value)) {
		text_copy(ret_text, SCAN_MAX_TOKEN, value->valuestring);
	} else if (value && cJSON_IsNumber(value)) {
		snprintf(ret_text, SCAN_MAX_TOKEN, "%.17g", value->valuedouble);
	} else {
		length -= is_string + (is_string && length > 1 && text[length - 1] == '"');
		*(char *)mempcpy(ret_text, text + is_string, length) = '\0';
	}
	return ret_text;
}

static void keep(struct rpc_scan *scan, const char *bytes, size_t length)
{
	struct rpc_token *token = scan->filling;

	if (!token)
		return;
	length = MIN(length, SCAN_MAX_TOKEN - 1 - token->length);
	memcpy(token->text + token->length, bytes, length);
	token->length += length;
}

static void fill(struct rpc_scan *scan, struct rpc_token *token)
{
	scan->filling = token;
	if (token)
		token->length = 0;
}

static void await_key(struct rpc_scan *scan, bool awaits)
{
	scan->awaits_key = awaits && scan->depth <= DEEPEST;
	fill(scan, scan->awaits_key ? &scan->key : NULL);
}

static void begin_value(struct rpc_scan *scan)
{
	char key[SCAN_MAX_TOKEN];

	rpc_token_text(&scan->key, key);
	await_key(scan, false);
	if (scan->depth == 1)
		text_copy(scan->section, sizeof(scan->section), key);

	for (size_t i = 0; i < SCAN_FIELDS; i++) {
		const char *section = places[i].section;
		const bool is_here =
			section ? text_equal(section, scan->section) : scan->depth == 1;

		if (is_here && section && scan->depth == 1)
			scan->fields[i].length = 0;
		else if (is_here && text_equal(key, places[i].key))
			fill(scan, &scan->fields[i]);
	}
}

static void begin_message(struct rpc_scan *scan)
{
	for (size_t i = 0; i < SCAN_FIELDS; i++)
		scan->fields[i].length = 0;
	scan->depth = 1;
	scan->value_count++;
	await_key(scan, true);
}

static int feed_structure(struct rpc_scan *scan, char byte)
{
	switch (byte) {
	case '{':
	case '[':
		keep(scan, &byte, 1);
		scan->depth++;
		scan->value_count++;
		await_key(scan, byte == '{');
		return 0;
	case '}':
	case ']':
		await_key(scan, false);
		scan->depth--;
		return scan->depth == 0 && scan->heed ? scan->heed(scan, scan->context) : 0;
	case ',':
		scan->value_count++;
		await_key(scan, true);
		return 0;
	case ':':
		if (scan->awaits_key)
			begin_value(scan);
		return 0;
	case ' ':
	case '\t':
	case '\r':
	case '\n':
		return 0;
	default:
		keep(scan, &byte, 1);
		scan->in_string = byte == '"';
		return 0;
	}
}

/* A quote opens a string only in a batch: elsewhere it is part of something that is not JSON. */
static void feed_between_messages(struct rpc_scan *scan, char byte)
{
	if (byte == '{') {
		begin_message(scan);
	} else if (byte == '[') {
		scan->has_batch = true;
		scan->batch_depth++;
		scan->value_count++;
	} else if (scan->batch_depth > 0) {
		scan->batch_depth -= byte == ']';
		scan->value_count += byte == ',';
		scan->in_string = byte == '"';
	}
}

/* Nearly all bytes are in strings. Returns how many it took, which is at least one. */
static size_t feed_string(struct rpc_scan *scan, const char *bytes, size_t length)
{
	size_t taken = scan->after_backslash;

	while (taken < length && bytes[taken] != '"' && bytes[taken] != '\\')
		taken++;

	scan->after_backslash = taken < length && bytes[taken] == '\\';
	scan->in_string = taken == length || scan->after_backslash;
	taken += taken < length;
	keep(scan, bytes, taken);
	return taken;
}

static int feed_line(struct rpc_scan *scan, const char *at, const char *end)
{
	int r = 0;

	while (r == 0 && at < end) {
		if (scan->in_string)
			at += feed_string(scan, at, (size_t)(end - at));
		else if (scan->depth > 0)
			r = feed_structure(scan, *at++);
		else
			feed_between_messages(scan, *at++);
	}
	return r;
}

void rpc_scan_restart(struct rpc_scan *scan)
{
	scan->depth = scan->batch_depth = 0;
	scan->filling = NULL;
	scan->in_string = scan->after_backslash = false;
}

int rpc_scan_feed(struct rpc_scan *scan, const char *bytes, size_t length)
{
	for (const char *end = bytes + length;;) {
		const char *newline =
			scan->spans_lines ? NULL : memchr(bytes, '\n', (size_t)(end - bytes));
		const int r = feed_line(scan, bytes, newline ?: end);

		if (r < 0 || !newline)
			return r;
		rpc_scan_restart(scan);
		bytes = newline + 1;
	}
}
