/* Finding each mention of some words in a Python file, with the nodes above it. */
#pragma once

#include "checks/core/node.h"

#define MENTIONS_MAX_WORDS 64

struct word_set {
	struct slice items[MENTIONS_MAX_WORDS];
	size_t count;
};

/* A word as an identifier, or within a string or a comment. */
struct mention {
	const struct source_file *file;
	struct slice word;
	struct span span;
	const TSNode *trail; /* from the root to the word's own node */
	size_t depth;
};

/* The word's own node for 0, its parent for 1, and so on; a null node past the root. */
static inline TSNode mention_node(const struct mention *mention, size_t level)
{
	return level < mention->depth ? mention->trail[mention->depth - 1 - level] : (TSNode){ 0 };
}

/* Whether the node at LEVEL is that field of its parent. */
static inline bool mention_is_field(const struct mention *mention, size_t level, const char *field)
{
	return ts_node_eq(mention_node(mention, level),
			  node_field(mention_node(mention, level + 1), field));
}

/* Where the word that begins at AT ends. */
const char *word_end(const char *at);

/* -E2BIG when it is full. */
int words_add(struct word_set *words, struct slice word);

/* Stops when VISIT fails. -ELOOP for a word that lies far deeper than any in real code. */
int mentions_visit(const struct source_file *file, const struct word_set *words,
		   int (*visit)(const struct mention *mention, void *context), void *context);
