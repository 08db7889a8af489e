/* Nodes of a file's tree. Everything here takes a null node, as a missing field gives. */
#pragma once

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "checks/core/source.h"
#include <tree_sitter/api.h>

static inline bool node_exists(TSNode node)
{
	return !ts_node_is_null(node);
}

static inline bool node_is(TSNode node, const char *type)
{
	return node_exists(node) && strcmp(ts_node_type(node), type) == 0;
}

/* TYPES ends with NULL. */
bool node_is_any(TSNode node, const char *const *types);

static inline TSNode node_field(TSNode node, const char *name)
{
	return node_exists(node) ? ts_node_child_by_field_name(node, name, strlen(name)) : node;
}

static inline struct span node_span(TSNode node)
{
	return node_exists(node) ? (struct span){ ts_node_start_byte(node), ts_node_end_byte(node) }
				 : (struct span){ 0 };
}

static inline struct slice node_text(const struct source_file *file, TSNode node)
{
	const struct span span = node_span(node);

	return (struct slice){ file->text + span.start, span.end - span.start };
}

/* The first named child that is not a comment. */
TSNode node_first(TSNode node);

/* Steps through such children in linear time, which ts_node_named_child does not. */
struct children {
	TSTreeCursor cursor;
	bool has_more;
};

struct children children_of(TSNode node);
bool children_next(struct children *children, TSNode *ret_child);
void children_end(struct children *children);

#define FOR_EACH_CHILD(child, parent)                                                 \
	for (scoped(children_end) struct children child##_rest = children_of(parent); \
	     child##_rest.has_more; child##_rest.has_more = false)                    \
		for (TSNode child; children_next(                                     \
			     &child##_rest, &(child));) /* NOLINT(bugprone-macro-parentheses) */

/*
 * Visits NODE and all below it in order, with no recursion, but for the signs and keywords that are
 * there. VISIT says whether to go deeper.
 */
void node_walk(TSNode node, bool (*visit)(TSNode node, void *context), void *context);
