/* URLs and single HTTP requests, by libcurl. No redirect is followed, and nothing is retried. */
#pragma once

#include <stdbool.h>

#include "launcher/observer.h"
#include "launcher/settings.h"
#include "shared/base/error.h"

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

#define HTTP_MAX_URL (8 * KIB)

struct http_call {
	const struct launcher_settings *settings;
	const char *url;
	bool is_loopback;	   /* then no proxy is used */
	const char *authorization; /* the header's value, or NULL */
	const char *body;	   /* JSON to POST, or NULL */
	int64_t deadline_ns;	   /* for all of it; 0 for none */
	int output_fd;		   /* is emptied, and takes the body of a success */
	int64_t max_bytes;
	const struct observer *observer;
};

struct http_reply {
	long status;	 /* 0 unless an answer came whole */
	bool is_lasting; /* it failed in a way that no retry mends, such as a bad certificate */
	int64_t wait_ns; /* from Retry-After */
	char location[HTTP_MAX_URL];
	char text[4 * KIB]; /* the start of any other answer's body, or why none came */
};

/* Fails only for reasons on our side, and with -EFBIG past max_bytes. */
int http_call_perform(const struct http_call *call, struct http_reply *ret_reply,
		      struct error *error);

/* Loads libcurl, which otherwise happens on first use. */
int http_load_library(struct error *error);
