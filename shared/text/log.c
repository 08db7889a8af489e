#include "shared/text/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "shared/text/text.h"

void log_line(const char *format, ...)
{
	char line[2048];
	char escaped[TEXT_ESCAPED_SIZE(sizeof(line))];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	fprintf(stderr, "wardfs: %s\n", text_escape(line, escaped, sizeof(escaped)));
}
