#include "mcp/files/search/request.h"

#include <ctype.h>
#include <inttypes.h>

#include "audit/period.h"
#include "mcp/files/search/asking.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"

#define INVALID "VALIDATION_ERROR"

static enum query_flags flags_of(const struct call *call, const char *text)
{
	const char *type = call_string(call, "searchType");

	return (text_equal(type, "content") ? 0 : QUERY_NAMES) |
	       (text_equal(type, "name") || !*text ? 0 : QUERY_CONTENT) |
	       (call_flag(call, "includeIgnored") ? QUERY_IGNORED : 0) |
	       (call_flag(call, "useIndex") ? 0 : QUERY_NO_INDEX);
}

static int read_text(struct search_request *request, struct call *call, const char *text)
{
	const enum pattern_flags flags =
		(call_flag(call, "regex") ? PATTERN_REGEX : 0) |
		(call_flag(call, "caseSensitive") ? PATTERN_EXACT_CASE : 0);
	struct query *query = &request->query;
	struct error error;

	if (!(query->flags & (QUERY_NAMES | QUERY_CONTENT)))
		return call_fail(call, INVALID, "give the text to look for",
				 "query is empty, and searchType is content");

	int r = pattern_compile(&request->pattern, text, flags, &error);
	if (r == 0 && (query->flags & QUERY_NAMES)) {
		r = names_compile(&request->names, &request->pattern, text, flags,
				  &query->name_literals, &error);

		/* Code is full of stars and brackets, and need not make a glob. */
		if (r == -EINVAL && (query->flags & QUERY_CONTENT))
			r = 0;
	}
	if (r == -EINVAL)
		return call_fail(call, INVALID,
				 flags & PATTERN_REGEX
					 ? "correct it, or leave out regex to look for plain text"
					 : "look for one line of text, or for a glob such as *.c",
				 "query: %s", error.message);

	query->content_literals = request->pattern.required_literals;
	query->flags |= request->names.whole_path ? QUERY_WHOLE_PATH : 0;
	return r;
}

/* "c", ".c" and "*.c" all mean the same. */
static int read_types(struct query *query, struct call *call)
{
	const cJSON *type;
	size_t length = 0;

	cJSON_ArrayForEach(type, json_member(call->arguments, "fileTypes")) {
		const char *name = type->valuestring + strspn(type->valuestring, " *.");

		if (!*name || strpbrk(name, "*?/,{\n") || json_has_nul(name))
			return call_fail(call, INVALID, "list extensions, such as [\".c\", \".h\"]",
					 "fileTypes: \"%.100s\" is no extension",
					 type->valuestring);

		length +=
			(size_t)snprintf(query->suffixes + length, sizeof(query->suffixes) - length,
					 "%s.%s", length ? "\n" : "", name);
		if (length >= sizeof(query->suffixes))
			return call_fail(call, INVALID, "list fewer, or leave it out",
					 "fileTypes is longer than %zu bytes",
					 sizeof(query->suffixes));
	}
	return 0;
}

static int read_bounds(struct query *query, struct call *call)
{
	const char *date = call_string(call, "modifiedAfter");
	struct period period;
	struct error error;

	query->min_size = call_integer(call, "minSize", query->min_size);
	query->max_size = call_integer(call, "maxSize", query->max_size);
	if (query->min_size > query->max_size)
		return call_fail(call, INVALID, "swap them, or leave one out",
				 "minSize is greater than maxSize");
	if (!date || !*date)
		return 0;

	if (period_parse(date, clock_wall_ns() / NS_PER_MS, &period, &error) < 0)
		return call_fail(call, INVALID,
				 "write it as 2026-03-01T14:30:00Z, 2026-03-01 or 2h",
				 "modifiedAfter: %s", error.message);
	query->modified_after_ms = period.first_ms;
	return 0;
}

bool search_add_cursor(cJSON *result, const char *path, int64_t line)
{
	char cursor[PATH_MAX + 32];

	snprintf(cursor, sizeof(cursor), "%" PRId64 ":./%s", line, path);
	return json_add_escaped(result, "nextCursor", cursor);
}

static int read_cursor(struct search_request *request, struct call *call)
{
	const char *cursor = call_string(call, "cursor");
	struct query *query = &request->query;
	char *rest;

	if (!cursor || !*cursor)
		return 0;

	request->after_line = strtoll(cursor, &rest, 10);
	if (!isdigit((unsigned char)*cursor) || !text_after(rest, ":./") ||
	    workspace_parse_path(call->config->workspace_root, rest + 1, query->after) !=
		    PATH_INSIDE ||
	    !path_below(query->after, query->path) ||
	    (request->after_line > 0 && !request->is_of_one_file))
		return call_fail(call, INVALID,
				 "give a result's nextCursor, with the arguments of that call",
				 "cursor does not belong to this search");

	if (request->after_line > 0)
		*query->after = '\0';
	return 0;
}

int search_request_read(struct search_request *request, struct call *call)
{
	const char *text = call_string(call, "query") ?: "";
	struct query *query = &request->query;

	query_init(query, flags_of(call, text));
	const int r = read_text(request, call, text)
			      ?: read_types(query, call)
			      ?: read_bounds(query, call)
					 ?: search_locate(call, query);
	if (r < 0)
		return r;

	request->is_of_one_file = r > 0;
	return read_cursor(request, call);
}

void search_request_release(struct search_request *request)
{
	pattern_release(&request->pattern);
	names_release(&request->names);
}
