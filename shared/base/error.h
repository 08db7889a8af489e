/*
 * Functions fail by returning a negative errno. Those whose failure a person will read also fill a
 * struct error with one line that names the input, the cause and the remedy.
 */
#pragma once

#include <errno.h>

#include "shared/base/macros.h"

struct error {
	char message[1024];
};

/* Both return CODE, a negative errno. error_wrap adds ": " and the code's description. */
#define error_set(error, code, ...) error_format(error, code, 0, __VA_ARGS__)
#define error_wrap(error, code, ...) error_format(error, code, 1, __VA_ARGS__)

/* CODE is read first, since the other arguments may change errno; the analyser sees it returned. */
#define error_format(error, code, described, ...)                        \
	({                                                               \
		const int failure = (code);                              \
		error_write(error, (described) * -failure, __VA_ARGS__); \
		failure;                                                 \
	})

void error_write(struct error *error, int errno_value, const char *format, ...) PRINTF_LIKE(3, 4);

/* The errno of the call that just failed, negated. */
static inline int last_error(void)
{
	const int code = -errno;

	return code < 0 ? code : -EIO;
}

/* A system call's result, with -1 turned into a negative errno. */
static inline int checked(int result)
{
	return result < 0 ? last_error() : result;
}
