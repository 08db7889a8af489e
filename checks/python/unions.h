/* Writing Optional[X] and Union[X, Y] with |, where that cannot fail when it is evaluated. */
#pragma once

#include "checks/python/typing.h"

#define UNION_MAX_BYTES (2 * KIB)
#define OR_NONE " | None"

struct union_text {
	char text[2 * UNION_MAX_BYTES + sizeof(OR_NONE)];
};

/*
 * False if it is not safe. HAS_FACTORIES says that names such as Lock and Queue may be functions
 * here, as they are in threading and multiprocessing.
 */
bool union_rewrite(const struct typing_use *use, bool has_factories, struct union_text *ret_union);
