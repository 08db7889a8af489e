#include "checks/security/injection/flow.h"

#include <string.h>

#include "checks/security/injection/binders.h"
#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/base/tree.h"

/* Deeper blocks count as part of the one around them, which bounds the cost of a look-up. */
#define MAX_DEPTH 64

static bool note_room(struct flow *flow, bool has_room)
{
	flow->is_out_of_memory |= !has_room;
	return has_room;
}

#define ROOM_IN(flow, array, count) note_room(flow, ARRAY_MAKE_ROOM(array, count))

static bool region_holds(const struct region *region, uint32_t byte)
{
	return region->start <= byte && byte < region->end;
}

static uint32_t region_at(const struct flow *flow, uint32_t byte)
{
	uint32_t low = 0;

	for (uint32_t high = (uint32_t)flow->region_count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;

		if (flow->regions[middle].start <= byte)
			low = middle;
		else
			high = middle;
	}
	while (!region_holds(&flow->regions[low], byte))
		low = flow->regions[low].parent;
	return low;
}

static void open_region(struct flow *flow, TSNode node, enum form form)
{
	const uint32_t parent = region_at(flow, ts_node_start_byte(node));
	const struct region outer = flow->regions[parent];
	const bool is_scope = form == FORM_FUNCTION || form == FORM_CLASS;
	const uint32_t index = (uint32_t)flow->region_count;

	if (outer.depth < MAX_DEPTH && ROOM_IN(flow, flow->regions, index))
		flow->regions[flow->region_count++] = (struct region){
			.start = ts_node_start_byte(node),
			.end = ts_node_end_byte(node),
			.parent = parent,
			.scope = is_scope ? index : outer.scope,
			.depth = (uint16_t)(outer.depth + 1),
			.is_class = form == FORM_CLASS,
		};
}

void flow_bind(struct flow *flow, TSNode name, struct binding binding)
{
	binding.name = form_text(&flow->forms, name);
	binding.block = region_at(flow, ts_node_start_byte(name));
	binding.scope = flow->regions[binding.block].scope;
	if (ROOM_IN(flow, flow->bindings, flow->binding_count))
		flow->bindings[flow->binding_count++] = binding;
}

static bool visit(TSNode node, void *context)
{
	struct flow *flow = context;
	const enum form form = form_of(&flow->forms, node);

	if (form == FORM_FUNCTION || form == FORM_CLASS)
		binders_note_definition(flow, node);
	if (form == FORM_FUNCTION || form == FORM_CLASS || form == FORM_BLOCK || form == FORM_LOOP)
		open_region(flow, node, form);
	if (form == FORM_CALL && ROOM_IN(flow, flow->calls, flow->call_count))
		flow->calls[flow->call_count++] = node;
	binders_note(flow, node, form);
	return !flow->is_out_of_memory;
}

static int compare_names(const struct binding *a, const struct binding *b)
{
	return TREE_COMPARE(a->name.length, b->name.length)
		       ?: memcmp(a->name.start, b->name.start, a->name.length)
				  ?: TREE_COMPARE(a->scope, b->scope);
}

static int compare_bindings(const void *left, const void *right)
{
	const struct binding *a = left;
	const struct binding *b = right;

	return compare_names(a, b) ?: TREE_COMPARE(a->since, b->since);
}

int flow_read(struct flow *flow, TSNode root)
{
	if (!ROOM_IN(flow, flow->regions, 0))
		return -ENOMEM;
	flow->regions[flow->region_count++] = (struct region){ .end = UINT32_MAX };

	node_walk(root, visit, flow);
	if (flow->binding_count)
		qsort(flow->bindings, flow->binding_count, sizeof(*flow->bindings),
		      compare_bindings);
	return flow->is_out_of_memory ? -ENOMEM : 0;
}

void flow_release(struct flow *flow)
{
	free(flow->regions);
	free(flow->bindings);
	free(flow->calls);
}

static size_t count_up_to(const struct flow *flow, const struct binding *key)
{
	size_t low = 0;

	for (size_t high = flow->binding_count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (compare_bindings(&flow->bindings[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Goes back from KEY. Where that is the use itself, what was replaced for certain is left out. */
static size_t gather(struct flow *flow, const struct binding *key, uint32_t use,
		     struct binding *ret_bindings[static FLOW_MAX_REACHING])
{
	const size_t end = count_up_to(flow, key);
	size_t count = 0;

	for (size_t back = 1; back <= MIN(end, FLOW_MAX_REACHING); back++) {
		struct binding *binding = &flow->bindings[end - back];
		const bool is_around = region_holds(&flow->regions[binding->block], use);

		if (compare_names(binding, key) != 0)
			break;
		if (binding->is_of_block && !is_around)
			continue;

		ret_bindings[count++] = binding;
		if (is_around && binding->kind != BINDING_ADDITION &&
		    (key->since == use || binding->is_of_block))
			break;
	}
	return count;
}

size_t flow_reaching(struct flow *flow, struct slice name, uint32_t use,
		     struct binding *ret_bindings[static FLOW_MAX_REACHING])
{
	const uint32_t own = flow->regions[region_at(flow, use)].scope;
	struct binding key = { .name = name, .scope = own, .since = use };
	size_t count = gather(flow, &key, use, ret_bindings);

	/* A class's names are not its methods'. */
	for (key.since = UINT32_MAX; !count;) {
		const struct region *scope = &flow->regions[key.scope];

		if (key.scope == own || !scope->is_class)
			count = gather(flow, &key, use, ret_bindings);
		if (key.scope == 0)
			break;
		key.scope = flow->regions[scope->parent].scope;
	}
	return count;
}

const struct binding *flow_definition(struct flow *flow, TSNode node)
{
	struct binding *bindings[FLOW_MAX_REACHING];
	const size_t count = flow_reaching(flow, form_text(&flow->forms, node),
					   ts_node_start_byte(node), bindings);

	for (size_t i = 0; i < count; i++)
		if (bindings[i]->kind != BINDING_ADDITION &&
		    form_of(&flow->forms, bindings[i]->value) != FORM_FALSE)
			return bindings[i];
	return count ? bindings[0] : NULL;
}
