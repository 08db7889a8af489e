/* As much of HTTP/1 as a proxy needs. Nothing here touches a socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "jail/net/address.h"
#include "shared/base/error.h"

#define HTTP_MAX_HEAD (64 * KIB)
#define HTTP_UNCOUNTED UINT64_MAX
#define HTTP_CLOSE_FIELD "Connection: close\r\n"

struct http_request {
	struct endpoint target;
	bool tunnel;	     /* CONNECT */
	uint64_t body_bytes; /* uncounted in a tunnel, or when sent in chunks */
};

/* The length of the head that BYTES begin with, its empty line included; 0 if that is to come. */
size_t http_head_length(const char *bytes, size_t length);

/*
 * Reads a whole head, and overwrites it. Unless it asks for a tunnel, the head that the server is
 * to get is written to ONWARD; it asks the server to close.
 */
int http_parse_request(char *head, size_t length, FILE *onward, struct http_request *ret_request,
		       struct error *error);

/* Whether a response, such as 100 Continue, will be followed by another. */
bool http_response_is_interim(const char *head, size_t length);
