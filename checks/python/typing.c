/* Follows the names of `typing`'s members through a file's imports and scopes. */
#include "checks/python/typing.h"

#include <inttypes.h>

#include "checks/python/mentions.h"
#include "shared/base/array.h"

/* Python's rules for names: which mentions bind one, and in which scopes a use looks for it. */

/* A scope is known by where its node starts, plus one. */
#define SCOPE_MODULE 0

enum role {
	ROLE_NONE, /* an attribute, a keyword, or a part of a module's name */
	ROLE_USE,
	ROLE_BINDING,
};

static const char *const comprehensions[] = {
	"list_comprehension",
	"set_comprehension",
	"dictionary_comprehension",
	"generator_expression",
	NULL,
};
static const char *const definitions[] = { "function_definition", "class_definition", "lambda",
					   NULL };
static const char *const parameter_lists[] = { "parameters", "lambda_parameters", NULL };

/* What a name that is bound may be wrapped in. */
static const char *const groups[] = {
	"pattern_list",
	"tuple_pattern",
	"list_pattern",
	"list_splat_pattern",
	"dictionary_splat_pattern",
	"tuple",
	"list",
	"parenthesized_expression",
	"dotted_name",
	NULL,
};

/* The roles other than use, by the parent's type and the name's field in it; NULL for any. */
static const struct {
	const char *parent;
	const char *field;
	enum role role;
} name_roles[] = {
	{ "attribute", "attribute", ROLE_NONE },
	{ "keyword_argument", "name", ROLE_NONE },
	{ "import_from_statement", "module_name", ROLE_NONE },
	{ "relative_import", NULL, ROLE_NONE },
	{ "aliased_import", "name", ROLE_NONE },
	{ "aliased_import", "alias", ROLE_BINDING },
	{ "import_from_statement", NULL, ROLE_BINDING },
	{ "import_statement", NULL, ROLE_BINDING },
	{ "assignment", "left", ROLE_BINDING },
	{ "augmented_assignment", "left", ROLE_BINDING },
	{ "for_statement", "left", ROLE_BINDING },
	{ "for_in_clause", "left", ROLE_BINDING },
	{ "named_expression", "name", ROLE_BINDING },
	{ "function_definition", "name", ROLE_BINDING },
	{ "class_definition", "name", ROLE_BINDING },
	{ "default_parameter", "name", ROLE_BINDING },
	{ "typed_default_parameter", "name", ROLE_BINDING },
	{ "typed_parameter", NULL, ROLE_BINDING },
	{ "parameters", NULL, ROLE_BINDING },
	{ "lambda_parameters", NULL, ROLE_BINDING },
	{ "as_pattern_target", NULL, ROLE_BINDING },
	{ "case_pattern", NULL, ROLE_BINDING },
	{ "splat_pattern", NULL, ROLE_BINDING },
	{ "global_statement", NULL, ROLE_BINDING },
};

/*
 * The next scope outwards that a mention can see. LEVEL is 0 at first, and keeps the place. The
 * last is SCOPE_MODULE.
 */
static uint32_t scopes_next(const struct mention *mention, size_t *level)
{
	const bool is_innermost = *level == 0;

	while (++*level < mention->depth) {
		const TSNode node = mention_node(mention, *level);

		if (!is_innermost && node_is(node, "class_definition"))
			continue;
		if (node_is_any(node, comprehensions) ||
		    (node_is_any(node, definitions) &&
		     mention_is_field(mention, *level - 1, "body")))
			return ts_node_start_byte(node) + 1;
	}
	return SCOPE_MODULE;
}

/* LEVEL is that of the node which binds the name. */
static uint32_t scope_of_binding(const struct mention *mention, size_t level)
{
	if (node_is(mention_node(mention, level), "global_statement"))
		return SCOPE_MODULE;
	for (size_t i = level; i <= level + 1; i++) {
		if (node_is_any(mention_node(mention, i), parameter_lists))
			return node_span(mention_node(mention, i + 1)).start + 1;
	}
	return scopes_next(mention, &(size_t){ 0 });
}

/* For an identifier. RET_SCOPE is that of a binding. */
static enum role scopes_role(const struct mention *mention, uint32_t *ret_scope)
{
	const TSNode parent = mention_node(mention, 1);
	size_t level = 0;

	if (node_is(parent, "dotted_name") &&
	    !ts_node_eq(node_first(parent), mention_node(mention, 0)))
		return ROLE_NONE;
	while (node_is_any(mention_node(mention, level + 1), groups))
		level++;

	for (size_t i = 0; i < COUNT_OF(name_roles); i++) {
		if (node_is(mention_node(mention, level + 1), name_roles[i].parent) &&
		    (!name_roles[i].field ||
		     mention_is_field(mention, level, name_roles[i].field))) {
			*ret_scope = scope_of_binding(mention, level + 1);
			return name_roles[i].role;
		}
	}
	return ROLE_USE;
}

/* Binding and resolving the names that come from `typing`. */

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

static struct typing_binding *binding_in(struct typing_names *names, uint32_t scope,
					 struct slice name)
{
	return path_map_put(&names->bindings, key_of(scope, name).text,
			    sizeof(struct typing_binding));
}

/* Binds NAME to MEMBER, or with NULL to the module. */
static int bind_name(struct typing_names *names, uint32_t scope, struct slice name,
		     const struct typing_member *member)
{
	struct typing_binding *binding = binding_in(names, scope, name);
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

	struct typing_binding *binding = binding_in(context, scope, mention->word);
	if (!binding)
		return -ENOMEM;
	binding->is_other = true;
	return 0;
}

int typing_read(const struct source_file *file, struct typing_names *ret_names)
{
	const struct word_set module_words = { { slice_of(modules[0]), slice_of(modules[1]) }, 2 };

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

static struct typing_binding *resolve(const struct typing_names *names,
				      const struct mention *mention, struct slice name)
{
	for (size_t level = 0;;) {
		const uint32_t scope = scopes_next(mention, &level);
		struct typing_binding *binding =
			path_map_get(&names->bindings, key_of(scope, name).text);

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
