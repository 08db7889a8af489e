#include "mcp/files/replace.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"
#include "shared/base/text.h"

/* Turns each JSON_NUL back into the byte that it stands for, in place. Returns the length. */
static size_t restore_nuls(char *text)
{
	char *to = strstr(text, JSON_NUL);

	if (!to)
		return strlen(text);
	for (const char *from = to; *from;) {
		const bool is_nul = *from == JSON_NUL[0];

		*to++ = (char)(is_nul ? '\0' : *from);
		from += is_nul ? strlen(JSON_NUL) : 1;
	}
	return (size_t)(to - text);
}

static int write_file(struct call *call)
{
	const char *given = call_string(call, "path");
	char *content = json_member(call->arguments, "content")->valuestring;
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	if (text_ends_with(given, "/") || text_ends_with(given, "/."))
		return call_fail(call, "NOT_A_FILE", "end the path with the name of a file",
				 "the path names a directory");

	r = replace_file(call, path, content, restore_nuls(content));
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully wrote to %s", given);
}

const struct tool tool_write_file = {
	.name = "write_file",
	.description = "Create a file, or replace all of its content in one step. Its directory "
		       "must exist.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "path",
	.run = write_file,
};
