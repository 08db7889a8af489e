#pragma once

#include "shared/base/macros.h"

/* Prints "wardfs: " and one line on stderr, escaped so that no name in it can drive a terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
