/*
 * Data flow: which values a name may have where it is used, as far as one walk of a file's tree can
 * tell.
 *
 * A binding belongs to the function that it is in. Going back from a use, each binding of the name
 * may reach it, as far as one that replaces the value in a block around the use. From an outer
 * function all may. Nothing is followed into or out of a call, nor round a loop.
 */
#pragma once

#include <stdint.h>
#include <tree_sitter/api.h>

#include "checks/core/node.h"

/*
 * The nodes of Python, JavaScript and TypeScript, sorted by what they mean for the flow of text, so
 * that one analysis serves all three.
 */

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

/* The languages in which a stranger's text could mean something. Escaping for one clears it. */
enum danger {
	DANGER_SQL = 1 << 0,
	DANGER_SHELL = 1 << 1,
	DANGER_CODE = 1 << 2,
	DANGER_ANY = DANGER_SQL | DANGER_SHELL | DANGER_CODE,
};

/* The taint of an expression: what a stranger could have put in its text. Zeroed for a constant. */
struct taint {
	uint8_t dangers;   /* of the parts that are not constant */
	uint8_t spliced;   /* of those that were also put together with other text */
	uint8_t sql_signs; /* in the constant parts; see sql_signs_in */
};

enum binding_kind {
	BINDING_VALUE,	  /* to VALUE or its MEMBER; to an unknown, if VALUE is null */
	BINDING_IMPORT,	  /* to the module that VALUE names, or its MEMBER */
	BINDING_PART,	  /* to something within VALUE */
	BINDING_ADDITION, /* VALUE joins what the name had */
};

struct flow_binding {
	struct slice name;
	enum binding_kind kind;
	TSNode value;
	TSNode member;
	uint32_t since; /* the byte from which it holds */
	uint32_t block; /* a region */
	uint32_t scope;
	bool is_of_block; /* by let or const */
	bool is_traced;
	struct taint taint; /* of VALUE, once it is traced */
};

/* A block or a function. Region 0 is the file, and they are in the order of their starts. */
struct flow_region {
	uint32_t start;
	uint32_t end;
	uint32_t parent;
	uint32_t scope; /* the region of its function or class, which may be itself */
	uint16_t depth;
	bool is_class;
};

struct data_flow {
	struct forms forms;
	struct flow_region *regions;
	struct flow_binding *bindings; /* by name, scope and place */
	TSNode *calls;
	size_t region_count;
	size_t binding_count;
	size_t call_count;
	bool is_out_of_memory;
};

/* FLOW starts zeroed, but for the text and language in its forms. */
int flow_read(struct data_flow *flow, TSNode root);
void flow_release(struct data_flow *flow);
#define auto_flow scoped(flow_release)

#define FLOW_MAX_REACHING 128

/* The bindings of NAME that may reach the byte USE, the latest first. Returns their number. */
size_t flow_reaching(struct data_flow *flow, struct slice name, uint32_t use,
		     struct flow_binding *ret_bindings[static FLOW_MAX_REACHING]);

/* The latest that gives the name NODE a whole value, other than a mere None; or NULL. */
const struct flow_binding *flow_definition(struct data_flow *flow, TSNode node);

/* As "os.system" or "eval". A "?" stands for an object that cannot be named: "?.execute". */
struct full_name {
	char text[128];
};

struct full_name name_resolve(struct data_flow *flow, TSNode node);

/* The full name that NODE would have if it came from the module of this `import *`. */
struct full_name name_within(struct data_flow *flow, const struct flow_binding *import,
			     TSNode node);

/* Whether NAME is among CHOICES, which are parted by spaces. "*.run" is any object's method. */
bool name_is_among(const struct full_name *name, const char *choices);
