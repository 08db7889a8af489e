#include "checks/python/typing.h"

#include <inttypes.h>

#include "checks/python/scopes.h"
#include "shared/base/array.h"

static const struct typing_member members[] = {
	{ "List", "list", RULE_NO_LEGACY_LIST, true },
	{ "Dict", "dict", RULE_NO_LEGACY_DICT, true },
	{ "Set", "set", RULE_NO_LEGACY_TYPING, true },
	{ "FrozenSet", "frozenset", RULE_NO_LEGACY_TYPING, true },
	{ "Tuple", "tuple", RULE_NO_LEGACY_TYPING, true },
	{ "Type", "type", RULE_NO_LEGACY_TYPING, true },
	{ "Optional", "X | None", RULE_NO_LEGACY_OPTIONAL, false },
	{ "Union", "X | Y", RULE_NO_LEGACY_UNION, false },
	{ "Any", "object", RULE_NO_ANY_TYPE, false },
};

static const char *const modules[] = { "typing", "typing_extensions", NULL };

struct binding_key {
	char text[256];
};

static struct binding_key key_of(uint32_t scope, struct slice name)
{
	struct binding_key key;

	snprintf(key.text, sizeof(key.text), "%" PRIu32 " %.*s", scope, SLICE(name));
	return key;
}

static const struct typing_member *member_named(struct slice name)
{
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		if (slice_is(name, members[i].name))
			return &members[i];
	}
	return NULL;
}

static struct binding *binding_in(struct typing_names *names, uint32_t scope, struct slice name)
{
	return path_map_put(&names->bindings, key_of(scope, name).text, sizeof(struct binding));
}

/* Binds NAME to MEMBER, or with NULL to the module. */
static int bind_name(struct typing_names *names, uint32_t scope, struct slice name,
		     const struct typing_member *member)
{
	struct binding *binding = binding_in(names, scope, name);
	if (!binding)
		return -ENOMEM;

	binding->is_other |= (binding->member || binding->is_module) && binding->member != member;
	binding->member = member;
	binding->is_module = !member;

	const int r = words_add(&names->words, name);

	return r == 0 && member && member->successor_is_builtin
		       ? words_add(&names->words, slice_of(member->successor))
		       : r;
}

static int read_item(struct typing_names *names, const struct mention *module, uint32_t scope,
		     TSNode item)
{
	const bool has_alias = node_is(item, "aliased_import");
	const struct slice name = node_text(names->file, has_alias ? node_first(item) : item);
	const struct slice local =
		has_alias ? node_text(names->file, node_field(item, "alias")) : name;
	const struct typing_member *member = member_named(name);
	int r = 0;

	for (size_t i = 0; r == 0 && slice_is(name, "*") && i < COUNT_OF(members); i++)
		r = bind_name(names, scope, slice_of(members[i].name), &members[i]);
	if (!member)
		return r;

	r = bind_name(names, scope, local, member);
	if (r < 0)
		return r;

	if (!ARRAY_MAKE_ROOM(names->imports, names->import_count))
		return -ENOMEM;
	names->imports[names->import_count++] = (struct typing_import){
		.statement = mention_node(module, 2),
		.item = item,
		.member = member,
		.binding = binding_in(names, scope, local),
		.is_exported = has_alias && slice_equal(name, local),
		.is_in_block = !node_is(mention_node(module, 3), "module"),
	};
	return 0;
}

static int read_import(const struct mention *module, void *context)
{
	struct typing_names *names = context;
	const TSNode dotted = mention_node(module, 1);
	const TSNode holder = mention_node(module, 2);

	if (!node_is(dotted, "dotted_name") || ts_node_named_child_count(dotted) != 1)
		return 0;

	const uint32_t scope = scopes_next(module, &(size_t){ 0 });

	if (node_is(holder, "import_statement"))
		return bind_name(names, scope, module->word, NULL);
	if (node_is(holder, "aliased_import") &&
	    node_is(mention_node(module, 3), "import_statement"))
		return bind_name(names, scope, node_text(names->file, node_field(holder, "alias")),
				 NULL);
	if (!mention_is_field(module, 1, "module_name"))
		return 0;

	FOR_EACH_CHILD(item, holder) {
		const int r = read_item(names, module, scope, item);
		if (r < 0)
			return r;
	}
	return 0;
}

/* For a name that is bound: whether read_import has seen to it. */
static bool is_from_typing(const struct mention *mention)
{
	const TSNode item = mention_node(mention, 1);
	const TSNode statement = mention_node(mention, 2);
	const TSNode module = node_is(statement, "import_statement")
				      ? node_first(item)
				      : node_field(statement, "module_name");

	return slice_is_any(node_text(mention->file, module), modules);
}

static int read_other_binding(const struct mention *mention, void *context)
{
	uint32_t scope;

	if (!node_is(mention_node(mention, 0), "identifier") ||
	    scopes_role(mention, &scope) != ROLE_BINDING || is_from_typing(mention))
		return 0;

	struct binding *binding = binding_in(context, scope, mention->word);
	if (!binding)
		return -ENOMEM;
	binding->is_other = true;
	return 0;
}

int typing_read(const struct source_file *file, struct typing_names *ret_names)
{
	const struct words module_words = { { slice_of(modules[0]), slice_of(modules[1]) }, 2 };

	*ret_names = (struct typing_names){ .file = file };
	if (!strstr(file->text, modules[0]))
		return 0;

	const int r = mentions_visit(file, &module_words, read_import, ret_names);

	return r < 0 ? r : mentions_visit(file, &ret_names->words, read_other_binding, ret_names);
}

void typing_clear(struct typing_names *names)
{
	path_map_clear(&names->bindings);
	free(take_ptr(&names->imports));
}

static struct binding *resolve(const struct typing_names *names, const struct mention *mention,
			       struct slice name)
{
	for (size_t level = 0;;) {
		const uint32_t scope = scopes_next(mention, &level);
		struct binding *binding = path_map_get(&names->bindings, key_of(scope, name).text);

		if (binding || scope == SCOPE_MODULE)
			return binding;
	}
}

bool typing_is_shadowed(const struct typing_names *names, const struct mention *mention,
			const char *name)
{
	return resolve(names, mention, slice_of(name)) != NULL;
}

/* Widens a use of the module to the member that follows it, if one does. */
static void take_member(struct typing_use *use)
{
	const struct mention *mention = use->mention;
	const char *after = mention->word.start + mention->word.length;

	if (use->is_code && node_is(mention_node(mention, 1), "attribute")) {
		const TSNode attribute = mention_node(mention, 1);

		use->member =
			member_named(node_text(mention->file, node_field(attribute, "attribute")));
		use->span = node_span(attribute);
		use->level = 1;
	} else if (!use->is_code && *after++ == '.') {
		use->member = member_named((struct slice){ after, word_end(after) - after });
		use->span.end = word_end(after) - mention->file->text;
	}
}

struct use_visitor {
	const struct typing_names *names;
	void (*visit)(const struct typing_use *use, void *context);
	void *context;
};

static int consider_use(const struct mention *mention, void *context)
{
	const struct use_visitor *visitor = context;
	struct typing_use use = {
		.mention = mention,
		.binding = resolve(visitor->names, mention, mention->word),
		.span = mention->span,
		.is_code = node_is(mention_node(mention, 0), "identifier"),
	};

	if (!use.binding || use.binding->is_other)
		return 0;
	if (use.is_code ? scopes_role(mention, &(uint32_t){ 0 }) != ROLE_USE
			: mention->word.start[-1] == '.')
		return 0;

	use.member = use.binding->member;
	if (use.binding->is_module)
		take_member(&use);
	if (use.member)
		visitor->visit(&use, visitor->context);
	return 0;
}

int typing_visit_uses(const struct typing_names *names,
		      void (*visit)(const struct typing_use *use, void *context), void *context)
{
	struct use_visitor visitor = { names, visit, context };

	return names->words.count > 0
		       ? mentions_visit(names->file, &names->words, consider_use, &visitor)
		       : 0;
}
