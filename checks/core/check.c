/* Reporting findings: noqa comments, the limits on a report, and the parser's errors. */
#include "checks/core/check.h"

#include <ctype.h>
#include <stdarg.h>

#include "checks/core/node.h"
#include "checks/core/rule.h"
#include "checks/core/source.h"
#include "shared/text/text.h"

/* Comments that silence findings: noqa, alone or with the names of rules or ruff's codes. */

/* How far from a line's end a comment is looked for, which keeps minified code cheap. */
#define MAX_COMMENT_BYTES 1000

#define NOQA "noqa"
#define BLANKS " \t"

static const char *const openers[] = { "#", "//", "/*", "--", ";" };

static struct slice next_name(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, BLANKS ",");

	for (*cursor = start;
	     isalnum((unsigned char)**cursor) || **cursor == '-' || **cursor == '_';)
		++*cursor;
	return (struct slice){ start, *cursor - start };
}

/* Whether the list at NAMES, which ends where names do, has NAME. */
static bool lists(const char *names, struct slice name)
{
	for (struct slice item; (item = next_name(&names)).length > 0;) {
		if (item.length == name.length &&
		    strncasecmp(item.start, name.start, name.length) == 0)
			return true;
	}
	return false;
}

static bool directive_covers(const char *rest, const struct check_rule *rule)
{
	const char *codes = rule->codes ?: "";

	if (isalnum((unsigned char)*rest) || *rest == '_' || *rest == '-')
		return false;
	rest += strspn(rest, BLANKS);
	if (*rest++ != ':')
		return !rule->must_be_named;

	for (struct slice code; (code = next_name(&codes)).length > 0;) {
		if (lists(rest, code))
			return true;
	}
	return lists(rest, slice_of(rule->name));
}

static bool follows_opener(const char *line, const char *at)
{
	while (at > line && strchr(BLANKS, at[-1]))
		at--;
	for (size_t i = 0; i < COUNT_OF(openers); i++) {
		const size_t length = strlen(openers[i]);

		if ((size_t)(at - line) >= length && memcmp(at - length, openers[i], length) == 0)
			return true;
	}
	return false;
}

/* Without a tree, what looks like a comment is taken for one. */
static bool is_in_comment(const struct source_file *file, uint32_t offset)
{
	return !file->tree || node_is(ts_node_descendant_for_byte_range(
					      ts_tree_root_node(file->tree), offset, offset + 1),
				      "comment");
}

static bool line_covers(const struct source_file *file, const struct check_rule *rule,
			uint32_t number)
{
	const struct span line = source_line(file, number);
	const size_t length = strlen(NOQA);

	for (uint32_t i = line.end - MIN(line.end - line.start, MAX_COMMENT_BYTES);
	     i + length <= line.end; i++) {
		const char *at = file->text + i;

		if ((*at == 'n' || *at == 'N') && strncasecmp(at, NOQA, length) == 0 &&
		    follows_opener(file->text + line.start, at) &&
		    directive_covers(at + length, rule) && is_in_comment(file, i))
			return true;
	}
	return false;
}

/* Looks on the first and last lines of SPAN. */
static bool noqa_covers(const struct source_file *file, const struct check_rule *rule,
			struct span span)
{
	const uint32_t first = source_line_number(file, span.start);
	const uint32_t last = source_line_number(file, span.end);

	return line_covers(file, rule, first) || (last != first && line_covers(file, rule, last));
}

bool noqa_is_possible(const struct source_file *file)
{
	return strcasestr(file->text, NOQA);
}

#define MAX_TEXT_BYTES 500

bool check_wants(const struct check *check, const struct check_rule *rule, struct span span)
{
	return check_rule_is_enabled(check->config, rule) && !noqa_covers(check->file, rule, span);
}

bool check_report(struct check *check, const struct violation *violation, const char *format, ...)
{
	char raw[2 * MAX_TEXT_BYTES];
	char message[MAX_TEXT_BYTES];
	char suggestion[MAX_TEXT_BYTES];
	va_list arguments;

	if (check->failure < 0 || !check_wants(check, violation->rule, violation->span))
		return false;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);

	const struct finding finding = {
		.rule = (char *)violation->rule->name,
		.severity = check_rule_severity(check->config, violation->rule),
		.is_from_program = check->host != NULL,
		.start = source_position(check->file, violation->span.start),
		.end = source_position(check->file, violation->span.end),
		.message = text_escape(raw, message, sizeof(message)),
		.suggestion = violation->suggestion ? text_escape(violation->suggestion, suggestion,
								  sizeof(suggestion))
						    : NULL,
		.replaced = violation->replaced,
		.replacement = (char *)violation->replacement,
	};

	check->failure = check->findings.count < CHECK_MAX_FINDINGS
				 ? findings_add(&check->findings, &finding)
				 : -E2BIG;
	return check->failure == 0;
}

/* Syntax errors, as findings. No message quotes the code, which may hold a secret. */

void syntax_report(struct check *check, struct span span, const char *message)
{
	const struct span line =
		source_line(check->file, source_line_number(check->file, span.start));
	const struct violation violation = { &check_rules[RULE_SYNTAX_ERROR],
					     .span = { span.start, MIN(span.end, line.end) } };

	check->has_syntax_error = true;
	check_report(check, &violation, "%s", message);
}

static bool is_sound_statement(TSNode node)
{
	const char *type = ts_node_type(node);

	return !ts_node_has_error(node) &&
	       (text_ends_with(type, "_statement") || text_ends_with(type, "_definition") ||
		text_ends_with(type, "_declaration") || text_equal(type, "comment"));
}

/* What the parser gave up on often begins with whole statements, which are not at fault. */
static struct span fault_in(TSNode error)
{
	scoped(ts_tree_cursor_delete) TSTreeCursor cursor = ts_tree_cursor_new(error);
	struct span span = node_span(error);

	for (bool has_child = ts_tree_cursor_goto_first_child(&cursor); has_child;
	     has_child = ts_tree_cursor_goto_next_sibling(&cursor)) {
		const TSNode child = ts_tree_cursor_current_node(&cursor);

		span.start = ts_node_start_byte(child);
		if (!is_sound_statement(child))
			break;
	}
	return span;
}

/* The innermost fault is the likeliest cause. One that the grammar hides has no node of its own. */
static bool has_faulty_child(TSNode node)
{
	scoped(ts_tree_cursor_delete) TSTreeCursor cursor = ts_tree_cursor_new(node);
	bool has_child = ts_tree_cursor_goto_first_child(&cursor);

	while (has_child && !ts_node_has_error(ts_tree_cursor_current_node(&cursor)))
		has_child = ts_tree_cursor_goto_next_sibling(&cursor);
	return has_child;
}

static bool report_parse_error(TSNode node, void *context)
{
	char message[64];

	if (!ts_node_has_error(node))
		return false;
	if (has_faulty_child(node))
		return true;

	if (ts_node_is_missing(node)) {
		snprintf(message, sizeof(message), "Expected `%s`", ts_node_type(node));
		syntax_report(context, node_span(node), message);
	} else {
		syntax_report(context, fault_in(node), "Invalid syntax");
	}
	return false;
}

void syntax_check(struct check *check)
{
	node_walk(ts_tree_root_node(check->file->tree), report_parse_error, check);
}
