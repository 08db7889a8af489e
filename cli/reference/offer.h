/* What a shell can offer for an option's value or a command's operands, told from their names. */
#pragma once

#include "cli/command.h"

enum offer_kind {
	OFFER_NOTHING,
	OFFER_FOLDERS,
	OFFER_FILES,
	OFFER_PROGRAM, /* a command line of its own */
};

struct offer {
	enum offer_kind kind;
	char words[1024]; /* with spaces between them */
};

/* NAMES are as the help shows them: "DIR", "default|strict", "[RUN] [PATH...]". */
struct offer offer_for_value(const char *names);

/* Subcommands are among its words. */
struct offer offer_for_operands(const struct command *command);
