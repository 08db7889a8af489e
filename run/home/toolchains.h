#pragma once

#include "run/home/home.h"

/*
 * Shows, read-only, the programs on our PATH with what they need to run: the installations that
 * they belong to, and the package managers' settings where those hold no credential.
 */
void toolchains_lay_out(struct layout *layout, const struct home *home);

/* The same for one program, by its absolute path. */
void toolchains_add_program(struct layout *layout, const char *path);

/*
 * Our PATH, for a program that runs outside the jail: without the folders that LAYOUT guards or
 * shows writable. The caller frees it; NULL without memory.
 */
char *toolchains_trusted_path(struct layout *layout);
