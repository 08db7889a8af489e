/*
 * The nodes of Python, JavaScript and TypeScript, sorted by what they mean for the flow of text, so
 * that one analysis serves all three.
 */
#pragma once

#include "checks/core/node.h"

enum form {
	FORM_OTHER = 1,

	FORM_NAME,
	FORM_MEMBER,
	FORM_SUBSCRIPT,
	FORM_CALL,
	FORM_STRING,
	FORM_TEXT,	   /* a literal stretch of a string */
	FORM_SUBSTITUTION, /* a hole in one */
	FORM_CONSTANT,
	FORM_FALSE,
	FORM_BINARY,
	FORM_CONDITIONAL,
	FORM_LIST,
	FORM_PAIR,
	FORM_AS_FIRST, /* stands for its first child, as parentheses do */
	FORM_AS_LAST,

	FORM_FUNCTION,
	FORM_CLASS,
	FORM_BLOCK,
	FORM_LOOP,

	FORM_ASSIGNMENT,
	FORM_ADDITION,
	FORM_DECLARATION,
	FORM_PATTERNS,
	FORM_PATTERN, /* a name with a type, a default or a star */
	FORM_ALIAS,   /* with ... as NAME */
	FORM_IMPORT,
};

struct forms {
	const char *text;
	bool is_python;
	uint8_t by_symbol[512]; /* 0 until a node of that type comes up */
};

/* A null node is FORM_OTHER. */
enum form form_of(struct forms *forms, TSNode node);

/* The last named child that is not a comment. */
TSNode form_last(TSNode node);

/* What NODE stands for, without parentheses, await and casts. */
TSNode form_unwrap(struct forms *forms, TSNode node);

/* A node's text, or of a string that of its first stretch. */
struct slice form_text(struct forms *forms, TSNode node);

/* Whether that is one of CHOICES, which are parted by spaces. */
bool form_reads(struct forms *forms, TSNode node, const char *choices);
bool slice_is_among(struct slice words, const char *choices);
