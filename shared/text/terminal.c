#include "shared/text/terminal.h"

#include <stdlib.h>
#include <unistd.h>

#include "shared/text/text.h"

bool terminal_is_capable(int fd)
{
	return isatty(fd) && !text_equal(getenv("TERM") ?: "", "dumb");
}

bool terminal_takes_colour(int fd)
{
	return terminal_is_capable(fd) && !*(getenv("NO_COLOR") ?: "");
}
