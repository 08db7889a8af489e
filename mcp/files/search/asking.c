#include "mcp/files/search/asking.h"

#include "control/client.h"
#include "mcp/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

int search_locate(struct call *call, struct query *query)
{
	char path[PATH_MAX];
	struct denial denial;
	struct stat status;

	int r = workspace_path_of(call, call_string(call, "path") ?: ".", path);
	if (r < 0)
		return r;

	r = workspace_resolve(call, path, query->path)
		    ?: file_stat_beneath(call->root_fd, query->path, &status);
	if (r == 0 && !S_ISDIR(status.st_mode))
		r = workspace_require_regular(&status);
	if (r == 0)
		r = control_check(call->control, query->path, false, &denial);
	if (r != 0)
		return r < 0 ? call_fail_errno(call, r, path) : call_deny(call, &denial, path);
	return S_ISREG(status.st_mode);
}

int search_ask(struct call *call, struct query *query, int64_t *done,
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

const char *search_trouble(int64_t trouble)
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
