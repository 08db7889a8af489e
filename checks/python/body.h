/* What a function's own statements do, leaving out those of the functions and classes in it. */
#pragma once

#include "checks/core/node.h"

struct body {
	bool is_stub; /* only pass, ... or raise follows its docstring */
	bool returns_value;
	bool yields;
	bool yields_value;
};

/* RAISES is called for each exception that it raises by name, and does not catch itself. */
struct body body_read(const struct source_file *file, TSNode function,
		      void (*raises)(struct slice name, void *context), void *context);
