/* Parses the options that choose events. */
#include "cli/audit/selection.h"

#include <ctype.h>
#include <strings.h>

#include "audit/period.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"

#define DEFAULT_LIMIT 50
#define LAST_MS INT64_C(253402300799999) /* of the year 9999, past which SQLite knows no dates */
#define WILDCARDS "*?["

struct selection_parser {
	const struct config *config;
	int64_t now_ms;
	struct audit_selection *selection;
	struct audit_filter *filter;
};

/* Returns -1 for anything but digits. */
static int64_t read_count(const char *text)
{
	char *end;
	const int64_t count = strtoll(text, &end, 10);

	return isdigit((unsigned char)*text) && !*end ? count : -1;
}

static int parse_limit(const struct selection_parser *parser, const char *text, struct error *error)
{
	parser->selection->limit = strcasecmp(text, "all") == 0 ? AUDIT_NO_LIMIT : read_count(text);
	if (parser->selection->limit < 0)
		return error_set(error, -EINVAL, "\"%.80s\" is not a number; give one, or all",
				 text);
	return 0;
}

static int parse_after(const struct selection_parser *parser, const char *text, struct error *error)
{
	parser->selection->after_id = read_count(text);
	if (parser->selection->after_id < 0)
		return error_set(
			error, -EINVAL,
			"\"%.80s\" is not an id; give the last one that was exported, or 0", text);
	return 0;
}

static int parse_run(const struct selection_parser *parser, const char *text, struct error *error)
{
	const bool is_last = strcasecmp(text, "last") == 0;

	parser->filter->run = is_last ? AUDIT_RUN_LAST : read_count(text);
	if (!is_last && parser->filter->run < 1)
		return error_set(error, -EINVAL,
				 "\"%.80s\" is not a run; give its number, from 1, or last", text);
	return 0;
}

static int parse_agent(const struct selection_parser *parser, UNUSED const char *text,
		       UNUSED struct error *error)
{
	parser->filter->agent = text_escape(parser->config->agent, parser->selection->agent,
					    sizeof(parser->selection->agent));
	return 0;
}

/* Any word passes: a newer wardfs may record operations that this one has not heard of. */
static int parse_op(const struct selection_parser *parser, const char *text, struct error *error)
{
	parser->filter->op = text;
	if (strpbrk(text, ", "))
		return error_set(error, -EINVAL, "\"%.80s\" is not one word; give one operation",
				 text);
	return 0;
}

static int parse_result(const struct selection_parser *parser, const char *text,
			struct error *error)
{
	static const char *const results[] = { "ok", "denied", "error" };

	for (size_t i = 0; i < COUNT_OF(results); i++) {
		if (strcasecmp(text, results[i]) == 0) {
			parser->filter->result = results[i];
			return 0;
		}
	}
	return error_set(error, -EINVAL, "\"%.80s\" is not a result; use ok, denied or error",
			 text);
}

static int parse_since(const struct selection_parser *parser, const char *text, struct error *error)
{
	struct period period = { 0 };
	const int r = period_parse(text, parser->now_ms, &period, error);

	parser->filter->since_ms = period.first_ms;
	return r;
}

static int parse_until(const struct selection_parser *parser, const char *text, struct error *error)
{
	struct period period = { 0 };
	const int r = period_parse(text, parser->now_ms, &period, error);

	if (r == 0 && period.last_ms < parser->filter->since_ms)
		return error_set(error, -EINVAL, "\"%.80s\" is before --since; swap the two", text);
	parser->filter->until_ms = MIN(MAX(period.last_ms, 0), LAST_MS);
	return r;
}

/*
 * Follows links only until the path has reached the workspace. Inside, the audit knows a link by
 * its own name, and the files may be long gone.
 */
static const char *locate(char *typed, const char *root, char buffer[static PATH_MAX])
{
	char real[PATH_MAX];

	text_copy(buffer, PATH_MAX, *typed == '/' ? "/" : root);
	for (const char *name; (name = strsep(&typed, "/"));) {
		if (text_equal(name, ".."))
			path_pop(buffer);
		else if (!text_equal(name, ".") && path_push(buffer, name) < 0)
			return NULL;
		if (!path_below(buffer, root) && realpath(buffer, real))
			strcpy(buffer, real);
	}
	return path_below(buffer, root);
}

static int parse_path(const struct selection_parser *parser, const char *text, struct error *error)
{
	struct audit_selection *selection = parser->selection;
	const char *root = parser->config->workspace_root;
	const char *slash = strchr(text, '/');
	char typed[PATH_MAX];

	if (path_join(typed, text, "") < 0)
		return error_wrap(error, -ENAMETOOLONG, "%.80s...", text);

	/* A name may come as it is on disk, or as the audit shows it. */
	const char *path = locate(text_unescape(typed), root, selection->path);
	if (!path)
		return error_set(
			error, -EINVAL,
			"%.400s is outside the workspace %s; give a path in it, or --workspace",
			text, root);

	parser->filter->path = path;
	if (!strpbrk(path, WILDCARDS))
		return 0;

	const enum glob_flags anchor = slash && slash[1] ? GLOB_ANCHORED : 0;

	parser->filter->glob = &selection->glob;
	return glob_compile(&selection->glob, path, anchor | GLOB_BY_CHARACTER, error);
}

static const struct {
	const char *name;
	int (*parse)(const struct selection_parser *parser, const char *text, struct error *error);
} options[] = {
	{ "limit", parse_limit }, { "run", parse_run },	    { "agent", parse_agent },
	{ "op", parse_op },	  { "path", parse_path },   { "result", parse_result },
	{ "since", parse_since }, { "until", parse_until }, { "after", parse_after },
};

int audit_selection_parse(const struct invocation *invocation, const struct config *config,
			  struct audit_selection *ret_selection, struct error *error)
{
	const struct selection_parser parser = {
		.config = config,
		.now_ms = clock_wall_ns() / NS_PER_MS,
		.selection = ret_selection,
		.filter = &ret_selection->filter,
	};

	ret_selection->filter = (struct audit_filter){ .until_ms = AUDIT_UNTIL_ANY };
	ret_selection->limit = DEFAULT_LIMIT;
	ret_selection->after_id = AUDIT_FROM_START;
	ret_selection->glob = (struct glob){ 0 };

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		const char *name = options[i].name;
		const char *text = invocation_option(invocation, name);

		if (text && !*text)
			return error_set(error, -EINVAL, "--%s is empty; give it a value", name);
		if (text && options[i].parse(&parser, text, error) < 0)
			return error_set(error, -EINVAL, "--%s: %s", name, error->message);
	}
	return 0;
}

void audit_selection_release(struct audit_selection *selection)
{
	glob_release(&selection->glob);
}
