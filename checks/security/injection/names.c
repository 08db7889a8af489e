#include "checks/security/injection/names.h"

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define MAX_STEPS 12

static const struct full_name unknown = { "?" };

static struct full_name name_of(struct slice words)
{
	struct full_name name = unknown;

	if (words.length > 0 && words.length < sizeof(name.text) / 2)
		*(char *)mempcpy(name.text, words.start, words.length) = '\0';
	return name;
}

static struct full_name module_of(struct flow *flow, TSNode node)
{
	const struct full_name name = name_of(form_text(&flow->forms, node));
	const char *bare = text_after(name.text, "node:") ?: name.text;

	return name_of((struct slice){ bare, strlen(bare) });
}

static struct full_name member_of(struct flow *flow, struct full_name object, TSNode node)
{
	if (!node_exists(node) || form_reads(&flow->forms, node, "default"))
		return object;

	const struct full_name member = name_of(form_text(&flow->forms, node));
	if (name_is_among(&object, "builtins __builtins__ globalThis global window"))
		return member;
	if (strlen(object.text) >= sizeof(object.text) / 2)
		object = unknown;
	stpcpy(stpcpy(strchr(object.text, '\0'), "."), member.text);
	return object;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_STEPS bounds it */
static struct full_name resolve(struct flow *flow, TSNode node, int *steps);

static struct full_name resolve_name(struct flow *flow, TSNode node, int *steps)
{
	const struct binding *binding = flow_definition(flow, node);

	if (!binding)
		return name_of(form_text(&flow->forms, node));
	if (binding->kind == BINDING_IMPORT)
		return member_of(flow, module_of(flow, binding->value), binding->member);
	if (binding->kind == BINDING_VALUE)
		return member_of(flow, resolve(flow, binding->value, steps), binding->member);
	return unknown;
}

/* A call that loads a module, or that wraps a function or a module in another form of itself. */
static struct full_name resolve_call(struct flow *flow, TSNode call, int *steps)
{
	const TSNode callee = node_field(call, "function");
	const TSNode argument = node_first(node_field(call, "arguments"));
	const bool is_member = form_of(&flow->forms, callee) == FORM_MEMBER;
	const TSNode word = is_member ? form_last(callee) : callee;

	if (form_reads(&flow->forms, word, "require import __import__ import_module") &&
	    form_of(&flow->forms, argument) == FORM_STRING)
		return module_of(flow, argument);
	if (form_reads(&flow->forms, word, "promisify __importStar __importDefault"))
		return resolve(flow, argument, steps);
	return unknown;
}

static struct full_name resolve(struct flow *flow, TSNode node, int *steps)
{
	if (++*steps > MAX_STEPS)
		return unknown;

	node = form_unwrap(&flow->forms, node);
	switch (form_of(&flow->forms, node)) {
	case FORM_NAME:
		return resolve_name(flow, node, steps);
	case FORM_CALL:
		return resolve_call(flow, node, steps);
	case FORM_SUBSCRIPT:
		if (form_of(&flow->forms, form_last(node)) != FORM_STRING)
			return unknown;
		/* fall through */
	case FORM_MEMBER:
		return member_of(flow, resolve(flow, node_first(node), steps), form_last(node));
	default:
		return unknown;
	}
}
/* NOLINTEND(misc-no-recursion) */

struct full_name name_resolve(struct flow *flow, TSNode node)
{
	return resolve(flow, node, &(int){ 0 });
}

struct full_name name_within(struct flow *flow, const struct binding *import, TSNode node)
{
	return member_of(flow, module_of(flow, import->value), node);
}

bool name_is_among(const struct full_name *name, const char *choices)
{
	const char *method = strrchr(name->text, '.');
	char any[sizeof(name->text) + 1] = "*";

	if (!strstr(choices, method ?: name->text))
		return false;
	if (slice_is_among((struct slice){ name->text, strlen(name->text) }, choices))
		return true;
	return method &&
	       slice_is_among((struct slice){ any, (size_t)(stpcpy(any + 1, method) - any) },
			      choices);
}
