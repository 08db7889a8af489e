/*
 * Some sound Python is beyond the grammar: a line within brackets that is indented less than its
 * statement, defaults of type parameters, template strings, and the format {x:=^9}.
 */
#pragma once

#include <stdbool.h>

/* Spells these in ways that it knows, moving no byte. Returns whether anything changed. */
bool respell_python(char *text);
