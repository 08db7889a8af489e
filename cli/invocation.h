/* Reading a command's arguments. What commands do with the result is in command.h. */
#pragma once

#include "cli/command.h"

/* ARGV begins with the command's name. Clear the invocation even after a failure. */
int invocation_parse(const struct command *command, int argc, char *const *argv,
		     struct invocation *invocation, struct error *error);

void invocation_clear(struct invocation *invocation);
#define auto_invocation scoped(invocation_clear)
