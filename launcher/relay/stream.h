/*
 * One of a server's standard streams, for a poll loop. It never waits, and never changes the
 * flags of a descriptor, which the client may share with others.
 */
#pragma once

#include <poll.h>

#include "shared/base/macros.h"
#include "shared/json/rpc_scan.h"

struct stream {
	int from;
	int to;
	struct rpc_scan *scan; /* may be NULL */
	bool is_over;	       /* FROM has ended, or TO takes no more */
	int write_failure;     /* why TO takes no more, or 0 */
	bool writes_bits;      /* TO knows no write that gives up rather than wait */
	size_t sent;
	size_t filled;
	char bytes[64 * KIB];
};

void stream_init(struct stream *stream, int from, int to, struct rpc_scan *scan);

/* What it waits for; nothing once it is over. */
struct pollfd stream_interest(const struct stream *stream);

/* Once that has come. Fails as the scan does, and is then over without passing on those bytes. */
int stream_advance(struct stream *stream);
