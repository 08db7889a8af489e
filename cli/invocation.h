/* Reading a command's arguments. What commands do with the result is in command.h. */
#pragma once

#include "cli/command.h"
#include "shared/config/setting.h"

/* All the options that a command takes: its own, then the common ones. */

#define OPTIONS_MAX 64

#define OPTION_CONFIG "config"
#define OPTION_HELP "help"
#define OPTION_JSON "json"

struct known_option {
	struct command_option option;
	const struct setting *setting; /* the one that it sets, or NULL */
};

struct options {
	struct known_option rows[OPTIONS_MAX];
	size_t own_count;
	size_t count;
};

/* OWN is a command's table, or NULL. */
void options_gather(const struct command_option *own, struct options *ret_options);

/* ARGV begins with the command's name. Clear the invocation even after a failure. */
int invocation_parse(const struct command *command, int argc, char *const *argv,
		     struct invocation *invocation, struct error *error);

void invocation_clear(struct invocation *invocation);
#define auto_invocation scoped(invocation_clear)
