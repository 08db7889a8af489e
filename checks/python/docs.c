/* The rules of doc-validator. */
#include "checks/python/body.h"
#include "checks/python/docstring.h"
#include "checks/python/exports.h"
#include "checks/python/outline.h"
#include "checks/python/python.h"

struct validator {
	struct check *check;
	struct exports exports;
	int outcome;
};

/* Names for a message: "`a`, `b`". Those that do not fit are left out. */
struct name_list {
	char text[256];
};

/* A function that has a docstring. */
struct subject {
	struct validator *validator;
	const struct definition *function;
	TSNode string;
	struct docstring docstring;
	struct name_list unnamed_exceptions;
};

static void list_add(struct name_list *list, struct slice name)
{
	const size_t used = strlen(list->text);

	if (used == 0 || used + name.length + sizeof(", ``") <= sizeof(list->text))
		snprintf(list->text + used, sizeof(list->text) - used, "%s`%.*s`",
			 used > 0 ? ", " : "", SLICE(name));
}

/* Ruff wants the noqa for these after the docstring, so one there counts too. */
static void report(const struct subject *subject, enum check_rule_id rule, const char *fault,
		   const char *names)
{
	struct check *check = subject->validator->check;
	const struct offence offence = { &check_rules[rule],
					 .span = node_span(subject->function->name_node) };

	if (check_wants(check, offence.rule, node_span(subject->string)))
		check_report(check, &offence, "%s%s", fault, names);
}

static void list_unmatched(void *record, void *list)
{
	const struct docstring_entry *entry = record;

	if (!entry->is_matched && !entry->may_be_prose)
		list_add(list, slice_of(entry->key.path));
}

static void check_arguments(const struct subject *subject)
{
	const struct definition *function = subject->function;
	const struct docstring *docstring = &subject->docstring;
	struct name_list missing = { "" };
	struct name_list stale = { "" };
	struct parameter parameter;
	bool takes_keywords = false;

	FOR_EACH_CHILD(child, node_field(function->node, "parameters")) {
		if (!outline_parameter(subject->validator->check->file, function, child,
				       &parameter))
			continue;

		struct docstring_entry *entry =
			docstring_entry(docstring, SECTION_ARGS, parameter.name);

		takes_keywords |= parameter.takes_keywords;
		if (entry)
			entry->is_matched = true;
		else if (!parameter.is_receiver && *parameter.name.start != '_')
			list_add(&missing, parameter.name);
	}
	path_map_each(&docstring->entries[SECTION_ARGS], list_unmatched, &stale);

	if (*missing.text && !(function->decorators & DECORATOR_ACCESSOR))
		report(subject, RULE_REQUIRE_ARGS_SECTION,
		       docstring->has[SECTION_ARGS] ? "Args lacks " : "No Args section for ",
		       missing.text);
	if (*stale.text && !takes_keywords)
		report(subject, RULE_NO_STALE_DOCSTRING, "Args has unknown ", stale.text);
}

static bool promises_value(const struct source_file *file, TSNode annotation)
{
	static const char *const valueless[] = { "NoReturn", "Never", NULL };
	static const char *const nones[] = { "None", "\"None\"", "'None'", NULL };

	return node_exists(annotation) && !slice_is_any(node_text(file, annotation), nones) &&
	       !slice_is_any(outline_last_name(file, annotation), valueless);
}

static void check_result(const struct subject *subject, struct body body)
{
	const struct docstring *docstring = &subject->docstring;
	const TSNode annotation = node_field(subject->function->node, "return_type");
	const bool is_promised = promises_value(subject->validator->check->file, annotation);
	const bool gives_value = node_exists(annotation) ? is_promised : body.returns_value;
	const bool tells_yield =
		docstring->has[SECTION_YIELDS] || docstring->summary_tells[SECTION_YIELDS];
	const bool tells_return = docstring->has[SECTION_RETURNS] ||
				  docstring->summary_tells[SECTION_RETURNS] ||
				  (subject->function->decorators & DECORATOR_PROPERTY) ||
				  slice_is(subject->function->name, "__new__");

	if (body.yields_value && !tells_yield)
		report(subject, RULE_REQUIRE_RETURNS_SECTION, "No Yields section", "");
	else if (!body.yields && gives_value && !tells_return && !docstring->has[SECTION_YIELDS])
		report(subject, RULE_REQUIRE_RETURNS_SECTION, "No Returns section", "");

	if (body.is_stub || body.yields || body.returns_value || is_promised ||
	    (subject->function->decorators & DECORATOR_ABSTRACT))
		return;
	if (docstring->has[SECTION_RETURNS] && !docstring->returns_none)
		report(subject, RULE_NO_STALE_DOCSTRING,
		       "A Returns section, but nothing is returned", "");
	if (docstring->has[SECTION_YIELDS])
		report(subject, RULE_NO_STALE_DOCSTRING, "A Yields section, but nothing is yielded",
		       "");
}

static void note_exception(struct slice name, void *context)
{
	struct subject *subject = context;

	if (docstring_entry(&subject->docstring, SECTION_RAISES, name))
		return;
	list_add(&subject->unnamed_exceptions, name);
	if (!docstring_add(&subject->docstring, SECTION_RAISES, name))
		subject->validator->outcome = -ENOMEM;
}

static void check_sections(struct validator *validator, const struct definition *function,
			   TSNode string)
{
	const struct source_file *file = validator->check->file;
	struct subject subject = { .validator = validator, .function = function, .string = string };

	if (docstring_read(file, string, &subject.docstring) < 0) {
		validator->outcome = -ENOMEM;
	} else {
		check_arguments(&subject);
		check_result(&subject, body_read(file, function->node, note_exception, &subject));
	}
	if (*subject.unnamed_exceptions.text)
		report(&subject, RULE_REQUIRE_RAISES_SECTION,
		       subject.docstring.has[SECTION_RAISES] ? "Raises lacks "
							     : "No Raises section for ",
		       subject.unnamed_exceptions.text);
	docstring_clear(&subject.docstring);
}

static bool is_public(const struct validator *validator, const struct definition *definition)
{
	static const char *const constructors[] = { "__init__", "__new__", "__call__", NULL };

	for (;; definition = definition->parent) {
		if (*definition->name.start == '_' &&
		    !(definition->parent && slice_is_any(definition->name, constructors)))
			return false;
		if (!definition->parent)
			return exports_have(&validator->exports, definition->name);
		if (!definition->parent->is_class)
			return false;
	}
}

static void check_definition(const struct definition *definition, void *context)
{
	const unsigned documented_elsewhere =
		DECORATOR_OVERLOAD | DECORATOR_OVERRIDE | DECORATOR_ACCESSOR;
	struct validator *validator = context;
	const TSNode string = docstring_find(validator->check->file, definition->node);
	const struct offence offence = { &check_rules[RULE_REQUIRE_DOCSTRING],
					 .span = node_span(definition->name_node) };

	if (node_exists(string) && !definition->is_class &&
	    !(definition->decorators & DECORATOR_OVERRIDE))
		check_sections(validator, definition, string);
	if (!node_exists(string) && !(definition->decorators & documented_elsewhere) &&
	    is_public(validator, definition))
		check_report(validator->check, &offence, "`%.*s` has no docstring",
			     SLICE(definition->name));
}

int python_check_docs(struct check *check, struct error *error)
{
	struct validator validator = { .check = check };

	/* A stub's documentation is in the module that it describes. */
	if (language_is_stub(check->file->path))
		return 0;

	validator.outcome = exports_read(check->file, &validator.exports);
	if (validator.outcome == 0)
		outline_visit(check->file, check_definition, &validator);
	path_map_clear(&validator.exports.names);

	if (validator.outcome == -ELOOP)
		return error_set(error, -ELOOP, "its expressions nest too deeply");
	return validator.outcome < 0
		       ? error_wrap(error, validator.outcome, "cannot read its docstrings")
		       : 0;
}
