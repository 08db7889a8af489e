/* Brace expansion, as in a shell: a{b,c{1..2}} stands for ab, ac1 and ac2. */
#pragma once

#include <stddef.h>

/*
 * Hands TAKE each choice, none of which is longer than TEXT, until that fails. Gives -E2BIG after
 * MAX_COUNT of them. Braces that hold neither a comma nor a range are ordinary characters.
 */
int braces_expand(const char *text, size_t max_count, int (*take)(const char *, void *context),
		  void *context);
