/* What a function is really called, whatever imports and aliases lie between. */
#pragma once

#include "checks/security/injection/flow.h"

/* As "os.system" or "eval". A "?" stands for an object that cannot be named: "?.execute". */
struct full_name {
	char text[128];
};

struct full_name name_resolve(struct flow *flow, TSNode node);

/* The full name that NODE would have if it came from the module of this `import *`. */
struct full_name name_within(struct flow *flow, const struct binding *import, TSNode node);

/* Whether NAME is among CHOICES, which are parted by spaces. "*.run" is any object's method. */
bool name_is_among(const struct full_name *name, const char *choices);
