#include "mcp/checks/on_write.h"
#include "mcp/files/toolset.h"
#include "mcp/files/writing/expected.h"
#include "mcp/files/writing/paths.h"
#include "mcp/files/writing/replace.h"

static int write_file(struct call *call)
{
	const char *expected = call_string(call, EXPECTED_ARGUMENT);
	char *content = json_member(call->arguments, "content")->valuestring;
	const size_t length = json_restore_nuls(content);
	scoped(former_release) struct former former = { 0 };
	char path[PATH_MAX];

	const int r = paths_file_argument(call, "path", path)
			      ?: replace_file(call, path, content, length, expected, &former);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully wrote to %s", call_string(call, "path"))
		       ?: expected_report(call, content, length, expected) ?: on_write_report(call, path, &former, content, length);
}

const struct tool tool_write_file = {
	.name = "write_file",
	.description = "Create a file, or replace all of it atomically. Its directory must exist. "
		       "expectedChecksum: as in edit_file.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "path",
	.run = write_file,
};
