/* An address, as libcurl itself understands it. */
#pragma once

#include <stdbool.h>

#include "shared/base/error.h"

#define CURL_LIBRARY "libcurl.so.4"

struct url {
	char origin[320]; /* scheme, host and port, in one spelling */
	char host[256];
	char port[8];
	char shown[512]; /* without the query, which may be a signature */
	bool is_secure;
	bool is_loopback;
};

/* Takes only http and https, without a user or password. FAILURE_NETWORK for any other. */
int url_parse(const char *text, struct url *ret_url, struct error *error);

/* TEXT as one part of a path or query, cut to fit. */
struct url_part {
	char text[1024];
};
struct url_part url_escape(const char *text);
