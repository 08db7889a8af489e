/* The reference of all tools, in Markdown. scripts/docs makes docs/tools.md from it. */
#pragma once

#include <stdio.h>

#include "shared/base/error.h"

int manual_print(FILE *stream, struct error *error);
