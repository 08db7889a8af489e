/* A module's statements, classes and functions. */
#pragma once

#include "checks/core/node.h"

/* Known by the last part of their names, however they were imported. */
enum decorator {
	DECORATOR_STATIC = 1 << 0,
	DECORATOR_OVERLOAD = 1 << 1,
	DECORATOR_OVERRIDE = 1 << 2,
	DECORATOR_PROPERTY = 1 << 3,
	DECORATOR_ACCESSOR = 1 << 4, /* a property's setter or deleter */
	DECORATOR_ABSTRACT = 1 << 5,
	DECORATOR_UNCHECKED = 1 << 6,
};

struct python_definition {
	TSNode node;
	TSNode name_node;
	struct slice name;
	TSNode first_parameter;
	const struct python_definition *parent; /* NULL at the module's level */
	unsigned decorators;
	bool is_class;
	bool is_implementation; /* of the overloads before it */
};

struct python_parameter {
	TSNode node;	   /* its name, with any stars */
	struct slice name; /* without them */
	TSNode annotation;
	bool is_receiver; /* self or cls, by its place */
	bool takes_keywords;
};

/* Whether statements can lie within NODE. */
bool outline_holds_statements(TSNode node);

void outline_visit(const struct source_file *file,
		   void (*visit)(const struct python_definition *definition, void *context),
		   void *context);

/* The decorators of a function's PARENT node, if that is a decorated definition. */
unsigned outline_decorators(const struct source_file *file, TSNode parent);

/* Reads a child of a function's parameters. False for the separators * and /. */
bool outline_parameter(const struct source_file *file, const struct python_definition *function,
		       TSNode child, struct python_parameter *ret_parameter);

/* C of a, a.b.C, a.b.C(...) or a.b.C[...]; empty for any other expression. */
struct slice outline_last_name(const struct source_file *file, TSNode expression);

/* The expression within the grammar's wrapper for annotations, and within any parentheses. */
TSNode outline_unwrap(TSNode node);
