/* The system calls that lead out of a jail although its namespaces are its own. */
#pragma once

#include <stdbool.h>

/*
 * For this process and all that it starts. PINNED also fixes the set of CPUs that they run on, and
 * ALONE leaves it nothing to start but threads.
 */
int filter_load(bool pinned, bool alone);
