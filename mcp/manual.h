/* The reference of all tools, in Markdown: docs/tools.md. */
#pragma once

#include <stdio.h>

#include "shared/base/error.h"

int manual_print(FILE *stream, struct error *error);
