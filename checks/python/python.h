/*
 * The in-process rules for Python. They walk the statements, and go into an expression only where
 * its text has a word of interest: one query would take longer to compile than they take to run.
 */
#pragma once

#include "checks/core/check.h"

int python_check_types(struct check *check, struct error *error);
int python_check_docs(struct check *check, struct error *error);

/* The errors that Python finds and the grammar lets pass. */
void python_check_syntax(struct check *check);
