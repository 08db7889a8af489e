#include <sys/uio.h>

#include "mcp/files/toolset.h"
#include "mcp/files/writing/paths.h"
#include "mcp/files/writing/replace.h"
#include "shared/text/log.h"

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

	const int r = paths_file_argument(call, "path", path)
			      ?: hold_file(call, path, HOLD_TO_APPEND, append, &addition);
	return r ?: call_add_format(call, "Successfully appended to %s", call_string(call, "path"));
}

const struct tool tool_append_file = {
	.name = "append_file",
	.description = "Add to the end of a file, creating it if missing. Adds no newline.",
	.effect = TOOL_APPENDS,
	.path_argument = "path",
	.run = append_file,
};
