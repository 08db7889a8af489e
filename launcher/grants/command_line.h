/* A server's command line and variables, with the values of its inputs put in. */
#pragma once

#include "launcher/grants/grants.h"

#define COMMAND_LINE_MAX_BYTES MIB /* and as much for the manifest's variables */

struct command_line {
	char *words; /* an argz vector */
	size_t size;
	char **arguments; /* point into the words, and end with NULL */
};

/*
 * Fails if a required input has no value, or if the person's secret would be an argument, which
 * every user can read. LINE starts zeroed, and is released even after a failure.
 */
int command_line_make(const struct manifest *manifest, const struct grants *grants,
		      struct command_line *line, struct error *error);
void command_line_release(struct command_line *line);

/* Adds the basic variables, then the manifest's, then the person's. */
int command_line_make_environment(const struct manifest *manifest, const struct grants *grants,
				  struct environment *environment, struct error *error);

/* Whether every server gets this variable from our own environment, as it does PATH and LANG. */
bool variable_is_basic(const char *name);

/* An input's default, with ${HOME} and its like put in. The caller frees it. NULL for ENOMEM. */
char *placeholders_expand_default(const char *text);
