/* The tools write_file, append_file, create_directory and move_file. */
#include <sys/uio.h>

#include "mcp/tools/call.h"
#include "mcp/tools/replace.h"
#include "mcp/tools/workspace.h"
#include "shared/text/log.h"

static int write_file(struct call *call)
{
	const char *expected = call_string(call, EXPECTED_ARGUMENT);
	char *content = json_member(call->arguments, "content")->valuestring;
	const size_t length = json_restore_nuls(content);
	scoped(old_content_release) struct old_content old = { 0 };
	char path[PATH_MAX];

	int r = workspace_file_argument(call, "path", path);
	if (r < 0)
		return r;
	r = replace_file(call, path, content, length, expected, &old);
	if (r < 0)
		return r;
	r = call_add_format(call, "Successfully wrote to %s", call_string(call, "path"));
	if (r < 0)
		return r;
	r = expected_report(call, content, length, expected);
	if (r < 0)
		return r;
	return on_write_report(call, path, &old, content, length);
}

const struct tool tool_write_file = {
	.name = "write_file",
	.description = "Create a file, or replace all of it atomically. Its directory must exist. "
		       "expectedChecksum: as in edit_file.",
	.effect = TOOL_OVERWRITES,
	.path_argument = "path",
	.run = write_file,
};

/* Half an addition is taken back, unless a program that takes no lock has written meanwhile. */
static void take_back(int fd, off_t size_before, size_t written)
{
	if (written && lseek(fd, 0, SEEK_END) == size_before + (off_t)written &&
	    ftruncate(fd, size_before) < 0)
		log_line("part of a failed append_file remains: %s", strerror(errno));
}

/* In place, so that the cost is that of the addition, and whoever follows a log can go on. */
static int append(struct call *call, const struct held_file *file, void *context)
{
	const struct iovec *addition = context;
	const char *bytes = addition->iov_base;

	if (!held_file_exists(file))
		return replace_held_file(call, file, bytes, addition->iov_len);

	const off_t size_before = lseek(file->fd, 0, SEEK_END);
	for (size_t done = 0; done < addition->iov_len;) {
		const ssize_t wrote = write(file->fd, bytes + done, addition->iov_len - done);

		if (wrote < 0) {
			const int r = call_fail_errno(call, last_error(), file->path);

			take_back(file->fd, size_before, done);
			return r == -ESTALE ? -EIO : r;
		}
		done += (size_t)wrote;
	}
	return 0;
}

static int append_file(struct call *call)
{
	char *content = json_member(call->arguments, "content")->valuestring;
	struct iovec addition = { content, json_restore_nuls(content) };
	char path[PATH_MAX];

	int r = workspace_file_argument(call, "path", path);
	if (r < 0)
		return r;
	r = hold_file(call, path, HOLD_TO_APPEND, append, &addition);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully appended to %s", call_string(call, "path"));
}

const struct tool tool_append_file = {
	.name = "append_file",
	.description = "Add to the end of a file, creating it if missing. Adds no newline.",
	.effect = TOOL_APPENDS,
	.path_argument = "path",
	.run = append_file,
};

static int create_directory(struct call *call)
{
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	r = workspace_make_folders(call, path);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully created directory %s",
			       call_string(call, "path"));
}

const struct tool tool_create_directory = {
	.name = "create_directory",
	.description = "Create a directory and its parents, like mkdir -p.",
	.effect = TOOL_CREATES,
	.path_argument = "path",
	.run = create_directory,
};

static int move_file(struct call *call)
{
	char from[PATH_MAX];
	char to[PATH_MAX];

	int r = workspace_path(call, "source", from);
	if (r == 0)
		r = workspace_path(call, "destination", to);
	if (r == 0)
		r = workspace_move(call, from, to);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully moved %s to %s", call_string(call, "source"),
			       call_string(call, "destination"));
}

const struct tool tool_move_file = {
	.name = "move_file",
	.description = "Move or rename a file, directory or link. Never overwrites.",
	.effect = TOOL_ALTERS,
	.path_argument = "source",
	.run = move_file,
};
