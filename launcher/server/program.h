/* Makes a server's first words mean in its jail what they mean outside. */
#pragma once

#include "launcher/server/confine.h"

/* Shows the program that the person named, and the script that it is to run. */
void program_show_installed(struct confinement *confinement);

/*
 * Replaces a bare name that would not start: by the package's file of that name, by python3 for
 * python, or by the real program for a version manager's shim, which needs subprocesses.
 */
void program_settle(struct confinement *confinement, const struct package *package);
