#include "checks/core/query.h"

#include "checks/core/predicate.h"
#include "shared/text/text.h"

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

static int refuse(const struct query *query, enum language language, uint32_t offset,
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

	compiled->patterns = ts_query_new(languages[language].grammar(), query->text,
					  strlen(query->text), &offset, &kind);
	if (!compiled->patterns)
		return refuse(query, language, offset, kind, error);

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
