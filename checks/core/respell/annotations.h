/*
 * The Python grammar takes `A[B]` at the start of an annotation for a generic type, which little
 * may follow, and which holds only types. But an annotation may be any expression: `A[B][C]`,
 * `A[:, 3]`, `Annotated[int, LIMITS["a"] + 1]`. After a unary plus, the grammar reads it as one.
 */
#pragma once

#include <tree_sitter/api.h>

/* The rules then see no type there, so it is done only for those that TREE shows misread. */
void respell_python_annotations(char *text, const TSTree *tree);
