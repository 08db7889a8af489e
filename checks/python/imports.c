/*
 * A name leaves its import only when nothing uses it, so the code works after every round of fixes.
 * Until then, the fix of an import whose uses can all be fixed changes nothing.
 */
#include "checks/python/imports.h"

#include <strings.h>

#include "shared/fs/path.h"

#define BLANKS " \t"

/* The imports of one statement. */
struct statement {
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
static bool is_wanted(const struct statement *statement, const struct typing_import *import)
{
	const struct span start = { statement->span.start, statement->span.start };

	return import->member->rule != RULE_NO_ANY_TYPE &&
	       check_wants(statement->check, rule_of(import), start) &&
	       check_wants(statement->check, rule_of(import), node_span(import->item));
}

/* Other modules may import a package's names from it. */
static bool is_fixable(const struct statement *statement, const struct typing_import *import)
{
	static const char package[] = "__init__.";

	return is_wanted(statement, import) && !import->is_exported && !import->binding->is_other &&
	       !import->binding->is_pinned &&
	       strncasecmp(path_name(statement->check->file->path), package, strlen(package)) != 0;
}

static bool is_removable(const struct statement *statement, const struct typing_import *import)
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
static bool needs_stand_in(const struct statement *statement)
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

static void plan_removal(const struct statement *statement, const struct typing_import *import,
			 bool removes_all, struct offence *offence)
{
	const char *text = statement->check->file->text;

	offence->replacement = "";
	if (import->binding->use_count > 0)
		return;
	if (!removes_all) {
		if (!find_item_span(text, import->item, &offence->replaced))
			offence->replacement = NULL;
	} else if (needs_stand_in(statement)) {
		offence->replacement = "pass";
		offence->replaced = statement->span;
	} else {
		offence->replaced = with_its_space(text, statement->span);
	}
}

static void check_statement(const struct statement *statement)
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
		struct offence offence = { rule_of(import), node_span(import->item),
					   .suggestion = suggestion };

		if (!is_wanted(statement, import))
			continue;
		if (is_fixable(statement, import))
			plan_removal(statement, import, staying == 0, &offence);
		snprintf(suggestion, sizeof(suggestion), "Use `%s`", import->member->successor);
		check_report(statement->check, &offence, "Legacy import of `%s`",
			     import->member->name);
	}
}

void imports_check(struct check *check, const struct typing_names *names)
{
	for (size_t first = 0, end = 0; first < names->import_count; first = end) {
		const TSNode node = names->imports[first].statement;

		while (end < names->import_count && ts_node_eq(names->imports[end].statement, node))
			end++;
		check_statement(&(struct statement){ check, &names->imports[first],
						     &names->imports[end], node_span(node) });
	}
}
