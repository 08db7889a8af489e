/* Records the tool calls of one conversation, from the bytes that its two sides send. */
#pragma once

#include "launcher/server/audit.h"
#include "shared/fs/path_map.h"
#include "shared/json/rpc_scan.h"

#define CALLS_MAX_OPEN 65536

/* Feed each scan its bytes before they are passed on, and pass on none that it fails for. */
struct open_calls {
	struct rpc_scan from_client;
	struct rpc_scan from_server;
	struct launch_audit *audit;
	struct path_map open; /* by id */
	size_t owed;	      /* about how many requests of any kind await their answers */
};

void open_calls_init(struct open_calls *calls, struct launch_audit *audit);

/* Records the calls that are still open as failed. */
void open_calls_finish(struct open_calls *calls);

/* Drops the open calls without an outcome, since their answers may come on another connection. */
void open_calls_forget(struct open_calls *calls);
