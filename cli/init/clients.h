/* The MCP clients that wardfs init knows, and what it tells each. */
#pragma once

#include "cli/command.h"
#include "cli/init/format.h"

struct client {
	const char *name;
	const char *file; /* in the workspace */
	const char *section;
	format_add *add;
	const char *new_file;		/* what a new file starts with; may be NULL */
	const char *workspace_variable; /* NULL if the client has none */
	const char *type;		/* its word for a server on stdio; NULL if it wants none */
	bool joins_command;		/* the program and its arguments are one list */
	bool expands_dollars;
	const char
		*forwarding_key; /* for a client that passes on only the variables listed there */
	const char *next_step;
};

/* NULL comes with an error that names the nearest one. */
const struct client *client_find(const char *name, struct error *error);

/* How CLIENT is to start the server: with the settings that this command line gives. */
int client_describe_server(const struct client *client, const struct invocation *invocation,
			   const struct config *config, cJSON **ret_server, struct error *error);
