/* Files as resources, named by file URIs. A request about one runs like a tool call. */
#pragma once

#include "mcp/connection.h"

void resources_list(struct connection *connection, const struct rpc_request *request);
void resources_list_templates(struct connection *connection, const struct rpc_request *request);
void resources_read(struct connection *connection, const struct rpc_request *request);

/*
 * Runs WORK, a tool that is named after the method, for the resource in params.uri. Its handler
 * starts with resources_path, and REPLY with resources_refuse.
 */
void resources_submit(struct connection *connection, const struct rpc_request *request,
		      const struct tool *work, void (*reply)(const struct call *call));

/* The workspace path that URI names. Fails the call if it names none. */
int resources_path(struct call *call, const char *uri, char ret_path[static PATH_MAX]);

/* If the call has failed, says so with an error of the protocol, and returns true. */
bool resources_refuse(const struct call *call);
