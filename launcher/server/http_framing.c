/* A state machine over HTTP/1's lines, lengths and chunks. */
#include "launcher/server/http_framing.h"

#include <errno.h>
#include <stdlib.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define UNTIL_CLOSED UINT64_MAX

static const char *value_of(const char *line, const char *field)
{
	return strncasecmp(line, field, strlen(field)) == 0 ? line + strlen(field) : NULL;
}

static int count_request(struct http_framing *requests, const char *line)
{
	requests->count++;
	if (!text_after(line, "HEAD "))
		return 0;
	if (requests->head_count == HTTP_MAX_OPEN_HEADS)
		return -ENOBUFS;
	requests->heads[requests->head_count++] = requests->count;
	return 0;
}

/* Counts a final response, and says whether it answers a HEAD. Responses come in order. */
static bool count_response(struct http_framing *responses)
{
	struct http_framing *requests = responses->requests;

	responses->count++;
	if (!requests || !requests->head_count || requests->heads[0] != responses->count)
		return false;
	requests->head_count--;
	memmove(requests->heads, requests->heads + 1,
		requests->head_count * sizeof(*requests->heads));
	return true;
}

static int read_start_line(struct http_framing *framing, const char *line)
{
	const long status = framing->are_requests ? 0 : strtol(strchrnul(line, ' '), NULL, 10);

	if (text_equal(line, "PRI * HTTP/2.0"))
		return -EPROTO;

	framing->part = PART_FIELDS;
	framing->is_chunked = false;
	framing->has_none = status / 100 == 1 || status == 204 || status == 304;
	framing->left = framing->are_requests ? 0 : UNTIL_CLOSED;
	framing->scan->spans_lines = true;
	rpc_scan_restart(framing->scan);
	if (framing->are_requests)
		return count_request(framing, line);

	/* The response to a HEAD has the fields of a body, but not the body. */
	if (status / 100 != 1 && count_response(framing))
		framing->has_none = true;
	return 0;
}

static int read_field(struct http_framing *framing, const char *line)
{
	const char *length = value_of(line, "content-length:");
	const char *encoding = value_of(line, "content-encoding:");

	if (length)
		framing->left = strtoull(length, NULL, 10);
	if (value_of(line, "transfer-encoding:"))
		framing->is_chunked = true;
	if (value_of(line, "content-type:") && strcasestr(line, "text/event-stream"))
		framing->scan->spans_lines = framing->are_requests;

	const bool hides = (encoding && !strcasestr(encoding, "identity")) ||
			   (value_of(line, "upgrade:") && strcasestr(line, "websocket"));

	return hides && framing->are_requests ? -EPROTO : 0;
}

static enum http_part after_fields(const struct http_framing *framing)
{
	if (framing->has_none)
		return PART_START_LINE;
	if (framing->is_chunked)
		return PART_CHUNK_SIZE;
	return framing->left ? PART_BODY : PART_START_LINE;
}

static int read_line(struct http_framing *framing, const char *line)
{
	if (*line && framing->part == PART_START_LINE)
		return read_start_line(framing, line);
	if (*line && framing->part == PART_FIELDS)
		return read_field(framing, line);

	if (*line && framing->part == PART_CHUNK_SIZE) {
		framing->left = strtoull(line, NULL, 16);
		framing->part = framing->left ? PART_CHUNK : PART_TRAILER;
	} else if (!*line && framing->part == PART_FIELDS) {
		framing->part = after_fields(framing);
	} else if (!*line && framing->part == PART_TRAILER) {
		framing->part = PART_START_LINE;
	}
	return 0;
}

static int feed_framing(struct http_framing *framing, char byte)
{
	if (byte == '\n') {
		framing->line[framing->line_length] = '\0';
		framing->line_length = 0;
		return read_line(framing, framing->line);
	}
	if (byte != '\r' && framing->line_length < sizeof(framing->line) - 1)
		framing->line[framing->line_length++] = byte;
	return 0;
}

int http_framing_feed(struct http_framing *framing, const char *bytes, size_t length)
{
	int r = 0;

	for (const char *end = bytes + length; r == 0 && bytes < end;) {
		if (framing->part != PART_BODY && framing->part != PART_CHUNK) {
			r = feed_framing(framing, *bytes++);
			continue;
		}

		const size_t taken = (size_t)MIN(framing->left, (uint64_t)(end - bytes));

		r = rpc_scan_feed(framing->scan, bytes, taken);
		bytes += taken;
		framing->left -= taken;
		if (framing->left == 0)
			framing->part =
				framing->part == PART_CHUNK ? PART_CHUNK_SIZE : PART_START_LINE;
	}
	return r;
}
