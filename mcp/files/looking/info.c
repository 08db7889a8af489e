#include <fcntl.h>
#include <inttypes.h>

#include "control/client.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

struct date {
	char text[64];
};

static const struct date unknown_date = { "unknown" };

/* As JavaScript prints one, but for the zone's short name. */
static struct date word_date(time_t seconds)
{
	struct date date;
	struct tm local;

	return localtime_r(&seconds, &local) && strftime(date.text, sizeof(date.text),
							 "%a %b %d %Y %T GMT%z (%Z)", &local)
		       ? date
		       : unknown_date;
}

/* FUSE does not carry a file's time of birth. */
static struct date birth_of(const struct call *call, const char *path)
{
	char resolved[PATH_MAX];
	time_t seconds;

	if (workspace_resolve(call, path, resolved) < 0 ||
	    control_birth(call->control, resolved, &seconds) < 0)
		return unknown_date;
	return word_date(seconds);
}

static const char *word_truth(bool value)
{
	return value ? "true" : "false";
}

static int get_file_info(struct call *call)
{
	char path[PATH_MAX];
	struct stat status;

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	r = workspace_stat(call, path, &status);
	if (r < 0)
		return call_fail_errno(call, r, path);

	return call_add_format(call,
			       "size: %" PRId64 "\ncreated: %s\nmodified: %s\naccessed: %s\n"
			       "isDirectory: %s\nisFile: %s\npermissions: %03o\nhardLinks: %ju",
			       status.st_size, birth_of(call, path).text,
			       word_date(status.st_mtime).text, word_date(status.st_atime).text,
			       word_truth(S_ISDIR(status.st_mode)),
			       word_truth(S_ISREG(status.st_mode)), status.st_mode & ACCESSPERMS,
			       (uintmax_t)status.st_nlink);
}

const struct tool tool_get_file_info = {
	.name = "get_file_info",
	.description = "Show a path's size, times, type, permissions and number of hard links.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = get_file_info,
};
