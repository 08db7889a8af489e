#include "shared/base/tree.h"

#include "shared/base/macros.h"

struct tree_visitor {
	void (*visit)(void *item, void *context);
	void *context;
};

static void visit_once(const void *node, VISIT stage, void *closure)
{
	const struct tree_visitor *visitor = closure;

	if (stage == postorder || stage == leaf)
		visitor->visit(*(void *const *)node, visitor->context);
}

void tree_each(const void *tree, void (*visit)(void *item, void *context), void *context)
{
	twalk_r(tree, visit_once, &(struct tree_visitor){ visit, context });
}

static void keep(UNUSED void *item)
{
}

void tree_release(void **tree)
{
	tdestroy(*tree, keep);
	*tree = NULL;
}
