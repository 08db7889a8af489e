/* One HTTP request and its answer, by libcurl. No redirect is followed, and nothing is retried. */
#pragma once

#include "launcher/observer.h"
#include "launcher/registry/url.h"
#include "launcher/settings/settings.h"

#define EXCHANGE_MAX_URL (8 * KIB)

struct exchange {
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

struct reply {
	long status;	 /* 0 unless an answer came whole */
	bool is_lasting; /* the failure to get one is no passing trouble, as with a certificate */
	int64_t wait_ns; /* from Retry-After */
	char location[EXCHANGE_MAX_URL];
	char text[4 * KIB]; /* the start of any other answer's body, or why none came */
};

/* Fails only for reasons on our side, and with -EFBIG past max_bytes. */
int exchange_perform(const struct exchange *exchange, struct reply *ret_reply, struct error *error);

/* Happens by itself on first use. */
int exchange_load_library(struct error *error);
