/* Nodes of a file's tree. Everything here takes a null node, as a missing field gives. */
#pragma once

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "checks/core/source.h"

/* A piece of a file's text, which no NUL ends. Print it with "%.*s" and SLICE(). */
struct slice {
	const char *start;
	size_t length;
};

#define SLICE(slice) (int)(slice).length, (slice).start

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline bool slice_is(struct slice slice, const char *text)
{
	return slice_equal(slice, slice_of(text));
}

/* TEXTS ends with NULL. */
static inline bool slice_is_any(struct slice slice, const char *const *texts)
{
	while (*texts && !slice_is(slice, *texts))
		texts++;
	return *texts;
}

/* A name as a key in a map. One that is longer than any in real code is cut. */
struct slice_key {
	char text[256];
};

static inline struct slice_key slice_key(struct slice slice)
{
	struct slice_key key;

	snprintf(key.text, sizeof(key.text), "%.*s", SLICE(slice));
	return key;
}

/* As the names of classes are, after any underscores. */
static inline bool slice_is_capitalised(struct slice name)
{
	return name.length > 0 && isupper((unsigned char)name.start[strspn(name.start, "_")]);
}

/* Whether BYTE may be part of a name in Python. */
static inline bool is_in_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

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
