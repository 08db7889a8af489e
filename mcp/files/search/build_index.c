#include "mcp/files/search/asking.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"

static int build_index(struct call *call)
{
	auto_query_answer struct query_answer answer = { 0 };
	struct query query;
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
	    !cJSON_AddStringToObject(result, "path", workspace_show(call, query.path).text))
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
