#include "shared/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_write(struct error *error, int errno_value, const char *format, ...)
{
	/* Written apart, because the arguments may include the message that this one replaces. */
	struct error next;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(next.message, sizeof(next.message), format, arguments);
	va_end(arguments);

	if (errno_value) {
		const size_t used = strlen(next.message);

		snprintf(next.message + used, sizeof(next.message) - used, ": %s",
			 strerrordesc_np(errno_value) ?: "unknown error");
	}
	*error = next;
}
