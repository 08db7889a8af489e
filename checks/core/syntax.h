/* Syntax errors, as findings. No message quotes the code, which may hold a secret. */
#pragma once

#include "checks/core/check.h"

/* Reports where the parser failed. */
void syntax_check(struct check *check);

/* Only the first line of SPAN is marked. */
void syntax_report(struct check *check, struct span span, const char *message);
