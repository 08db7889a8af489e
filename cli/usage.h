/* How to call wardfs, printed from the tables of commands and options. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

void usage_print_overview(FILE *stream);
void usage_print_command(const struct command *command);
