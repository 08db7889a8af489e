/* Compiling and running tree-sitter queries, and the predicates that its runtime leaves to us. */
#include "checks/core/query.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "checks/core/node.h"
#include "checks/core/parse.h"
#include "shared/text/text.h"

struct predicates;

/* PCRE2's own limit is for each place at which a match may start, so it bounds no long text. */
#define MAX_REGEX_STEPS 100000
#define MAX_REGEX_STEPS_PER_BYTE 64

enum operation {
	OPERATION_EQUAL,
	OPERATION_ANY_OF,
	OPERATION_MATCH,
};

static const struct predicate_type {
	const char *name;
	enum operation operation;
	bool is_negated;
	const char *usage;
} predicate_types[] = {
	{ "eq?", OPERATION_EQUAL, false, "a capture, then a string or a capture" },
	{ "not-eq?", OPERATION_EQUAL, true, "a capture, then a string or a capture" },
	{ "any-of?", OPERATION_ANY_OF, false, "a capture, then strings" },
	{ "not-any-of?", OPERATION_ANY_OF, true, "a capture, then strings" },
	{ "match?", OPERATION_MATCH, false, "a capture and a string" },
	{ "not-match?", OPERATION_MATCH, true, "a capture and a string" },
};

struct predicate {
	const struct predicate_type *type;
	const TSQueryPredicateStep *operands;
	uint32_t operand_count;
	pcre2_code *regex;
	struct predicate *next;
};

struct predicates {
	const TSQuery *query;
	uint32_t pattern_count;
	struct predicate *of_pattern[];
};

static void predicates_free(struct predicates *predicates);

DEFINE_SCOPED(struct predicates, predicates_free)
DEFINE_SCOPED(pcre2_match_data, pcre2_match_data_free)
DEFINE_SCOPED(pcre2_match_context, pcre2_match_context_free)

static bool is_capture(TSQueryPredicateStep step)
{
	return step.type == TSQueryPredicateStepTypeCapture;
}

static const char *string_of(const TSQuery *query, TSQueryPredicateStep step)
{
	uint32_t length;

	return is_capture(step) ? "" : ts_query_string_value_for_id(query, step.value_id, &length);
}

static bool is_well_formed(const struct predicate *predicate)
{
	const enum operation operation = predicate->type->operation;
	const uint32_t count = predicate->operand_count;

	if (count < 2 || (count > 2 && operation != OPERATION_ANY_OF))
		return false;
	for (uint32_t i = 1; i < count; i++) {
		if (is_capture(predicate->operands[i]) && operation != OPERATION_EQUAL)
			return false;
	}
	return is_capture(predicate->operands[0]);
}

static int compile_regex(struct predicate *predicate, const char *pattern, struct error *error)
{
	PCRE2_UCHAR reason[128];
	PCRE2_SIZE offset;
	int code;

	predicate->regex = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
					 PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_AUTO_CALLOUT,
					 &code, &offset, NULL);
	if (predicate->regex)
		return 0;
	pcre2_get_error_message(code, reason, sizeof(reason));
	return error_set(error, -EINVAL, "the regular expression \"%s\" is wrong: %s", pattern,
			 reason);
}

static int compile_one(const TSQuery *query, const char *name, struct predicate *predicate,
		       struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(predicate_types); i++) {
		if (text_equal(predicate_types[i].name, name))
			predicate->type = &predicate_types[i];
	}
	if (!predicate->type)
		return error_set(error, -EINVAL,
				 "#%s is unknown; use #eq?, #any-of?, #match? or their #not- forms",
				 name);
	if (!is_well_formed(predicate))
		return error_set(error, -EINVAL, "#%s takes %s", name, predicate->type->usage);
	if (predicate->type->operation == OPERATION_MATCH)
		return compile_regex(predicate, string_of(query, predicate->operands[1]), error);
	return 0;
}

static int compile_pattern(struct predicates *predicates, uint32_t pattern, struct error *error)
{
	struct predicate **last = &predicates->of_pattern[pattern];
	uint32_t count;
	const TSQueryPredicateStep *steps =
		ts_query_predicates_for_pattern(predicates->query, pattern, &count);

	for (uint32_t start = 0, end = 0; start < count; start = ++end) {
		while (steps[end].type != TSQueryPredicateStepTypeDone)
			end++;

		struct predicate *predicate = *last = calloc(1, sizeof(**last));
		if (!predicate)
			return error_wrap(error, -ENOMEM, "cannot compile it");
		last = &predicate->next;
		predicate->operands = &steps[start + 1];
		predicate->operand_count = end - start - 1;

		const int r =
			compile_one(predicates->query, string_of(predicates->query, steps[start]),
				    predicate, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int predicates_compile(const TSQuery *query, struct predicates **ret_predicates,
			      struct error *error)
{
	const uint32_t count = ts_query_pattern_count(query);

	scoped(predicates_free_scoped) struct predicates *predicates =
		calloc(1, sizeof(*predicates) + count * sizeof(struct predicate *));
	if (!predicates)
		return error_wrap(error, -ENOMEM, "cannot compile it");
	predicates->query = query;
	predicates->pattern_count = count;

	for (uint32_t pattern = 0; pattern < count; pattern++) {
		const int r = compile_pattern(predicates, pattern, error);
		if (r < 0)
			return r;
	}
	*ret_predicates = take_ptr(&predicates);
	return 0;
}

static void predicates_free(struct predicates *predicates)
{
	for (uint32_t pattern = 0; pattern < predicates->pattern_count; pattern++) {
		for (struct predicate *next = predicates->of_pattern[pattern]; next;) {
			auto_free struct predicate *predicate = next;

			next = predicate->next;
			pcre2_code_free(predicate->regex);
		}
	}
	free(predicates);
}

struct regex_budget {
	int64_t steps;
	size_t position;
};

/* Called before each item of a regex. A repeat takes many bytes in one step, so those count too. */
static int charge_regex_budget(pcre2_callout_block *block, void *context)
{
	struct regex_budget *budget = context;
	const size_t now = block->current_position;

	budget->steps -= 1 + (int64_t)(now > budget->position ? now - budget->position : 0) / 8;
	budget->position = now;
	return budget->steps < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

static int regex_matches(const pcre2_code *regex, struct slice text)
{
	scoped(pcre2_match_data_free_scoped) pcre2_match_data *data =
		pcre2_match_data_create(1, NULL);
	scoped(pcre2_match_context_free_scoped) pcre2_match_context *context =
		pcre2_match_context_create(NULL);
	struct regex_budget budget = {
		MAX_REGEX_STEPS + MAX_REGEX_STEPS_PER_BYTE * (int64_t)text.length, 0
	};

	if (!data || !context)
		return -ENOMEM;
	pcre2_set_callout(context, charge_regex_budget, &budget);

	const int r = pcre2_match(regex, (PCRE2_SPTR)text.start, text.length, 0, 0, data, context);

	return r >= PCRE2_ERROR_NOMATCH ? r >= 0 : -E2BIG;
}

static struct slice operand_text(const TSQuery *query, const struct source_file *file,
				 const TSQueryMatch *match, TSQueryPredicateStep operand)
{
	for (uint16_t i = 0; is_capture(operand) && i < match->capture_count; i++) {
		if (match->captures[i].index == operand.value_id)
			return node_text(file, match->captures[i].node);
	}
	return slice_of(string_of(query, operand));
}

static int predicate_test(const TSQuery *query, const struct predicate *predicate,
			  const struct source_file *file, const TSQueryMatch *match,
			  struct slice text)
{
	if (predicate->regex)
		return regex_matches(predicate->regex, text);
	for (uint32_t i = 1; i < predicate->operand_count; i++) {
		if (slice_equal(text, operand_text(query, file, match, predicate->operands[i])))
			return 1;
	}
	return 0;
}

/*
 * 1 if the match meets its pattern's conditions, 0 if not; -E2BIG if a regex gave up. As in
 * tree-sitter's own bindings, a condition must hold for every node of its capture.
 */
static int predicates_hold(const struct predicates *predicates, const struct source_file *file,
			   const TSQueryMatch *match)
{
	for (const struct predicate *predicate = predicates->of_pattern[match->pattern_index];
	     predicate; predicate = predicate->next) {
		for (uint16_t i = 0; i < match->capture_count; i++) {
			if (match->captures[i].index != predicate->operands[0].value_id)
				continue;

			const int r = predicate_test(predicates->query, predicate, file, match,
						     node_text(file, match->captures[i].node));
			if (r < 0 || r == predicate->type->is_negated)
				return MIN(r, 0);
		}
	}
	return 1;
}

/* Of matches that are under way at once. Each costs time at every node. */
#define MAX_OPEN_MATCHES 4096

struct compiled_query {
	TSQuery *patterns;
	struct predicates *predicates;
};

static void compiled_free(struct compiled_query *compiled)
{
	if (compiled->predicates)
		predicates_free(compiled->predicates);
	ts_query_delete(compiled->patterns);
	free(compiled);
}

DEFINE_SCOPED(struct compiled_query, compiled_free)
DEFINE_SCOPED(TSQueryCursor, ts_query_cursor_delete)

static int fail_to_compile(const struct query *query, enum language language, uint32_t offset,
			   TSQueryError kind, struct error *error)
{
	static const char *const mistakes[] = {
		[TSQueryErrorSyntax] = "bad syntax",
		[TSQueryErrorNodeType] = "an unknown type of node",
		[TSQueryErrorField] = "an unknown field",
		[TSQueryErrorCapture] = "an unknown capture",
		[TSQueryErrorStructure] = "a pattern that can never match",
		[TSQueryErrorLanguage] = "a grammar that tree-sitter cannot use",
	};
	const char *line_start = query->text;
	unsigned line = 1;

	offset = strnlen(query->text, offset);
	for (const char *at = query->text; at < query->text + offset; at++) {
		if (*at == '\n') {
			line++;
			line_start = at + 1;
		}
	}
	return error_set(error, -EINVAL, "%s:%u:%td: %s, for %s", query->name, line,
			 query->text + offset - line_start + 1,
			 kind < COUNT_OF(mistakes) ? mistakes[kind] : "a mistake",
			 languages[language].name);
}

int query_compile(struct query *query, enum language language, struct error *error)
{
	HOLD(&query->lock);
	TSQueryError kind;
	uint32_t offset = 0;

	if (query->compiled[language])
		return 0;

	scoped(compiled_free_scoped) struct compiled_query *compiled = calloc(1, sizeof(*compiled));
	if (!compiled)
		return error_wrap(error, -ENOMEM, "cannot compile %s", query->name);

	compiled->patterns = ts_query_new(language_grammar(language), query->text,
					  strlen(query->text), &offset, &kind);
	if (!compiled->patterns)
		return fail_to_compile(query, language, offset, kind, error);

	const int r = predicates_compile(compiled->patterns, &compiled->predicates, error);
	if (r < 0)
		return error_set(error, r, "%s: %s", query->name, error->message);

	query->compiled[language] = take_ptr(&compiled);
	return 0;
}

bool query_has_captures(const struct query *query, enum language language)
{
	return ts_query_capture_count(query->compiled[language]->patterns) > 0;
}

int query_run(struct query *query, const struct source_file *file,
	      int (*visit)(const struct query_match *match, void *context), void *context,
	      struct error *error)
{
	int r = query_compile(query, file->language, error);
	if (r < 0)
		return r;

	scoped(ts_query_cursor_delete_scoped) TSQueryCursor *cursor = ts_query_cursor_new();
	struct query_match match = { .file = file, .query = query->compiled[file->language] };

	ts_query_cursor_set_match_limit(cursor, MAX_OPEN_MATCHES);
	ts_query_cursor_exec(cursor, match.query->patterns, ts_tree_root_node(file->tree));
	while (r >= 0 && ts_query_cursor_next_match(cursor, &match.found)) {
		r = predicates_hold(match.query->predicates, file, &match.found);
		if (r < 0)
			return error_set(error, r, "a regular expression in %s takes too long",
					 query->name);
		if (r > 0)
			r = visit(&match, context);
	}
	if (r >= 0 && ts_query_cursor_did_exceed_match_limit(cursor))
		return error_set(error, -E2BIG, "%s matches in too many ways at once", query->name);
	return MIN(r, 0);
}

TSNode query_capture(const struct query_match *match, const char *name)
{
	for (uint16_t i = 0; i < match->found.capture_count; i++) {
		const TSQueryCapture *capture = &match->found.captures[i];
		uint32_t length;

		if (text_equal(ts_query_capture_name_for_id(match->query->patterns, capture->index,
							    &length),
			       name))
			return capture->node;
	}
	return (TSNode){ 0 };
}

void query_clear(struct query *query)
{
	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		if (query->compiled[language])
			compiled_free(take_ptr(&query->compiled[language]));
	}
}
