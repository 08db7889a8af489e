/* Modes as chmod takes them. libbsd's setmode would change the umask under other threads' feet. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * Applies TEXT, in octal or like "u+x,go-w", to the st_mode MODE. Whether TEXT is valid does not
 * depend on MODE. A clause that names nobody acts as under a umask of 022.
 */
bool mode_apply(const char *text, mode_t *mode);
