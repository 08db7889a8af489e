#pragma once

#include <stddef.h>

#include "shared/base/error.h"

/* One line of standard input. On a terminal it shows PROMPT, and not what is typed. */
int secret_read(const char *prompt, char *buffer, size_t size, struct error *error);
