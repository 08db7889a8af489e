#pragma once

#include "jail/person/home.h"

/*
 * Shows, read-only, the programs on our PATH with what they need to run: the installations that
 * they belong to, and the package managers' settings where those hold no credential.
 */
void toolchains_lay_out(struct layout *layout, const struct home *home);

/* The same for one program, by its absolute path. */
void toolchains_add_program(struct layout *layout, const char *path);
