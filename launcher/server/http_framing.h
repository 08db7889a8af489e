/* Finds the bodies in one direction of an HTTP/1 connection, and feeds them to a scan. */
#pragma once

#include <stdint.h>

#include "shared/json/rpc_scan.h"

enum http_part {
	PART_START_LINE,
	PART_FIELDS,
	PART_BODY,
	PART_CHUNK_SIZE,
	PART_CHUNK,
	PART_TRAILER,
};

#define HTTP_MAX_OPEN_HEADS 64

/* Starts zeroed, but for its first three members. */
struct http_framing {
	struct rpc_scan *scan;
	bool are_requests;
	struct http_framing *requests; /* for responses, those that they answer; may be NULL */

	uint64_t count; /* of requests, or of final responses */
	/* For requests, the numbers of the HEADs that await a response, oldest first. */
	uint64_t heads[HTTP_MAX_OPEN_HEADS];
	size_t head_count;

	enum http_part part;
	char line[128]; /* its start, which is all that matters */
	size_t line_length;
	bool is_chunked;
	bool has_none; /* whatever its fields say */
	uint64_t left; /* of the body or chunk */
};

/*
 * Fails as the scan does, with -EPROTO for a request in which a call could not be seen, or with
 * -ENOBUFS past HTTP_MAX_OPEN_HEADS.
 */
int http_framing_feed(struct http_framing *framing, const char *bytes, size_t length);
