/* A file compiled in by cmake/Embed.cmake. A list of them ends with a row without a name. */
#pragma once

#include <stddef.h>

struct embedded_file {
	const char *name;
	const char *bytes; /* followed by a NUL */
	size_t size;
};
