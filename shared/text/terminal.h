/* What may be sent to a stream besides plain text. Nothing else in wardfs decides that. */
#pragma once

#include <stdbool.h>

#define COLOUR_BOLD "\033[1m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"
#define COLOUR_PLAIN "\033[m"

/* Whether FD is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* The same, unless NO_COLOR is set. */
bool terminal_takes_colour(int fd);
