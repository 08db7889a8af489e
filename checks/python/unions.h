/* Writing Optional[X] and Union[X, Y] with |, where that cannot fail when it is evaluated. */
#pragma once

#include "checks/python/typing.h"

#define UNION_MAX_BYTES (2 * KIB)
#define OR_NONE " | None"

struct union_text {
	char text[2 * UNION_MAX_BYTES + sizeof(OR_NONE)];
};

/* What in a file makes | fail where Optional and Union work. */
struct union_hazards {
	/* Names such as Lock and Queue may be functions, as in threading and multiprocessing. */
	bool has_factories;
	struct path_map values; /* see values.h */
};

int union_hazards_read(const struct source_file *file, struct union_hazards *hazards);

/* False if it is not safe. */
bool union_rewrite(const struct typing_use *use, const struct union_hazards *hazards,
		   struct union_text *ret_union);
