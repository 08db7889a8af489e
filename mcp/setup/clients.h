/* The MCP clients that wardfs init knows, and adding our server to their settings. */
#pragma once

#include "shared/json/insert.h"

#define SERVER_NAME "wardfs"

struct mcp_client {
	const char *name;
	const char *file; /* in the workspace */
	const char *section;
	insert_function *add;
	const char *new_file;		/* what a new file starts with; may be NULL */
	const char *workspace_variable; /* NULL if the client has none */
	const char *type;		/* its word for a server on stdio; NULL if it wants none */
	bool joins_command;		/* the program and its arguments are one list */
	bool expands_dollars;
	/* For a client that passes on only the variables that are listed under this key. */
	const char *forwarding_key;
	const char *next_step;
};

/* The client called NAME. NULL comes with an error that names the nearest one. */
const struct mcp_client *client_find(const char *name, struct error *error);

/* The entry that has CLIENT start wardfs mcp on WORKSPACE, with an array of further FLAGS. */
int client_describe_server(const struct mcp_client *client, const char *workspace,
			   const cJSON *flags, cJSON **ret_server, struct error *error);

/* The text of a new settings file with that entry. The caller frees it, even after a failure. */
int client_new_file(const struct mcp_client *client, const cJSON *server, char **ret_text,
		    struct error *error);

/*
 * Adds that entry to the client's file in WORKSPACE. Returns 1, or 0 if the file starts the server
 * in that way already. Errors speak of the file as "it".
 */
int client_add_server(const struct mcp_client *client, const cJSON *server, const char *workspace,
		      struct error *error);
