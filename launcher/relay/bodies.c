#include "launcher/relay/bodies.h"

#include <errno.h>
#include <stdlib.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define UNTIL_CLOSED UINT64_MAX

static const char *value_of(const char *line, const char *field)
{
	return strncasecmp(line, field, strlen(field)) == 0 ? line + strlen(field) : NULL;
}

static int count_request(struct bodies *requests, const char *line)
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
static bool count_response(struct bodies *responses)
{
	struct bodies *requests = responses->requests;

	responses->count++;
	if (!requests || !requests->head_count || requests->heads[0] != responses->count)
		return false;
	requests->head_count--;
	memmove(requests->heads, requests->heads + 1,
		requests->head_count * sizeof(*requests->heads));
	return true;
}

static int read_start_line(struct bodies *bodies, const char *line)
{
	const long status = bodies->are_requests ? 0 : strtol(strchrnul(line, ' '), NULL, 10);

	if (text_equal(line, "PRI * HTTP/2.0"))
		return -EPROTO;

	bodies->part = PART_FIELDS;
	bodies->is_chunked = false;
	bodies->has_none = status / 100 == 1 || status == 204 || status == 304;
	bodies->left = bodies->are_requests ? 0 : UNTIL_CLOSED;
	bodies->scan->spans_lines = true;
	rpc_scan_restart(bodies->scan);
	if (bodies->are_requests)
		return count_request(bodies, line);

	/* The response to a HEAD has the fields of a body, but not the body. */
	if (status / 100 != 1 && count_response(bodies))
		bodies->has_none = true;
	return 0;
}

static int read_field(struct bodies *bodies, const char *line)
{
	const char *length = value_of(line, "content-length:");
	const char *encoding = value_of(line, "content-encoding:");

	if (length)
		bodies->left = strtoull(length, NULL, 10);
	if (value_of(line, "transfer-encoding:"))
		bodies->is_chunked = true;
	if (value_of(line, "content-type:") && strcasestr(line, "text/event-stream"))
		bodies->scan->spans_lines = bodies->are_requests;

	const bool hides = (encoding && !strcasestr(encoding, "identity")) ||
			   (value_of(line, "upgrade:") && strcasestr(line, "websocket"));

	return hides && bodies->are_requests ? -EPROTO : 0;
}

static enum http_part after_fields(const struct bodies *bodies)
{
	if (bodies->has_none)
		return PART_START_LINE;
	if (bodies->is_chunked)
		return PART_CHUNK_SIZE;
	return bodies->left ? PART_BODY : PART_START_LINE;
}

static int read_line(struct bodies *bodies, const char *line)
{
	if (*line && bodies->part == PART_START_LINE)
		return read_start_line(bodies, line);
	if (*line && bodies->part == PART_FIELDS)
		return read_field(bodies, line);

	if (*line && bodies->part == PART_CHUNK_SIZE) {
		bodies->left = strtoull(line, NULL, 16);
		bodies->part = bodies->left ? PART_CHUNK : PART_TRAILER;
	} else if (!*line && bodies->part == PART_FIELDS) {
		bodies->part = after_fields(bodies);
	} else if (!*line && bodies->part == PART_TRAILER) {
		bodies->part = PART_START_LINE;
	}
	return 0;
}

static int feed_framing(struct bodies *bodies, char byte)
{
	if (byte == '\n') {
		bodies->line[bodies->line_length] = '\0';
		bodies->line_length = 0;
		return read_line(bodies, bodies->line);
	}
	if (byte != '\r' && bodies->line_length < sizeof(bodies->line) - 1)
		bodies->line[bodies->line_length++] = byte;
	return 0;
}

int bodies_feed(struct bodies *bodies, const char *bytes, size_t length)
{
	int r = 0;

	for (const char *end = bytes + length; r == 0 && bytes < end;) {
		if (bodies->part != PART_BODY && bodies->part != PART_CHUNK) {
			r = feed_framing(bodies, *bytes++);
			continue;
		}

		const size_t taken = (size_t)MIN(bodies->left, (uint64_t)(end - bytes));

		r = rpc_scan_feed(bodies->scan, bytes, taken);
		bytes += taken;
		bodies->left -= taken;
		if (bodies->left == 0)
			bodies->part =
				bodies->part == PART_CHUNK ? PART_CHUNK_SIZE : PART_START_LINE;
	}
	return r;
}
