/*
 * The in-process part of the checker type-enforcer: missing annotations, Any, and legacy names from
 * `typing` with their fixes.
 */
#include <strings.h>

#include "checks/core/check.h"
#include "checks/core/node.h"
#include "checks/python/outline.h"
#include "checks/python/python.h"
#include "checks/python/typing.h"
#include "shared/fs/path.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

/* Where a use of a type stands: in an annotation, in an alias, or as a value. */

enum place_kind {
	PLACE_VALUE,	  /* the program may tell one spelling of a type from another */
	PLACE_ALIAS,	  /* Rows = List[Row] */
	PLACE_ANNOTATION, /* quoted or not */
};

struct type_place {
	enum place_kind kind;
	size_t level;  /* of the outermost node of the type, in the mention's trail */
	bool is_whole; /* the use is all of that type, or one choice in it */
};

#define MAX_BLANKS 256

static const char *const subscripts[] = { "subscript", "generic_type", NULL };
static const char *const choosers[] = { "Optional", "Union", "Annotated", NULL };

/* The nodes that a type is made of, besides subscripts. */
static const char *const transparent[] = {
	"type",
	"type_parameter",
	"union_type",
	"binary_operator",
	"parenthesized_expression",
	"string",
	NULL,
};
static const char *const sequences[] = { "list", "tuple", "splat_type", NULL };

/* For a use in code: the node of X[...], or a null node if no brackets follow. */
static TSNode place_subscript(const struct typing_use *use)
{
	const TSNode parent = mention_node(use->mention, use->level + 1);

	return node_is_any(parent, subscripts) && node_span(parent).start == use->span.start
		       ? parent
		       : (TSNode){ 0 };
}

/* Whether these brackets hold a value: any of Literal's, Annotated's but the first. */
static bool holds_value(const struct mention *mention, TSNode subscript, struct slice head)
{
	if (!slice_is(head, "Annotated"))
		return slice_is(head, "Literal");

	const TSNode second = ts_node_named_child(subscript, 1);

	return mention->span.start >=
	       node_span(node_is(second, "type_parameter") ? node_first(second) : second).end;
}

static bool is_alias(const struct mention *mention, size_t level)
{
	const TSNode target = node_field(mention_node(mention, level + 1), "left");

	return node_is(mention_node(mention, level + 1), "assignment") &&
	       node_is(target, "identifier") &&
	       slice_is_capitalised(node_text(mention->file, target)) &&
	       !node_is_any(mention_node(mention, level), sequences);
}

/* The grammar takes `type(x).y = z` for a type statement. */
static bool is_annotation(const struct mention *mention, size_t level)
{
	const TSNode holder = mention_node(mention, level + 1);

	return node_is(mention_node(mention, level), "type") &&
	       !(node_is(holder, "type_alias_statement") &&
		 *node_text(mention->file, node_first(holder)).start == '(');
}

static struct type_place place_of(const struct typing_use *use)
{
	const struct mention *mention = use->mention;
	struct type_place place = { .level = use->level, .is_whole = true };

	for (;; place.level++) {
		const TSNode parent = mention_node(mention, place.level + 1);

		if (node_is_any(parent, sequences)) {
			place.is_whole = false;
		} else if (node_is_any(parent, subscripts)) {
			const struct slice head = outline_last_name(mention->file, parent);

			if (holds_value(mention, parent, head))
				return place;
			place.is_whole &= slice_is_any(head, choosers);
		} else if (!node_is_any(parent, transparent)) {
			break;
		}
	}
	if (is_annotation(mention, place.level))
		place.kind = PLACE_ANNOTATION;
	else if (is_alias(mention, place.level))
		place.kind = PLACE_ALIAS;
	return place;
}

/* After any blanks. So many that they would cost too much count as a yes, which pins an import. */
static bool begins_with(const char *text, const char *start)
{
	for (int blanks = 0; *text == ' ' || *text == '\t'; text++) {
		if (++blanks == MAX_BLANKS)
			return true;
	}
	return strncmp(text, start, strlen(start)) == 0;
}

/* Whether a use in a string or a comment could be read as code: by cast, __all__ or a doctest. */
static bool place_may_be_evaluated(const struct typing_use *use)
{
	const struct source_file *file = use->mention->file;
	const struct span text = node_span(mention_node(use->mention, 0));
	const char next = file->text[use->span.end];

	if (node_is(mention_node(use->mention, 0), "comment"))
		return begins_with(file->text + text.start + 1, "type:");
	if (!node_is(mention_node(use->mention, 2), "expression_statement"))
		return next == '[' || use->span.end == text.end || next == ']' || next == ',';

	const char *line =
		file->text + source_line(file, source_line_number(file, use->span.start)).start;

	return begins_with(line, ">>>") || begins_with(line, "...");
}

/*
 * The names that a module or one of its classes binds to something other than a type. Optional
 * takes None, a string, a function or a module, but | does not: `date: Optional[date] = None`.
 */

struct values_reader {
	const struct source_file *file;
	struct path_map *names;
	int outcome;
};

static void add_value(struct values_reader *reader, TSNode name)
{
	if (!path_map_put(reader->names, slice_key(node_text(reader->file, name)).text,
			  sizeof(struct path_key)))
		reader->outcome = -ENOMEM;
}

/* An alias has a capital, and no annotation other than TypeAlias. */
static bool assigns_value(const struct source_file *file, TSNode assignment)
{
	static const char *const literals[] = { "none", "string", "integer", NULL };
	const struct slice name = node_text(file, node_first(assignment));
	const TSNode annotation = node_field(assignment, "type");
	const TSNode value = node_field(assignment, "right");

	if (!node_exists(value))
		return false;
	if (node_is_any(value, literals) || !slice_is_capitalised(name))
		return true;
	return node_exists(annotation) &&
	       !slice_is(outline_last_name(file, annotation), "TypeAlias");
}

static bool read_value_binding(TSNode node, void *context)
{
	struct values_reader *reader = context;

	if (node_is(node, "function_definition")) {
		add_value(reader, node_field(node, "name"));
		return false;
	}
	if (node_is(node, "assignment") && assigns_value(reader->file, node))
		add_value(reader, node_first(node));
	if (node_is(node, "import_statement")) {
		FOR_EACH_CHILD(item, node)
			add_value(reader, node_is(item, "aliased_import")
						  ? node_field(item, "alias")
						  : item);
	}
	return node_is(node, "expression_statement") || outline_holds_statements(node);
}

/* Fills NAMES with bare keys. Their scopes are not told apart. */
static int values_read(const struct source_file *file, struct path_map *names)
{
	struct values_reader reader = { file, names, 0 };

	node_walk(ts_tree_root_node(file->tree), read_value_binding, &reader);
	return reader.outcome;
}

static bool values_have(const struct path_map *names, struct slice name)
{
	return path_map_get(names, slice_key(name).text);
}

/* Writing Optional[X] and Union[X, Y] with |, where that cannot fail when it is evaluated. */

#define UNION_MAX_BYTES (2 * KIB)
#define OR_NONE " | None"

struct union_text {
	char text[2 * UNION_MAX_BYTES + sizeof(OR_NONE)];
};

/* What in a file makes | fail where Optional and Union work. */
struct union_hazards {
	/* Names such as Lock and Queue may be functions, as in threading and multiprocessing. */
	bool has_factories;
	struct path_map values; /* from values_read */
};

/* Any other name in lower case, such as callable or numpy.array, may be a function. */
static const char *const lower_case_classes[] = {
	"bool",	      "bytearray", "bytes",    "complex", "date",      "datetime", "defaultdict",
	"deque",      "dict",	   "dtype",    "float",	  "frozenset", "int",	   "list",
	"memoryview", "ndarray",   "object",   "range",	  "set",       "slice",	   "str",
	"time",	      "timedelta", "timezone", "tuple",	  "type",      "tzinfo",   NULL,
};

static const char *const factories[] = {
	"Array",     "Barrier",	    "BoundedSemaphore",
	"Condition", "Event",	    "JoinableQueue",
	"Lock",	     "Manager",	    "Pipe",
	"Pool",	     "Queue",	    "RLock",
	"Semaphore", "SimpleQueue", "Value",
	NULL,
};

static const char *const unions[] = { "union_type", "binary_operator", NULL };

static int union_hazards_read(const struct source_file *file, struct union_hazards *hazards)
{
	if (!strstr(file->text, "Optional") && !strstr(file->text, "Union"))
		return 0;

	hazards->has_factories =
		strstr(file->text, "threading") || strstr(file->text, "multiprocessing");
	return values_read(file, &hazards->values);
}

static bool has_any_of(struct slice text, const char *bytes)
{
	for (; *bytes; bytes++) {
		if (memchr(text.start, *bytes, text.length))
			return true;
	}
	return false;
}

/* Whether OPERAND has an | operator, and stays whole without the brackets that were around it. */
static bool takes_bar(const struct source_file *file, TSNode operand,
		      const struct union_hazards *hazards)
{
	const struct slice name = outline_last_name(file, operand);

	if (node_is_any(operand, unions))
		return !has_any_of(node_text(file, operand), "\n");
	if (node_is(operand, "subscript") || node_is(operand, "generic_type"))
		return !has_any_of(
			(struct slice){ node_text(file, operand).start,
					node_text(file, node_first(operand)).length + 1 },
			"\n ");
	if (node_is(operand, "call") || name.length == 0 ||
	    has_any_of(node_text(file, operand), "\n"))
		return false;
	if ((hazards->has_factories && slice_is_any(name, factories)) ||
	    values_have(&hazards->values, node_text(file, operand)))
		return false;
	return slice_is_capitalised(name) || slice_is_any(name, lower_case_classes);
}

/* In Optional[X] | "Y" it is Optional that makes the string a type. */
static bool may_stand_beside_string(const struct typing_use *use)
{
	TSNode outermost = { 0 };

	for (size_t level = use->level + 2;; level++) {
		const TSNode node = mention_node(use->mention, level);

		if (node_is_any(node, unions))
			outermost = node;
		else if (!node_is(node, "type") && !node_is(node, "parenthesized_expression"))
			break;
	}

	const struct slice text = node_text(use->mention->file, outermost);

	return text.length > UNION_MAX_BYTES || has_any_of(text, "\"'");
}

/* False if it is not safe. */
static bool union_rewrite(const struct typing_use *use, const struct union_hazards *hazards,
			  struct union_text *ret_union)
{
	const struct source_file *file = use->mention->file;
	const TSNode subscript = place_subscript(use);
	const struct slice text = node_text(file, subscript);
	const bool is_optional = use->member->rule == RULE_NO_LEGACY_OPTIONAL;
	bool has_none = is_optional;
	char *end = ret_union->text;
	size_t count = 0;

	if (!node_exists(subscript) || text.length > UNION_MAX_BYTES || has_any_of(text, "#") ||
	    may_stand_beside_string(use))
		return false;

	FOR_EACH_CHILD(child, node_is(subscript, "generic_type") ? ts_node_named_child(subscript, 1)
								 : subscript) {
		const TSNode operand = outline_unwrap(child);

		if (ts_node_start_byte(child) == use->span.start)
			continue;
		if (node_is(operand, "none"))
			has_none = true;
		else if (takes_bar(file, operand, hazards))
			end += sprintf(end, "%s%.*s", count++ > 0 ? " | " : "",
				       SLICE(node_text(file, operand)));
		else
			return false;
	}
	/* None goes last, since None | None is an error. */
	if (has_none && count > 0 && !text_ends_with(ret_union->text, OR_NONE))
		memcpy(end, OR_NONE, sizeof(OR_NONE));
	return is_optional ? count == 1 : count > 0;
}

/*
 * A name leaves its import only when nothing uses it, so the code works after every round of fixes.
 * Until then, the fix of an import whose uses can all be fixed changes nothing.
 */

#define BLANKS " \t"

/* The imports of one statement. */
struct import_statement {
	struct check *check;
	const struct typing_import *first;
	const struct typing_import *end;
	struct span span;
};

static const struct check_rule *rule_of(const struct typing_import *import)
{
	return &check_rules[import->member->rule];
}

/* A comment on the statement's first line silences all of its names. */
static bool is_wanted(const struct import_statement *statement, const struct typing_import *import)
{
	const struct span start = { statement->span.start, statement->span.start };

	return import->member->rule != RULE_NO_ANY_TYPE &&
	       check_wants(statement->check, rule_of(import), start) &&
	       check_wants(statement->check, rule_of(import), node_span(import->item));
}

/* Other modules may import a package's names from it. */
static bool is_fixable(const struct import_statement *statement, const struct typing_import *import)
{
	static const char package[] = "__init__.";

	return is_wanted(statement, import) && !import->is_exported && !import->binding->is_other &&
	       !import->binding->is_pinned &&
	       strncasecmp(path_name(statement->check->file->path), package, strlen(package)) != 0;
}

static bool is_removable(const struct import_statement *statement,
			 const struct typing_import *import)
{
	return import->binding->use_count == 0 && is_fixable(statement, import);
}

static uint32_t skip_forwards(const char *text, uint32_t at)
{
	return at + strspn(text + at, BLANKS);
}

static uint32_t skip_backwards(const char *text, uint32_t at)
{
	while (at > 0 && strchr(BLANKS, text[at - 1]))
		at--;
	return at;
}

/* SPAN, with its whole lines if nothing else is on them, or else with the blanks after it. */
static struct span with_its_space(const char *text, struct span span)
{
	const struct span wide = { skip_backwards(text, span.start),
				   skip_forwards(text, span.end) };

	if ((wide.start == 0 || text[wide.start - 1] == '\n') && text[wide.end] == '\n')
		return (struct span){ wide.start, wide.end + 1 };
	return (struct span){ text[wide.end] == '\n' ? wide.start : span.start, wide.end };
}

/* One of several names, with a comma. False if the comma is on another line. */
static bool find_item_span(const char *text, TSNode item, struct span *ret_span)
{
	const struct span span = node_span(item);
	const uint32_t after = skip_forwards(text, span.end);
	const uint32_t before = skip_backwards(text, span.start);

	if (text[after] == ',')
		*ret_span = with_its_space(text, (struct span){ span.start, after + 1 });
	else if (text[before - 1] == ',')
		*ret_span = (struct span){ before - 1, span.end };
	else if (node_is(ts_node_next_sibling(item), ")") ||
		 node_is(ts_node_next_sibling(item), "comment"))
		*ret_span = with_its_space(text, span);
	else
		return false;
	return true;
}

static TSNode neighbour(TSNode node, TSNode (*next)(TSNode))
{
	do
		node = next(node);
	while (node_is(node, "comment"));
	return node;
}

/* Without the statement, its block might be empty, or begin with what is then a docstring. */
static bool needs_pass(const struct import_statement *statement)
{
	const struct source_file *file = statement->check->file;
	const TSNode node = statement->first->statement;
	const TSNode next = neighbour(node, ts_node_next_named_sibling);
	const uint32_t before = skip_backwards(file->text, statement->span.start);

	if (file->text[skip_forwards(file->text, statement->span.end)] == ';' ||
	    (before > 0 && file->text[before - 1] != '\n'))
		return true;
	if (node_exists(neighbour(node, ts_node_prev_named_sibling)))
		return false;
	if (node_is(next, "expression_statement") && node_is(node_first(next), "string"))
		return true;
	/* The next import may go in the same round. */
	return statement->first->is_in_block &&
	       (!node_exists(next) ||
		strncmp(node_text(file, node_field(next, "module_name")).start, "typing",
			strlen("typing")) == 0);
}

static void plan_removal(const struct import_statement *statement,
			 const struct typing_import *import, bool removes_all,
			 struct violation *violation)
{
	const char *text = statement->check->file->text;

	violation->replacement = "";
	if (import->binding->use_count > 0)
		return;
	if (!removes_all) {
		if (!find_item_span(text, import->item, &violation->replaced))
			violation->replacement = NULL;
	} else if (needs_pass(statement)) {
		violation->replacement = "pass";
		violation->replaced = statement->span;
	} else {
		violation->replaced = with_its_space(text, statement->span);
	}
}

static void check_statement(const struct import_statement *statement)
{
	size_t staying = 0;

	FOR_EACH_CHILD(child, statement->first->statement)
		staying +=
			!ts_node_eq(child, node_field(statement->first->statement, "module_name"));
	for (const struct typing_import *import = statement->first; import < statement->end;
	     import++)
		staying -= is_removable(statement, import);

	for (const struct typing_import *import = statement->first; import < statement->end;
	     import++) {
		char suggestion[64];
		struct violation violation = { rule_of(import), node_span(import->item),
					       .suggestion = suggestion };

		if (!is_wanted(statement, import))
			continue;
		if (is_fixable(statement, import))
			plan_removal(statement, import, staying == 0, &violation);
		snprintf(suggestion, sizeof(suggestion), "Use `%s`", import->member->successor);
		check_report(statement->check, &violation, "Legacy import of `%s`",
			     import->member->name);
	}
}

/* Reports legacy names in `from typing import`. Call it once the bindings know their uses. */
static void imports_check(struct check *check, const struct typing_names *names)
{
	for (size_t first = 0, end = 0; first < names->import_count; first = end) {
		const TSNode node = names->imports[first].statement;

		while (end < names->import_count && ts_node_eq(names->imports[end].statement, node))
			end++;
		check_statement(&(struct import_statement){
			check, &names->imports[first], &names->imports[end], node_span(node) });
	}
}

/* The rules. */

#define MAX_QUOTED_BYTES 1000 /* of an annotation, before a bare Any */

struct type_enforcer {
	struct check *check;
	struct typing_names names;
	struct union_hazards hazards;
	TSNode decorated; /* the last node whose decorators were read */
	unsigned decorators;
};

static void check_annotations(const struct python_definition *function, void *context)
{
	struct check *check = context;
	struct violation violation = { .rule = &check_rules[RULE_REQUIRE_PARAM_TYPE] };
	struct python_parameter parameter;

	if (function->is_class || function->is_implementation ||
	    (function->decorators & DECORATOR_UNCHECKED))
		return;

	FOR_EACH_CHILD(child, node_field(function->node, "parameters")) {
		if (!outline_parameter(check->file, function, child, &parameter) ||
		    parameter.is_receiver || node_exists(parameter.annotation))
			continue;
		violation.span = node_span(parameter.node);
		check_report(check, &violation, "Parameter `%.*s` has no type",
			     SLICE(parameter.name));
	}

	violation = (struct violation){ &check_rules[RULE_REQUIRE_RETURN_TYPE],
					.span = node_span(function->name_node) };
	if (!node_exists(node_field(function->node, "return_type")))
		check_report(check, &violation, "`%.*s` has no return type", SLICE(function->name));
}

/* In a quoted annotation the tree cannot tell list[Any] from Any. */
static bool is_within_quoted_brackets(const struct typing_use *use)
{
	const char *text = node_text(use->mention->file, mention_node(use->mention, 0)).start;
	const size_t before = use->mention->word.start - text;

	return !use->is_code && (before > MAX_QUOTED_BYTES || memchr(text, '[', before));
}

/* An override must take the types that its base class chose. */
static bool is_override(struct type_enforcer *enforcer, TSNode parent)
{
	if (!ts_node_eq(parent, enforcer->decorated)) {
		enforcer->decorated = parent;
		enforcer->decorators = outline_decorators(enforcer->check->file, parent);
	}
	return enforcer->decorators & DECORATOR_OVERRIDE;
}

static void check_any(struct type_enforcer *enforcer, const struct typing_use *use,
		      struct type_place place)
{
	static const char *const parameters[] = { "typed_parameter", "typed_default_parameter",
						  NULL };
	const struct mention *mention = use->mention;
	const bool is_parameter = node_is_any(mention_node(mention, place.level + 1), parameters);
	const size_t function_level = place.level + (is_parameter ? 3 : 1);
	const struct violation violation = {
		&check_rules[RULE_NO_ANY_TYPE],
		use->span,
		.suggestion = "Use a precise type, a type variable or `object`",
	};

	if (place.kind != PLACE_ANNOTATION || !place.is_whole || is_within_quoted_brackets(use))
		return;
	if (node_is(mention_node(mention, function_level), "function_definition") &&
	    !is_override(enforcer, mention_node(mention, function_level + 1)))
		check_report(enforcer->check, &violation, "This %s is `Any`",
			     is_parameter ? "parameter" : "result");
}

static void plan_fix(const struct type_enforcer *enforcer, const struct typing_use *use,
		     struct type_place place, struct union_text *rewritten,
		     struct violation *violation)
{
	const struct typing_member *member = use->member;
	const TSNode subscript = place_subscript(use);

	if (member->successor_is_builtin) {
		if ((place.kind == PLACE_ANNOTATION ||
		     (place.kind == PLACE_ALIAS && node_exists(subscript))) &&
		    !typing_is_shadowed(&enforcer->names, use->mention, member->successor)) {
			violation->replacement = member->successor;
			violation->replaced = use->span;
		}
	} else if (place.kind == PLACE_ANNOTATION &&
		   union_rewrite(use, &enforcer->hazards, rewritten)) {
		violation->replacement = rewritten->text;
		violation->replaced = node_span(subscript);
	}
}

/* Returns whether a fix will remove the use. */
static bool check_legacy(const struct type_enforcer *enforcer, const struct typing_use *use,
			 struct type_place place)
{
	char suggestion[64];
	struct violation violation = { &check_rules[use->member->rule], use->span,
				       .suggestion = suggestion };
	struct union_text rewritten;

	/* Code that looks into types compares with the bare Union, which has no other spelling. */
	if (!use->member->successor_is_builtin && use->is_code &&
	    !node_exists(place_subscript(use)))
		return false;

	snprintf(suggestion, sizeof(suggestion), "Use `%s`", use->member->successor);
	plan_fix(enforcer, use, place, &rewritten, &violation);
	return check_report(enforcer->check, &violation, "Legacy type `%s`", use->member->name) &&
	       violation.replacement;
}

/* As in "Literal['List']". */
static bool is_quoted_twice(const struct typing_use *use)
{
	const uint32_t start = node_span(mention_node(use->mention, 0)).start;

	return use->span.start > start && strchr("\"'", use->mention->word.start[-1]);
}

static void check_use(const struct typing_use *use, void *context)
{
	struct type_enforcer *enforcer = context;
	const struct type_place place = place_of(use);
	const bool is_prose =
		node_is(mention_node(use->mention, 0), "comment") ||
		(!use->is_code && (place.kind != PLACE_ANNOTATION || is_quoted_twice(use)));

	if (is_prose) {
		use->binding->is_pinned |= place_may_be_evaluated(use);
	} else if (use->member->rule == RULE_NO_ANY_TYPE) {
		check_any(enforcer, use, place);
	} else {
		use->binding->use_count++;
		use->binding->is_pinned |= !check_legacy(enforcer, use, place);
	}
}

static int check_typing(struct type_enforcer *enforcer)
{
	const struct source_file *file = enforcer->check->file;

	int r = typing_read(file, &enforcer->names);
	if (r < 0 || enforcer->names.words.count == 0)
		return r;

	r = union_hazards_read(file, &enforcer->hazards);
	if (r == 0)
		r = typing_visit_uses(&enforcer->names, check_use, enforcer);
	if (r == 0)
		imports_check(enforcer->check, &enforcer->names);
	return r;
}

int python_check_types(struct check *check, struct error *error)
{
	struct type_enforcer enforcer = { .check = check };

	outline_visit(check->file, check_annotations, check);

	const int r = check_typing(&enforcer);

	typing_clear(&enforcer.names);
	path_map_clear(&enforcer.hazards.values);
	if (r == -ELOOP)
		return error_set(error, r, "its expressions nest too deeply");
	if (r == -E2BIG)
		return error_set(error, r, "it gives typing's members too many names");
	return r < 0 ? error_wrap(error, r, "cannot follow its imports") : 0;
}
