/*
 * The checker doc-validator: reads a docstring, reads what the function does, and compares the two.
 */
#include <ctype.h>
#include <strings.h>

#include "checks/core/node.h"
#include "checks/python/mentions.h"
#include "checks/python/outline.h"
#include "checks/python/python.h"
#include "shared/fs/path_map.h"

/* A docstring in Google's style: sections under headings such as "Args:", with indented entries. */

enum section {
	SECTION_ARGS,
	SECTION_RETURNS,
	SECTION_YIELDS,
	SECTION_RAISES,
	SECTION_COUNT,
};

/* A parameter without its stars, or an exception without its module. */
struct docstring_entry {
	struct path_key key;
	bool may_be_prose; /* it is not indented under its heading */
	bool is_matched;   /* for the caller's use */
};

struct docstring {
	bool has[SECTION_COUNT];
	bool summary_tells[SECTION_COUNT]; /* it begins with "Return" or "Yield" */
	bool returns_none;		   /* is what its Returns section says */
	struct path_map entries[SECTION_COUNT];
};

#define TAB_COLUMNS 8
#define NO_SECTION SECTION_COUNT

static const struct {
	const char *text;
	enum section section;
} headings[] = {
	{ "Args", SECTION_ARGS },
	{ "Arguments", SECTION_ARGS },
	{ "Parameters", SECTION_ARGS },
	{ "Keyword Args", SECTION_ARGS },
	{ "Keyword Arguments", SECTION_ARGS },
	{ "Other Args", SECTION_ARGS },
	{ "Other Arguments", SECTION_ARGS },
	{ "Other Parameters", SECTION_ARGS },
	{ "Returns", SECTION_RETURNS },
	{ "Return", SECTION_RETURNS },
	{ "Yields", SECTION_YIELDS },
	{ "Yield", SECTION_YIELDS },
	{ "Raises", SECTION_RAISES },
	{ "Example", NO_SECTION },
	{ "Examples", NO_SECTION },
	{ "Note", NO_SECTION },
	{ "Notes", NO_SECTION },
};

struct docstring_line {
	struct slice text; /* trimmed */
	size_t indent;
};

struct docstring_reader {
	struct docstring *docstring;
	enum section section;
	size_t heading_indent;
	size_t entry_indent; /* SIZE_MAX before the section's first line */
};

static struct docstring_entry *docstring_entry(const struct docstring *docstring,
					       enum section section, struct slice name)
{
	return path_map_get(&docstring->entries[section], slice_key(name).text);
}

/* Adds an entry, or returns NULL for want of memory. */
static struct docstring_entry *docstring_add(struct docstring *docstring, enum section section,
					     struct slice name)
{
	return path_map_put(&docstring->entries[section], slice_key(name).text,
			    sizeof(struct docstring_entry));
}

static struct slice trim(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return (struct slice){ start, end - start };
}

/* What lies between the first quotes and the last. */
static struct slice content_of(const struct source_file *file, TSNode string)
{
	const struct slice text = node_text(file, string);
	const char *quote = text.start + strspn(text.start, "rRuU");
	const size_t quotes = quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;

	return trim(quote + quotes, MAX(quote + quotes, text.start + text.length - quotes));
}

/* The string that opens a class or function; a null node if there is none, or it is blank. */
static TSNode docstring_find(const struct source_file *file, TSNode definition)
{
	const TSNode statement = node_first(node_field(definition, "body"));
	const TSNode string = outline_unwrap(node_first(statement));
	const char *text = node_text(file, string).start;

	if (!node_is(statement, "expression_statement") ||
	    !(node_is(string, "string") || node_is(string, "concatenated_string")))
		return (TSNode){ 0 };
	/* Neither bytes nor an f-string is a docstring. */
	if (!strchr("\"'", text[strspn(text, "rRuU")]) || content_of(file, string).length == 0)
		return (TSNode){ 0 };
	return string;
}

static bool begins_with_word(struct slice text, const char *word)
{
	const size_t length = strlen(word);

	return text.length >= length && strncasecmp(text.start, word, length) == 0 &&
	       !isalpha((unsigned char)text.start[length]);
}

/* Where the names of an entry end: `a, b (int): text`. NULL if LINE is no entry. */
static const char *end_of_names(struct slice line, enum section section)
{
	const char *end = line.start + line.length;
	const char *at = line.start;

	for (;;) {
		while (at < end && strchr("*\\`.~", *at))
			at++;
		at = MIN(word_end(at), end);
		if (at < end && *at == '.' && section == SECTION_RAISES)
			continue;
		while (at < end && strchr("` \t", *at))
			at++;
		if (at == end || *at == ':' || *at == '(')
			return at < end || section == SECTION_RAISES ? at : NULL;
		if (*at != ',' && *at != '|')
			return NULL;
		at++;
		at += strspn(at, " ");
	}
}

static int read_entry(struct docstring_reader *reader, struct docstring_line line)
{
	const char *end = end_of_names(line.text, reader->section);

	if (reader->section == SECTION_RETURNS || reader->section == SECTION_YIELDS)
		return 0;
	for (const char *at = line.text.start; end && at < end; at++) {
		const struct slice name = { at, word_end(at) - at };

		at += name.length;
		if (name.length == 0 || *at == '.')
			continue;

		struct docstring_entry *entry =
			docstring_add(reader->docstring, reader->section, name);
		if (!entry)
			return -ENOMEM;
		entry->may_be_prose = line.indent <= reader->heading_indent;
	}
	return 0;
}

static int read_section_line(struct docstring_reader *reader, struct docstring_line line)
{
	if (reader->entry_indent == SIZE_MAX) {
		reader->entry_indent = line.indent;
		if (reader->section == SECTION_RETURNS)
			reader->docstring->returns_none = begins_with_word(line.text, "None") ||
							  begins_with_word(line.text, "Nothing");
	}
	if (line.indent <= reader->heading_indent && line.indent < reader->entry_indent)
		reader->section = NO_SECTION;
	return reader->section != NO_SECTION && line.indent <= reader->entry_indent
		       ? read_entry(reader, line)
		       : 0;
}

/* Takes the heading off LINE, if it begins with one. */
static void read_heading(struct docstring_reader *reader, struct docstring_line *line)
{
	/* An entry may be called args. */
	if (reader->section != NO_SECTION && line->indent > reader->heading_indent &&
	    (reader->entry_indent == SIZE_MAX || line->indent >= reader->entry_indent))
		return;

	for (size_t i = 0; i < COUNT_OF(headings); i++) {
		const size_t length = strlen(headings[i].text);

		if (line->text.length <= length || line->text.start[length] != ':' ||
		    !begins_with_word(line->text, headings[i].text))
			continue;

		const struct slice rest =
			trim(line->text.start + length + 1, line->text.start + line->text.length);

		if (rest.length > 0 && islower((unsigned char)*line->text.start))
			return;
		*reader = (struct docstring_reader){ reader->docstring, headings[i].section,
						     line->indent, SIZE_MAX };
		if (reader->section != NO_SECTION)
			reader->docstring->has[reader->section] = true;
		line->indent += rest.start - line->text.start;
		line->text = rest;
		return;
	}
}

static size_t indent_at(const char *at)
{
	size_t indent = 0;

	for (; *at == ' ' || *at == '\t'; at++)
		indent += *at == '\t' ? TAB_COLUMNS - indent % TAB_COLUMNS : 1;
	return indent;
}

static int docstring_read(const struct source_file *file, TSNode string,
			  struct docstring *ret_docstring)
{
	const struct slice content = content_of(file, string);
	const char *end = content.start + content.length;
	struct docstring_reader reader = { .docstring = ret_docstring, .section = NO_SECTION };
	const char *at = content.start;
	int r = 0;

	*ret_docstring = (struct docstring){ 0 };
	ret_docstring->summary_tells[SECTION_RETURNS] =
		begins_with_word(content, "Return") || begins_with_word(content, "Returns");
	ret_docstring->summary_tells[SECTION_YIELDS] =
		begins_with_word(content, "Yield") || begins_with_word(content, "Yields");

	const char *line_start =
		file->text + source_line(file, source_line_number(file, at - file->text)).start;

	for (; r == 0 && at < end; line_start = ++at) {
		const char *line_end = memchr(at, '\n', end - at) ?: end;
		struct docstring_line line = { trim(at, line_end), indent_at(line_start) };

		read_heading(&reader, &line);
		if (line.text.length > 0 && reader.section != NO_SECTION)
			r = read_section_line(&reader, line);
		at = line_end;
	}
	return r;
}

static void docstring_clear(struct docstring *docstring)
{
	for (enum section section = 0; section < SECTION_COUNT; section++)
		path_map_clear(&docstring->entries[section]);
}

/* What a function's own statements do, leaving out those of the functions and classes in it. */

struct function_body {
	bool is_stub; /* only pass, ... or raise follows its docstring */
	bool returns_value;
	bool yields;
	bool yields_value;
};

#define MAX_BLOCKS 20  /* of try and except, within each other, as in Python */
#define MAX_CLAUSES 64 /* of one try; what only later ones catch counts as raised */

static const char *const catch_alls[] = { "Exception", "BaseException", NULL };

/* A try statement's body, or one of its handlers. */
struct try_block {
	TSNode node; /* the statement, or the handler */
	uint32_t end;
};

struct body_reader {
	const struct source_file *file;
	void (*raises)(struct slice name, void *context);
	void *context;
	struct function_body body;
	bool may_yield;
	struct try_block try_blocks[2 * MAX_BLOCKS];
	size_t depth;
};

/* What follows `except`, less any `as NAME`. */
static TSNode caught_by(TSNode handler)
{
	const TSNode value = node_field(handler, "value");

	return outline_unwrap(node_is(value, "as_pattern") ? node_first(value) : value);
}

static bool covers(const struct source_file *file, TSNode caught, struct slice name)
{
	const struct slice caught_name = outline_last_name(file, caught);

	return slice_equal(caught_name, name) || slice_is_any(caught_name, catch_alls);
}

static bool handler_catches(const struct source_file *file, TSNode handler, struct slice name)
{
	const TSNode caught = caught_by(handler);

	if (!node_is(caught, "tuple"))
		return !node_exists(caught) || covers(file, caught, name);
	FOR_EACH_CHILD(item, caught) {
		if (covers(file, item, name))
			return true;
	}
	return false;
}

static bool is_bare_raise(TSNode statement)
{
	return node_is(statement, "raise_statement") && !node_exists(node_first(statement));
}

static TSNode last_child(TSNode node)
{
	return node_exists(node) ? ts_node_named_child(node, ts_node_named_child_count(node) - 1)
				 : node;
}

static bool passes_it_on(TSNode handler)
{
	return is_bare_raise(last_child(last_child(handler)));
}

static bool statement_catches(const struct source_file *file, TSNode statement, struct slice name)
{
	size_t count = 0;

	FOR_EACH_CHILD(clause, statement) {
		if (++count > MAX_CLAUSES)
			break;
		if (node_is(clause, "except_clause") && handler_catches(file, clause, name))
			return !passes_it_on(clause);
	}
	return false;
}

/* Classes are known by their capital, or as a module's `error`; anything else is a value. */
static void note_raise(const struct body_reader *reader, TSNode exception)
{
	const struct slice name = outline_last_name(reader->file, exception);
	const bool is_made =
		node_is(exception, "call") && slice_is(name, "error") &&
		!slice_is(node_text(reader->file, node_first(exception)), "self.error");

	if (!(slice_is_capitalised(name) || is_made) || slice_is(name, "NotImplementedError"))
		return;
	for (size_t i = 0; i < reader->depth; i++) {
		if (node_is(reader->try_blocks[i].node, "try_statement") &&
		    statement_catches(reader->file, reader->try_blocks[i].node, name))
			return;
	}
	reader->raises(name, reader->context);
}

static void note_reraise(const struct body_reader *reader)
{
	size_t depth = reader->depth;

	while (depth > 0 && !node_is(reader->try_blocks[depth - 1].node, "except_clause"))
		depth--;
	if (depth == 0)
		return;

	const TSNode caught = caught_by(reader->try_blocks[depth - 1].node);

	if (node_is(caught, "tuple")) {
		FOR_EACH_CHILD(item, caught)
			note_raise(reader, item);
	} else if (!slice_is_any(outline_last_name(reader->file, caught), catch_alls)) {
		note_raise(reader, caught);
	}
}

static void track_try_blocks(struct body_reader *reader, TSNode node)
{
	while (reader->depth > 0 &&
	       reader->try_blocks[reader->depth - 1].end <= ts_node_start_byte(node))
		reader->depth--;
	if (reader->depth == COUNT_OF(reader->try_blocks))
		return;
	if (node_is(node, "try_statement"))
		reader->try_blocks[reader->depth++] =
			(struct try_block){ node, node_span(node_field(node, "body")).end };
	else if (node_is(node, "except_clause"))
		reader->try_blocks[reader->depth++] =
			(struct try_block){ node, ts_node_end_byte(node) };
}

static bool has_value(TSNode node)
{
	const TSNode value = node_first(node);

	return node_exists(value) && !node_is(value, "none");
}

static bool read_body_node(TSNode node, void *context)
{
	static const char *const scopes[] = { "function_definition", "class_definition", "lambda",
					      NULL };
	struct body_reader *reader = context;

	if (node_is_any(node, scopes))
		return false;

	track_try_blocks(reader, node);
	if (is_bare_raise(node)) {
		note_reraise(reader);
	} else if (node_is(node, "raise_statement")) {
		note_raise(reader, outline_unwrap(node_first(node)));
	} else if (node_is(node, "return_statement")) {
		reader->body.returns_value |= has_value(node);
	} else if (node_is(node, "yield")) {
		reader->body.yields = true;
		reader->body.yields_value |= has_value(node);
	}
	return reader->may_yield || outline_holds_statements(node);
}

static bool is_stub(TSNode block)
{
	static const char *const statements[] = { "pass_statement", "raise_statement", NULL };
	static const char *const expressions[] = { "string", "concatenated_string", "ellipsis",
						   NULL };

	FOR_EACH_CHILD(statement, block) {
		if (!node_is_any(statement, statements) &&
		    !(node_is(statement, "expression_statement") &&
		      node_is_any(node_first(statement), expressions)))
			return false;
	}
	return true;
}

/* RAISES is called for each exception that it raises by name, and does not catch itself. */
static struct function_body body_read(const struct source_file *file, TSNode function,
				      void (*raises)(struct slice name, void *context),
				      void *context)
{
	const TSNode block = node_field(function, "body");
	const struct slice text = node_text(file, block);
	struct body_reader reader = {
		.file = file,
		.raises = raises,
		.context = context,
		.body.is_stub = is_stub(block),
		.may_yield = memmem(text.start, text.length, "yield", strlen("yield")),
	};

	node_walk(block, read_body_node, &reader);
	return reader.body;
}

/* The names in a module's __all__. */

struct exports {
	bool are_listed; /* __all__ is set, and only from literal strings */
	struct path_map names;
};

struct exports_reader {
	const struct source_file *file;
	struct exports *exports;
	bool is_computed;
	int outcome;
};

static bool read_names(TSNode node, void *context)
{
	static const char *const literals[] = { "list",
						"tuple",
						"expression_list",
						"parenthesized_expression",
						"argument_list",
						"binary_operator",
						NULL };
	struct exports_reader *reader = context;

	if (node_is_any(node, literals) || ts_node_is_extra(node))
		return true;
	if (!node_is(node, "string")) {
		reader->is_computed |= !slice_is(node_text(reader->file, node), "__all__");
		return false;
	}

	const struct slice name = node_text(reader->file, ts_node_named_child(node, 1));

	if (!path_map_put(&reader->exports->names, slice_key(name).text, sizeof(struct path_key)))
		reader->outcome = -ENOMEM;
	return false;
}

/* __all__ = ..., __all__ += ..., or __all__.extend(...) and the like. */
static int read_change(const struct mention *mention, void *context)
{
	static const char *const assignments[] = { "assignment", "augmented_assignment", NULL };
	struct exports_reader *reader = context;
	const TSNode parent = mention_node(mention, 1);

	if (node_is_any(parent, assignments) && mention_is_field(mention, 0, "left")) {
		reader->exports->are_listed = true;
		node_walk(node_field(parent, "right"), read_names, reader);
	} else if (node_is(parent, "attribute") && mention_is_field(mention, 0, "object")) {
		node_walk(node_field(mention_node(mention, 2), "arguments"), read_names, reader);
	}
	return reader->outcome;
}

static int exports_read(const struct source_file *file, struct exports *ret_exports)
{
	const struct word_set words = { { slice_of("__all__") }, 1 };
	struct exports_reader reader = { .file = file, .exports = ret_exports };

	*ret_exports = (struct exports){ 0 };
	if (!strstr(file->text, "__all__"))
		return 0;

	const int r = mentions_visit(file, &words, read_change, &reader);

	ret_exports->are_listed &= !reader.is_computed;
	return r;
}

/* True for every name, unless they are listed. */
static bool exports_have(const struct exports *exports, struct slice name)
{
	return !exports->are_listed || path_map_get(&exports->names, slice_key(name).text);
}

/* The rules. */

struct doc_validator {
	struct check *check;
	struct exports exports;
	int outcome;
};

/* Names for a message: "`a`, `b`". Those that do not fit are left out. */
struct name_list {
	char text[256];
};

/* A function that has a docstring. */
struct documented_function {
	struct doc_validator *validator;
	const struct python_definition *function;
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
static void report_section(const struct documented_function *documented, enum check_rule_id rule,
			   const char *fault, const char *names)
{
	struct check *check = documented->validator->check;
	const struct violation violation = { &check_rules[rule],
					     .span = node_span(documented->function->name_node) };

	if (check_wants(check, violation.rule, node_span(documented->string)))
		check_report(check, &violation, "%s%s", fault, names);
}

static void list_unmatched(void *record, void *list)
{
	const struct docstring_entry *entry = record;

	if (!entry->is_matched && !entry->may_be_prose)
		list_add(list, slice_of(entry->key.path));
}

static void check_arguments(const struct documented_function *documented)
{
	const struct python_definition *function = documented->function;
	const struct docstring *docstring = &documented->docstring;
	struct name_list missing = { "" };
	struct name_list stale = { "" };
	struct python_parameter parameter;
	bool takes_keywords = false;

	FOR_EACH_CHILD(child, node_field(function->node, "parameters")) {
		if (!outline_parameter(documented->validator->check->file, function, child,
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
		report_section(documented, RULE_REQUIRE_ARGS_SECTION,
			       docstring->has[SECTION_ARGS] ? "Args lacks "
							    : "No Args section for ",
			       missing.text);
	if (*stale.text && !takes_keywords)
		report_section(documented, RULE_NO_STALE_DOCSTRING, "Args has unknown ",
			       stale.text);
}

static bool promises_value(const struct source_file *file, TSNode annotation)
{
	static const char *const valueless[] = { "NoReturn", "Never", NULL };
	static const char *const nones[] = { "None", "\"None\"", "'None'", NULL };

	return node_exists(annotation) && !slice_is_any(node_text(file, annotation), nones) &&
	       !slice_is_any(outline_last_name(file, annotation), valueless);
}

static void check_result(const struct documented_function *documented, struct function_body body)
{
	const struct docstring *docstring = &documented->docstring;
	const TSNode annotation = node_field(documented->function->node, "return_type");
	const bool is_promised = promises_value(documented->validator->check->file, annotation);
	const bool gives_value = node_exists(annotation) ? is_promised : body.returns_value;
	const bool tells_yield =
		docstring->has[SECTION_YIELDS] || docstring->summary_tells[SECTION_YIELDS];
	const bool tells_return = docstring->has[SECTION_RETURNS] ||
				  docstring->summary_tells[SECTION_RETURNS] ||
				  (documented->function->decorators & DECORATOR_PROPERTY) ||
				  slice_is(documented->function->name, "__new__");

	if (body.yields_value && !tells_yield)
		report_section(documented, RULE_REQUIRE_RETURNS_SECTION, "No Yields section", "");
	else if (!body.yields && gives_value && !tells_return && !docstring->has[SECTION_YIELDS])
		report_section(documented, RULE_REQUIRE_RETURNS_SECTION, "No Returns section", "");

	if (body.is_stub || body.yields || body.returns_value || is_promised ||
	    (documented->function->decorators & DECORATOR_ABSTRACT))
		return;
	if (docstring->has[SECTION_RETURNS] && !docstring->returns_none)
		report_section(documented, RULE_NO_STALE_DOCSTRING,
			       "A Returns section, but nothing is returned", "");
	if (docstring->has[SECTION_YIELDS])
		report_section(documented, RULE_NO_STALE_DOCSTRING,
			       "A Yields section, but nothing is yielded", "");
}

static void note_exception(struct slice name, void *context)
{
	struct documented_function *documented = context;

	if (docstring_entry(&documented->docstring, SECTION_RAISES, name))
		return;
	list_add(&documented->unnamed_exceptions, name);
	if (!docstring_add(&documented->docstring, SECTION_RAISES, name))
		documented->validator->outcome = -ENOMEM;
}

static void check_sections(struct doc_validator *validator,
			   const struct python_definition *function, TSNode string)
{
	const struct source_file *file = validator->check->file;
	struct documented_function documented = { .validator = validator,
						  .function = function,
						  .string = string };

	if (docstring_read(file, string, &documented.docstring) < 0) {
		validator->outcome = -ENOMEM;
	} else {
		check_arguments(&documented);
		check_result(&documented,
			     body_read(file, function->node, note_exception, &documented));
	}
	if (*documented.unnamed_exceptions.text)
		report_section(&documented, RULE_REQUIRE_RAISES_SECTION,
			       documented.docstring.has[SECTION_RAISES] ? "Raises lacks "
									: "No Raises section for ",
			       documented.unnamed_exceptions.text);
	docstring_clear(&documented.docstring);
}

static bool is_public(const struct doc_validator *validator,
		      const struct python_definition *definition)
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

static void check_definition(const struct python_definition *definition, void *context)
{
	const unsigned documented_elsewhere =
		DECORATOR_OVERLOAD | DECORATOR_OVERRIDE | DECORATOR_ACCESSOR;
	struct doc_validator *validator = context;
	const TSNode string = docstring_find(validator->check->file, definition->node);
	const struct violation violation = { &check_rules[RULE_REQUIRE_DOCSTRING],
					     .span = node_span(definition->name_node) };

	if (node_exists(string) && !definition->is_class &&
	    !(definition->decorators & DECORATOR_OVERRIDE))
		check_sections(validator, definition, string);
	if (!node_exists(string) && !(definition->decorators & documented_elsewhere) &&
	    is_public(validator, definition))
		check_report(validator->check, &violation, "`%.*s` has no docstring",
			     SLICE(definition->name));
}

int python_check_docs(struct check *check, struct error *error)
{
	struct doc_validator validator = { .check = check };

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
