/* The in-process rules of type-enforcer. */
#include "checks/python/imports.h"
#include "checks/python/outline.h"
#include "checks/python/place.h"
#include "checks/python/python.h"
#include "checks/python/unions.h"

#define MAX_QUOTED_BYTES 1000 /* of an annotation, before a bare Any */

struct enforcer {
	struct check *check;
	struct typing_names names;
	struct union_hazards hazards;
	TSNode decorated; /* the last node whose decorators were read */
	unsigned decorators;
};

static void check_annotations(const struct definition *function, void *context)
{
	struct check *check = context;
	struct offence offence = { .rule = &check_rules[RULE_REQUIRE_PARAM_TYPE] };
	struct parameter parameter;

	if (function->is_class || function->is_implementation ||
	    (function->decorators & DECORATOR_UNCHECKED))
		return;

	FOR_EACH_CHILD(child, node_field(function->node, "parameters")) {
		if (!outline_parameter(check->file, function, child, &parameter) ||
		    parameter.is_receiver || node_exists(parameter.annotation))
			continue;
		offence.span = node_span(parameter.node);
		check_report(check, &offence, "Parameter `%.*s` has no type",
			     SLICE(parameter.name));
	}

	offence = (struct offence){ &check_rules[RULE_REQUIRE_RETURN_TYPE],
				    .span = node_span(function->name_node) };
	if (!node_exists(node_field(function->node, "return_type")))
		check_report(check, &offence, "`%.*s` has no return type", SLICE(function->name));
}

/* In a quoted annotation the tree cannot tell list[Any] from Any. */
static bool is_within_quoted_brackets(const struct typing_use *use)
{
	const char *text = node_text(use->mention->file, mention_node(use->mention, 0)).start;
	const size_t before = use->mention->word.start - text;

	return !use->is_code && (before > MAX_QUOTED_BYTES || memchr(text, '[', before));
}

/* An override must take the types that its base class chose. */
static bool is_override(struct enforcer *enforcer, TSNode parent)
{
	if (!ts_node_eq(parent, enforcer->decorated)) {
		enforcer->decorated = parent;
		enforcer->decorators = outline_decorators(enforcer->check->file, parent);
	}
	return enforcer->decorators & DECORATOR_OVERRIDE;
}

static void check_any(struct enforcer *enforcer, const struct typing_use *use, struct place place)
{
	static const char *const parameters[] = { "typed_parameter", "typed_default_parameter",
						  NULL };
	const struct mention *mention = use->mention;
	const bool is_parameter = node_is_any(mention_node(mention, place.level + 1), parameters);
	const size_t function_level = place.level + (is_parameter ? 3 : 1);
	const struct offence offence = {
		&check_rules[RULE_NO_ANY_TYPE],
		use->span,
		.suggestion = "Use a precise type, a type variable or `object`",
	};

	if (place.kind != PLACE_ANNOTATION || !place.is_whole || is_within_quoted_brackets(use))
		return;
	if (node_is(mention_node(mention, function_level), "function_definition") &&
	    !is_override(enforcer, mention_node(mention, function_level + 1)))
		check_report(enforcer->check, &offence, "This %s is `Any`",
			     is_parameter ? "parameter" : "result");
}

static void plan_fix(const struct enforcer *enforcer, const struct typing_use *use,
		     struct place place, struct union_text *rewritten, struct offence *offence)
{
	const struct typing_member *member = use->member;
	const TSNode subscript = place_subscript(use);

	if (member->successor_is_builtin) {
		if ((place.kind == PLACE_ANNOTATION ||
		     (place.kind == PLACE_ALIAS && node_exists(subscript))) &&
		    !typing_is_shadowed(&enforcer->names, use->mention, member->successor)) {
			offence->replacement = member->successor;
			offence->replaced = use->span;
		}
	} else if (place.kind == PLACE_ANNOTATION &&
		   union_rewrite(use, &enforcer->hazards, rewritten)) {
		offence->replacement = rewritten->text;
		offence->replaced = node_span(subscript);
	}
}

/* Returns whether a fix will remove the use. */
static bool check_legacy(const struct enforcer *enforcer, const struct typing_use *use,
			 struct place place)
{
	char suggestion[64];
	struct offence offence = { &check_rules[use->member->rule], use->span,
				   .suggestion = suggestion };
	struct union_text rewritten;

	/* Code that looks into types compares with the bare Union, which has no other spelling. */
	if (!use->member->successor_is_builtin && use->is_code &&
	    !node_exists(place_subscript(use)))
		return false;

	snprintf(suggestion, sizeof(suggestion), "Use `%s`", use->member->successor);
	plan_fix(enforcer, use, place, &rewritten, &offence);
	return check_report(enforcer->check, &offence, "Legacy type `%s`", use->member->name) &&
	       offence.replacement;
}

/* As in "Literal['List']". */
static bool is_quoted_twice(const struct typing_use *use)
{
	const uint32_t start = node_span(mention_node(use->mention, 0)).start;

	return use->span.start > start && strchr("\"'", use->mention->word.start[-1]);
}

static void check_use(const struct typing_use *use, void *context)
{
	struct enforcer *enforcer = context;
	const struct place place = place_of(use);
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

static int check_typing(struct enforcer *enforcer)
{
	const struct source_file *file = enforcer->check->file;

	int r = typing_read(file, &enforcer->names);
	if (r < 0 || enforcer->names.words.count == 0)
		return r;

	r = union_hazards_read(file, &enforcer->hazards)
		    ?: typing_visit_uses(&enforcer->names, check_use, enforcer);
	if (r == 0)
		imports_check(enforcer->check, &enforcer->names);
	return r;
}

int python_check_types(struct check *check, struct error *error)
{
	struct enforcer enforcer = { .check = check };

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
