/*
 * Some sound code is beyond the grammars. It is spelled anew in ways that they know, moving no
 * byte, so that the tree of the new text fits the old one, from which the rules read names and
 * operators.
 */
#pragma once

#include <stdbool.h>

#include "checks/core/language.h"

enum respelling {
	RESPELLING_SAFE,  /* it leaves other code as it is, or as good as */
	RESPELLING_BOLD,  /* only a flawless tree shows that it did no harm */
	RESPELLING_LOSSY, /* the same, and it hides something from the rules */
	RESPELLING_COUNT,
};

/* TREE is the best so far. Returns whether anything may have changed. */
bool respell(char *text, enum language language, enum respelling respelling, const TSTree *tree);
