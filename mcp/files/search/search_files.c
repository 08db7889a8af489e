/* The guard names the files that may match, and each is then read through the view. */
#include <fcntl.h>

#include "mcp/files/search/asking.h"
#include "mcp/files/search/request.h"
#include "mcp/files/search/scan.h"
#include "mcp/files/toolset.h"
#include "mcp/walk/skips.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

#define MAX_RESULT_BYTES (64 * KIB) /* after which no further file or match is begun */
#define BYTES_PER_FILE 80
#define MATCHES_PER_FILE 20
#define MAX_COSTLY_FILES 10
#define FIRST_CANDIDATES 128

struct search {
	struct call *call;
	struct search_request request;
	struct reader reader;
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

static void release(struct search *search)
{
	search_request_release(&search->request);
	reader_release(&search->reader);
	cJSON_Delete(search->results);
	skips_release(&search->skips);
}

static int add_result(struct search *search, const char *path, const struct stat *status,
		      struct scan *scan)
{
	const struct shown_path shown = workspace_show(search->call, path);
	cJSON *result = cJSON_CreateObject();

	if (!cJSON_AddItemToArray(search->results, result) ||
	    !cJSON_AddStringToObject(result, "path", shown.text) ||
	    !cJSON_AddNumberToObject(result, "size", (double)status->st_size) ||
	    !cJSON_AddStringToObject(result, "mtime", clock_format(status->st_mtim).text) ||
	    !json_add_escaped(result, "type", strrchr(path_name(path) + 1, '.') ?: ""))
		return -ENOMEM;
	if (scan->matches)
		cJSON_AddItemToObjectCS(result, "matches", take_ptr(&scan->matches));
	if (scan->more && !cJSON_AddNumberToObject(result, "moreMatches", (double)scan->more))
		return -ENOMEM;

	search->count++;
	search->bytes += strlen(shown.text) + BYTES_PER_FILE + scan->bytes;
	if (scan->more && search->request.is_of_one_file) {
		search->has_more = true;
		search->more_after_line = scan->last_line;
	}
	return 0;
}

/* A file that could not be searched is named, unless it has gone or has just become forbidden. */
static int skip(struct search *search, const char *path, int error)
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

static int read_content(struct search *search, const char *path, struct scan *scan,
			struct stat *ret_status)
{
	auto_close const int fd =
		file_open_beneath(search->call->root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	int r = checked(fstat(fd, ret_status)) ?: workspace_require_regular(ret_status);
	if (r < 0)
		return r;

	reader_start(&search->reader, fd);
	r = scan_file(scan, &search->reader);
	if (r != -EILSEQ)
		return r;

	/* A binary file has no lines, whatever came before its first NUL. */
	cJSON_Delete(scan->matches);
	*scan = (struct scan){ 0 };
	return 0;
}

static int examine(struct search *search, const char *path, enum query_flags how)
{
	const struct search_request *request = &search->request;
	const char *relative =
		request->is_of_one_file ? path_name(path) : path_below(path, request->query.path);
	struct scan scan = {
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

	int r = how & QUERY_CONTENT ? read_content(search, path, &scan, &status)
				    : file_stat_beneath(search->call->root_fd, path, &status);
	if (r < 0)
		r = skip(search, path, r);
	else if (named || scan.matches)
		r = add_result(search, path, &status, &scan);
	cJSON_Delete(scan.matches);
	return r;
}

static bool is_full(const struct search *search)
{
	return search->count == call_integer(search->call, "limit", 0) ||
	       search->bytes >= MAX_RESULT_BYTES;
}

/* Moves the query on past each candidate. */
static int examine_all(struct search *search, const struct query_answer *answer)
{
	struct query *query = &search->request.query;
	const int64_t total = search->done + cJSON_GetArraySize(answer->candidates) +
			      (answer->has_more ? QUERY_MAX_CANDIDATES : 0);
	const cJSON *candidate;

	search->has_more = answer->has_more;
	search->trouble = search->trouble ?: answer->trouble;
	cJSON_ArrayForEach(candidate, answer->candidates) {
		if (is_full(search)) {
			search->has_more = true;
			break;
		}

		const enum query_flags how = query_read_candidate(candidate, query->after);
		const int r = examine(search, query->after, how)
				      ?: call_progress(search->call, ++search->done, total);
		if (r < 0)
			return r;
	}
	return 0;
}

static int run(struct search *search)
{
	auto_query_answer struct query_answer answer = { 0 };
	struct query *query = &search->request.query;
	int r;

	query->max_candidates = FIRST_CANDIDATES;
	do {
		r = search_ask(search->call, query, &search->done, &answer)
			    ?: examine_all(search, &answer);
		query->max_candidates = QUERY_MAX_CANDIDATES;
	} while (r == 0 && answer.has_more && !is_full(search));
	return r;
}

static const char *method_of(const struct search *search)
{
	const enum query_flags flags = search->request.query.flags;

	if (!(flags & QUERY_CONTENT))
		return "names";
	return search->trouble || (flags & QUERY_NO_INDEX) ? "scan" : "index";
}

static int report(struct search *search)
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
	scoped(release) struct search search = { .call = call, .results = cJSON_CreateArray() };

	if (!search.results)
		return -ENOMEM;
	return search_request_read(&search.request, call) ?: run(&search) ?: report(&search);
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
