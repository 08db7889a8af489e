/* What a use of a type stands in. */
#pragma once

#include "checks/python/typing.h"

enum place_kind {
	PLACE_VALUE,	  /* the program may tell one spelling of a type from another */
	PLACE_ALIAS,	  /* Rows = List[Row] */
	PLACE_ANNOTATION, /* quoted or not */
};

struct place {
	enum place_kind kind;
	size_t level;  /* of the outermost node of the type, in the mention's trail */
	bool is_whole; /* the use is all of that type, or one choice in it */
};

struct place place_of(const struct typing_use *use);

/* For a use in code: the node of X[...], or a null node if no brackets follow. */
TSNode place_subscript(const struct typing_use *use);

/* Whether a use in a string or a comment could be read as code: by cast, __all__ or a doctest. */
bool place_may_be_evaluated(const struct typing_use *use);
