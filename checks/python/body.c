#include "checks/python/body.h"

#include "checks/python/outline.h"

#define MAX_BLOCKS 20  /* of try and except, within each other, as in Python */
#define MAX_CLAUSES 64 /* of one try; what only later ones catch counts as raised */

static const char *const catch_alls[] = { "Exception", "BaseException", NULL };

/* A try statement's body, or one of its handlers. */
struct guard {
	TSNode node; /* the statement, or the handler */
	uint32_t end;
};

struct reader {
	const struct source_file *file;
	void (*raises)(struct slice name, void *context);
	void *context;
	struct body body;
	bool may_yield;
	struct guard guards[2 * MAX_BLOCKS];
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
static void note_raise(const struct reader *reader, TSNode exception)
{
	const struct slice name = outline_last_name(reader->file, exception);
	const bool is_made =
		node_is(exception, "call") && slice_is(name, "error") &&
		!slice_is(node_text(reader->file, node_first(exception)), "self.error");

	if (!(slice_is_capitalised(name) || is_made) || slice_is(name, "NotImplementedError"))
		return;
	for (size_t i = 0; i < reader->depth; i++) {
		if (node_is(reader->guards[i].node, "try_statement") &&
		    statement_catches(reader->file, reader->guards[i].node, name))
			return;
	}
	reader->raises(name, reader->context);
}

static void note_reraise(const struct reader *reader)
{
	size_t depth = reader->depth;

	while (depth > 0 && !node_is(reader->guards[depth - 1].node, "except_clause"))
		depth--;
	if (depth == 0)
		return;

	const TSNode caught = caught_by(reader->guards[depth - 1].node);

	if (node_is(caught, "tuple")) {
		FOR_EACH_CHILD(item, caught)
			note_raise(reader, item);
	} else if (!slice_is_any(outline_last_name(reader->file, caught), catch_alls)) {
		note_raise(reader, caught);
	}
}

static void track_guards(struct reader *reader, TSNode node)
{
	while (reader->depth > 0 &&
	       reader->guards[reader->depth - 1].end <= ts_node_start_byte(node))
		reader->depth--;
	if (reader->depth == COUNT_OF(reader->guards))
		return;
	if (node_is(node, "try_statement"))
		reader->guards[reader->depth++] =
			(struct guard){ node, node_span(node_field(node, "body")).end };
	else if (node_is(node, "except_clause"))
		reader->guards[reader->depth++] = (struct guard){ node, ts_node_end_byte(node) };
}

static bool has_value(TSNode node)
{
	const TSNode value = node_first(node);

	return node_exists(value) && !node_is(value, "none");
}

static bool step(TSNode node, void *context)
{
	static const char *const scopes[] = { "function_definition", "class_definition", "lambda",
					      NULL };
	struct reader *reader = context;

	if (node_is_any(node, scopes))
		return false;

	track_guards(reader, node);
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

struct body body_read(const struct source_file *file, TSNode function,
		      void (*raises)(struct slice name, void *context), void *context)
{
	const TSNode block = node_field(function, "body");
	const struct slice text = node_text(file, block);
	struct reader reader = {
		.file = file,
		.raises = raises,
		.context = context,
		.body.is_stub = is_stub(block),
		.may_yield = memmem(text.start, text.length, "yield", strlen("yield")),
	};

	node_walk(block, step, &reader);
	return reader.body;
}
