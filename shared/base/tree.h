/* What the C library's balanced trees (tsearch) lack for everyday use. */
#pragma once

#include <search.h>
#include <stddef.h>

#define TREE_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *tree_find(void *const *tree, const void *key, comparison_fn_t compare)
{
	void *const *found = tfind(key, tree, compare);

	return found ? *found : NULL;
}

/* Any one item, or NULL when the tree is empty. */
static inline void *tree_any(const void *tree)
{
	return tree ? *(void *const *)tree : NULL;
}

void tree_each(const void *tree, void (*visit)(void *item, void *context), void *context);

/* Empties a tree that does not own its items. */
void tree_release(void **tree);
