/* The names in a module's __all__. */
#pragma once

#include "checks/core/node.h"
#include "shared/fs/path_map.h"

struct exports {
	bool are_listed; /* __all__ is set, and only from literal strings */
	struct path_map names;
};

int exports_read(const struct source_file *file, struct exports *ret_exports);

/* True for every name, unless they are listed. */
bool exports_have(const struct exports *exports, struct slice name);
