/*
 * Which values a name may have where it is used: what one walk of a file's tree can tell.
 *
 * A binding belongs to the function that it is in. Going back from a use, each binding of the name
 * may reach it, as far as one that replaces the value in a block around the use. From an outer
 * function all may. Nothing is followed into or out of a call, nor round a loop.
 */
#pragma once

#include "checks/security/injection/forms.h"
#include "checks/security/injection/makeup.h"

enum binding_kind {
	BINDING_VALUE,	  /* to VALUE or its MEMBER; to who knows what, if VALUE is null */
	BINDING_IMPORT,	  /* to the module that VALUE names, or its MEMBER */
	BINDING_PART,	  /* to something within VALUE */
	BINDING_ADDITION, /* VALUE joins what the name had */
};

struct binding {
	struct slice name;
	enum binding_kind kind;
	TSNode value;
	TSNode member;
	uint32_t since; /* the byte from which it holds */
	uint32_t block; /* a region */
	uint32_t scope;
	bool is_of_block; /* by let or const */
	bool is_weighed;
	struct makeup makeup; /* of VALUE, once it is weighed */
};

/* A block or a function. Region 0 is the file, and they are in the order of their starts. */
struct region {
	uint32_t start;
	uint32_t end;
	uint32_t parent;
	uint32_t scope; /* the region of its function or class, which may be itself */
	uint16_t depth;
	bool is_class;
};

struct flow {
	struct forms forms;
	struct region *regions;
	struct binding *bindings; /* by name, scope and place */
	TSNode *calls;
	size_t region_count;
	size_t binding_count;
	size_t call_count;
	bool is_out_of_memory;
};

/* FLOW starts zeroed, but for the text and language in its forms. */
int flow_read(struct flow *flow, TSNode root);
void flow_release(struct flow *flow);
#define auto_flow scoped(flow_release)

#define FLOW_MAX_REACHING 128

/* The bindings of NAME that may reach the byte USE, the latest first. Returns their number. */
size_t flow_reaching(struct flow *flow, struct slice name, uint32_t use,
		     struct binding *ret_bindings[static FLOW_MAX_REACHING]);

/* The latest that gives the name NODE a whole value, other than a mere None; or NULL. */
const struct binding *flow_definition(struct flow *flow, TSNode node);

/* For binders.c. Sets the binding's name, block and scope. */
void flow_bind(struct flow *flow, TSNode name, struct binding binding);
