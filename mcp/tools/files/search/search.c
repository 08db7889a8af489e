/* The tools fs_search_files and fs_build_index. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "audit/period.h"
#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/files/search/grep.h"
#include "mcp/tools/files/search/pattern.h"
#include "mcp/tools/globs.h"
#include "mcp/tools/walk.h"
#include "mcp/tools/workspace.h"
#include "search/query.h"
#include "search/trigrams.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* What both search tools ask of the guard. Each function fails the call. */

/* Sets the query's path from the call's argument. Returns 1 if that is a file, 0 for a folder. */
static int search_locate(struct call *call, struct index_query *query)
{
	char path[PATH_MAX];
	struct denial denial;
	struct stat status;

	int r = workspace_path_of(call, call_string(call, "path") ?: ".", path);
	if (r < 0)
		return r;

	r = workspace_resolve_stat(call, path, query->path, &status);
	if (r == 0 && !S_ISDIR(status.st_mode))
		r = workspace_require_regular(&status);
	if (r == 0)
		r = control_check(call->control, query->path, false, &denial);
	if (r != 0)
		return r < 0 ? call_fail_errno(call, r, path) : call_deny(call, &denial, path);
	return S_ISREG(status.st_mode);
}

/*
 * Asks until the index is up to date, and reports progress, of which *DONE is the count so far.
 * The query is left as one that is resumed.
 */
static int search_ask(struct call *call, struct index_query *query, int64_t *done,
		      struct query_answer *ret_answer)
{
	int r = call_progress(call, *done, *done);

	while (r == 0) {
		r = control_query(call->control, query, ret_answer);
		if (r == -E2BIG)
			return call_fail(call, "TOO_MANY_FILES",
					 "give a narrower path, or list what need not be searched "
					 "in a file named .ignore",
					 "the search covers more than %d files and folders, or as "
					 "many ignore rules",
					 QUERY_MAX_ENTRIES);
		if (r < 0)
			return call_fail_errno(call, r, query->path);

		query->flags = (query->flags | QUERY_RESUMED) & ~QUERY_CLEAR;
		*done += ret_answer->indexed;
		if (ret_answer->pending == 0)
			return 0;
		r = call_progress(call, *done, *done + ret_answer->pending);
	}
	return r;
}

/* Why the index could not be kept, for a query_answer's trouble. */
static const char *search_trouble(int64_t trouble)
{
	switch (-trouble) {
	case ENOSPC:
		return "the disk that holds the index is full";
	case EBUSY:
		return "another program holds the index locked";
	case EPROTO:
		return "a newer wardfs made the index";
	default:
		return "the index cannot be read or written";
	}
}

/*
 * A query as it applies to names. It matches as it does in a line; and if it is no regex and has
 * one of *?[{, also as a glob. With a slash in it, it is matched against the path instead.
 */

/* Starts zeroed. */
struct name_matcher {
	const struct search_pattern *pattern;
	struct globs globs;
	bool exact_case;
	bool whole_path;
};

/* A glob's longest literal stretch, as far as that is known without parsing sets and braces. */
static void required_literals_of_glob(const char *glob, struct required_literals *ret_literals)
{
	size_t longest = 0;

	for (const char *at = glob;; at++) {
		const size_t length = strcspn(at, "*?[{\\/");

		if (length > longest && strspn(at, ".") < length) {
			longest = length;
			text_copy(ret_literals->clauses[0], length + 1, at);
		}
		at += length;
		if (!*at || strchr("[{\\", *at))
			break;
	}
	ret_literals->count = longest > 0;
}

/* PATTERN is TEXT's own. On -EINVAL it was no valid glob, and still works as plain text. */
static int names_compile(struct name_matcher *names, const struct search_pattern *pattern,
			 const char *text, enum pattern_flags flags,
			 struct required_literals *ret_literals, struct error *error)
{
	char folded[FOLDED_SIZE(PATTERN_MAX_BYTES)];

	names->pattern = pattern;
	names->exact_case = flags & PATTERN_EXACT_CASE;
	names->whole_path = strchr(text, '/');
	*ret_literals = pattern->required_literals;
	if ((flags & PATTERN_REGEX) || !strpbrk(text, "*?[{"))
		return 0;
	if (strlen(text) > GLOBS_MAX_BYTES)
		return error_set(error, -EINVAL, "it is longer than %d bytes", GLOBS_MAX_BYTES);

	trigrams_fold(text, folded);
	required_literals_of_glob(text, ret_literals);
	return globs_add(&names->globs, names->exact_case ? text : folded, GLOBS_NAMES_ANYWHERE,
			 error);
}

/* 1, 0 or -ETIME. A glob is matched against RELATIVE, the part of PATH that is searched. */
static int names_match(const struct name_matcher *names, const char *path, const char *relative)
{
	const char *subject = names->whole_path ? path : path_name(path);
	char folded[FOLDED_SIZE(PATH_MAX)];
	size_t offset;

	const int r = pattern_match(names->pattern, subject, strlen(subject), &offset);
	if (r != 0 || names->globs.count == 0)
		return r;

	trigrams_fold(relative, folded);
	return globs_match(&names->globs, names->exact_case ? relative : folded, false);
}

static void names_release(struct name_matcher *names)
{
	globs_release(&names->globs);
}

/* The arguments of fs_search_files, made ready for use. */

/* Starts zeroed. */
struct search_request {
	struct index_query query;
	struct search_pattern pattern;
	struct name_matcher names;
	bool is_of_one_file;
	int64_t after_line; /* of that file */
};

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
	struct index_query *query = &request->query;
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
static int read_types(struct index_query *query, struct call *call)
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

static int read_bounds(struct index_query *query, struct call *call)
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

/* Says where to go on: after LINE of the file at PATH, or with 0 after the whole file. */
static bool search_add_cursor(cJSON *result, const char *path, int64_t line)
{
	char cursor[PATH_MAX + 32];

	snprintf(cursor, sizeof(cursor), "%" PRId64 ":./%s", line, path);
	return json_add_escaped(result, "nextCursor", cursor);
}

static int read_cursor(struct search_request *request, struct call *call)
{
	const char *cursor = call_string(call, "cursor");
	struct index_query *query = &request->query;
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

/* Reads the call's arguments, or fails it. */
static int search_request_read(struct search_request *request, struct call *call)
{
	const char *text = call_string(call, "query") ?: "";
	struct index_query *query = &request->query;

	query_init(query, flags_of(call, text));
	int r = read_text(request, call, text);
	if (r < 0)
		return r;
	r = read_types(query, call);
	if (r < 0)
		return r;
	r = read_bounds(query, call);
	if (r < 0)
		return r;
	r = search_locate(call, query);
	if (r < 0)
		return r;

	request->is_of_one_file = r > 0;
	return read_cursor(request, call);
}

static void search_request_release(struct search_request *request)
{
	pattern_release(&request->pattern);
	names_release(&request->names);
}

/* The guard names the files that may match, and each is then read through the view. */

#define MAX_RESULT_BYTES (64 * KIB) /* after which no further file or match is begun */
#define BYTES_PER_FILE 80
#define MATCHES_PER_FILE 20
#define MAX_COSTLY_FILES 10
#define FIRST_CANDIDATES 128

struct file_search {
	struct call *call;
	struct search_request request;
	struct text_reader reader;
	int64_t done;

	cJSON *results;
	int count;
	size_t bytes;
	struct skips skips;
	int costly_count;
	int64_t trouble;
	bool has_more;
	int64_t more_after_line;
};

static void release(struct file_search *search)
{
	search_request_release(&search->request);
	reader_release(&search->reader);
	cJSON_Delete(search->results);
	skips_release(&search->skips);
}

static int add_result(struct file_search *search, const char *path, const struct stat *status,
		      struct grep *grep)
{
	const struct shown_path shown = workspace_show(search->call, path);
	cJSON *result = cJSON_CreateObject();

	if (!cJSON_AddItemToArray(search->results, result) ||
	    !cJSON_AddStringToObject(result, "path", shown.text) ||
	    !cJSON_AddNumberToObject(result, "size", (double)status->st_size) ||
	    !cJSON_AddStringToObject(result, "mtime", clock_format(status->st_mtim).text) ||
	    !json_add_escaped(result, "type", strrchr(path_name(path) + 1, '.') ?: ""))
		return -ENOMEM;
	if (grep->matches)
		cJSON_AddItemToObjectCS(result, "matches", take_ptr(&grep->matches));
	if (grep->more && !cJSON_AddNumberToObject(result, "moreMatches", (double)grep->more))
		return -ENOMEM;

	search->count++;
	search->bytes += strlen(shown.text) + BYTES_PER_FILE + grep->bytes;
	if (grep->more && search->request.is_of_one_file) {
		search->has_more = true;
		search->more_after_line = grep->last_line;
	}
	return 0;
}

/* A file that could not be searched is named, unless it has gone or has just become forbidden. */
static int skip(struct file_search *search, const char *path, int error)
{
	static const struct denial too_costly = {
		.code = "MATCH_LIMIT",
		.reason = "the regex takes too much work on a line here",
		.remedy = "avoid nested or adjacent repeats, such as (a+)+ and .*.*",
	};
	static const struct denial too_long = {
		.code = "LINE_TOO_LONG",
		.reason = "a line is longer than 63 MiB",
	};

	if (error == -ETIME)
		return ++search->costly_count > MAX_COSTLY_FILES
			       ? call_deny(search->call, &too_costly, path)
			       : skips_add(&search->skips, path, &too_costly);
	if (error == -EMSGSIZE)
		return skips_add(&search->skips, path, &too_long);
	if (error == -ENOENT || error == -ENOTDIR || error == -ELOOP)
		return 0;
	if (!skips_may_skip(error))
		return call_fail_errno(search->call, error, path);

	const struct denial reason = call_explain(search->call, error);
	return *reason.rule ? 0 : skips_add(&search->skips, path, &reason);
}

static int read_content(struct file_search *search, const char *path, struct grep *grep,
			struct stat *ret_status)
{
	auto_close const int fd =
		file_open_beneath(search->call->root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	int r = workspace_stat_regular(fd, ret_status);
	if (r < 0)
		return r;

	reader_start(&search->reader, fd);
	r = grep_file(grep, &search->reader);
	if (r != -EILSEQ)
		return r;

	/* A binary file has no lines, whatever came before its first NUL. */
	cJSON_Delete(grep->matches);
	*grep = (struct grep){ 0 };
	return 0;
}

static int examine(struct file_search *search, const char *path, enum query_flags how)
{
	const struct search_request *request = &search->request;
	const char *relative =
		request->is_of_one_file ? path_name(path) : path_below(path, request->query.path);
	struct grep grep = {
		.call = search->call,
		.pattern = &request->pattern,
		.context_lines = (int)call_integer(search->call, "context", 0),
		.after_line = request->after_line,
		.max_matches = request->is_of_one_file ? INT_MAX : MATCHES_PER_FILE,
		.max_bytes = MAX_RESULT_BYTES,
	};
	struct stat status;

	const int named = how & QUERY_NAMES ? names_match(&request->names, path, relative) : 0;
	if (named < 0)
		return skip(search, path, named);
	if (!named && !(how & QUERY_CONTENT))
		return 0;

	int r = how & QUERY_CONTENT ? read_content(search, path, &grep, &status)
				    : file_stat_beneath(search->call->root_fd, path, &status);
	if (r < 0)
		r = skip(search, path, r);
	else if (named || grep.matches)
		r = add_result(search, path, &status, &grep);
	cJSON_Delete(grep.matches);
	return r;
}

static bool is_full(const struct file_search *search)
{
	return search->count == call_integer(search->call, "limit", 0) ||
	       search->bytes >= MAX_RESULT_BYTES;
}

/* Moves the query on past each candidate. */
static int examine_all(struct file_search *search, const struct query_answer *answer)
{
	struct index_query *query = &search->request.query;
	const int64_t total = search->done + cJSON_GetArraySize(answer->candidates) +
			      (answer->has_more ? QUERY_MAX_CANDIDATES : 0);
	const cJSON *candidate;

	search->has_more = answer->has_more;
	if (!search->trouble)
		search->trouble = answer->trouble;
	cJSON_ArrayForEach(candidate, answer->candidates) {
		if (is_full(search)) {
			search->has_more = true;
			break;
		}

		const enum query_flags how = query_read_candidate(candidate, query->after);
		int r = examine(search, query->after, how);
		if (r < 0)
			return r;
		r = call_progress(search->call, ++search->done, total);
		if (r < 0)
			return r;
	}
	return 0;
}

static int run(struct file_search *search)
{
	auto_query_answer struct query_answer answer = { 0 };
	struct index_query *query = &search->request.query;
	int r;

	query->max_candidates = FIRST_CANDIDATES;
	do {
		r = search_ask(search->call, query, &search->done, &answer);
		if (r == 0)
			r = examine_all(search, &answer);
		query->max_candidates = QUERY_MAX_CANDIDATES;
	} while (r == 0 && answer.has_more && !is_full(search));
	return r;
}

static const char *method_of(const struct file_search *search)
{
	const enum query_flags flags = search->request.query.flags;

	if (!(flags & QUERY_CONTENT))
		return "names";
	return search->trouble || (flags & QUERY_NO_INDEX) ? "scan" : "index";
}

static int report(struct file_search *search)
{
	auto_json cJSON *result = cJSON_CreateObject();

	const bool built =
		cJSON_AddStringToObject(result, "status", "success") &&
		cJSON_AddItemReferenceToObject(result, "results", search->results) &&
		cJSON_AddNumberToObject(result, "count", search->count) &&
		cJSON_AddStringToObject(result, "method", method_of(search)) &&
		(!search->trouble ||
		 cJSON_AddStringToObject(result, "note", search_trouble(search->trouble))) &&
		skips_to_json(&search->skips, search->call, result) &&
		(!search->has_more ||
		 search_add_cursor(result, search->request.query.after, search->more_after_line));
	return built ? call_add_json(search->call, result) : -ENOMEM;
}

static int search_files(struct call *call)
{
	scoped(release) struct file_search search = { .call = call,
						      .results = cJSON_CreateArray() };

	if (!search.results)
		return -ENOMEM;
	int r = search_request_read(&search.request, call);
	if (r < 0)
		return r;
	r = run(&search);
	if (r < 0)
		return r;
	return report(&search);
}

const struct tool tool_fs_search_files = {
	.name = "fs_search_files",
	.description =
		"Find files by name (substring or glob) and by content, with the matching lines. "
		"Indexed and always current. The query is plain text within one line, in any case, "
		"unless regex (PCRE2) or caseSensitive is set. Skips binary content and ignored "
		"files. A file shows up to 20 matches; give it as path for the rest.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = search_files,
};

static int build_index(struct call *call)
{
	auto_query_answer struct query_answer answer = { 0 };
	struct index_query query;
	int64_t indexed = 0;

	query_init(&query, QUERY_BUILD | (call_flag(call, "includeContent") ? QUERY_CONTENT : 0) |
				   (call_flag(call, "rebuild") ? QUERY_CLEAR : 0));
	int r = search_locate(call, &query);
	if (r >= 0)
		r = search_ask(call, &query, &indexed, &answer);
	if (r < 0)
		return r;
	if (answer.trouble)
		return call_fail(call,
				 answer.trouble == -ENOSPC ? "DISK_FULL" : "INDEX_UNAVAILABLE",
				 "tell the user; fs_search_files works without the index", "%s",
				 search_trouble(answer.trouble));

	auto_json cJSON *result = cJSON_CreateObject();
	if (!cJSON_AddStringToObject(result, "status", "success") ||
	    !workspace_add_path(call, result, "path", query.path))
		return -ENOMEM;

	cJSON *statistics = cJSON_AddObjectToObject(result, "statistics");
	if (!cJSON_AddNumberToObject(statistics, "fileCount", (double)answer.files) ||
	    !cJSON_AddNumberToObject(statistics, "totalSize", (double)answer.bytes) ||
	    !cJSON_AddNumberToObject(statistics, "indexSize", (double)answer.index_bytes) ||
	    !cJSON_AddNumberToObject(statistics, "filesRead", (double)indexed) ||
	    !cJSON_AddStringToObject(statistics, "lastUpdate",
				     clock_format(timespec_from_ns(clock_wall_ns())).text))
		return -ENOMEM;
	return call_add_json(call, result);
}

const struct tool tool_fs_build_index = {
	.name = "fs_build_index",
	.description = "Index files ahead of fs_search_files, and give statistics. Optional: "
		       "searches build and update the index themselves.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = build_index,
};
