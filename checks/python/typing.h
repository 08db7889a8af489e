/* Which names in a file mean members of `typing`, however they were imported. */
#pragma once

#include "checks/core/rule.h"
#include "checks/python/mentions.h"
#include "shared/fs/path_map.h"

struct typing_member {
	const char *name;
	const char *successor; /* as a suggestion writes it */
	enum check_rule_id rule;
	bool successor_is_builtin;
};

/* What one name means in one scope. */
struct typing_binding {
	struct path_key key;
	const struct typing_member *member;
	bool is_module; /* `typing` itself */
	bool is_other;	/* it is also, or only, bound to something else */
	size_t use_count;
	bool is_pinned; /* by a use that will stay */
};

/* A member in `from typing import`. */
struct typing_import {
	TSNode statement;
	TSNode item;
	const struct typing_member *member;
	struct typing_binding *binding;
	bool is_exported; /* as in `List as List` */
	bool is_in_block;
};

struct typing_names {
	const struct source_file *file;
	struct word_set words;
	struct path_map bindings;
	struct typing_import *imports; /* in the file's order */
	size_t import_count;
};

/* A member's name in code, in a string or in a comment. */
struct typing_use {
	const struct mention *mention;
	const struct typing_member *member;
	struct typing_binding *binding;
	struct span span; /* with the module's name, if it is written */
	size_t level;	  /* of the node with all of that, in the mention's trail */
	bool is_code;
};

int typing_read(const struct source_file *file, struct typing_names *ret_names);
void typing_clear(struct typing_names *names);

int typing_visit_uses(const struct typing_names *names,
		      void (*visit)(const struct typing_use *use, void *context), void *context);

/* Whether the file gives a built-in's NAME another meaning where MENTION stands. */
bool typing_is_shadowed(const struct typing_names *names, const struct mention *mention,
			const char *name);
