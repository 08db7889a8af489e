#pragma once

#include "jail/tree/layout.h"

/* What every jail has: the system's folders read-only, and its own /proc, /dev, /run and /tmp. */
void system_lay_out(struct layout *layout);
