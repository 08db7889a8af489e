#include "launcher/audit/lines.h"

#include <fcntl.h>

#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int lines_open(const char *path)
{
	char folder[PATH_MAX];

	/* Whatever goes wrong here, the open reports it. */
	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	folder_make_all(AT_FDCWD, folder, 0700);
	return checked(open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK | O_CLOEXEC,
			    0600));
}

static bool add_if_known(cJSON *line, const char *key, const char *text)
{
	return !*text || json_add_escaped(line, key, text);
}

cJSON *lines_begin(const char *event, const char *name, const struct package *package)
{
	auto_json cJSON *line = cJSON_CreateObject();
	bool is_whole = json_add_escaped(line, "timestamp",
					 clock_format(timespec_from_ns(clock_wall_ns())).text) &&
			json_add_escaped(line, "event", event) &&
			cJSON_AddNumberToObject(line, "pid", getpid()) &&
			json_add_escaped(line, "package", name);

	if (is_whole && package)
		is_whole = add_if_known(line, "version", package->version) &&
			   add_if_known(line, "git_sha", package->git_sha) &&
			   add_if_known(line, "digest", package->bundle.digest.text);
	return is_whole ? take_ptr(&line) : NULL;
}

int lines_append(int fd, const cJSON *line)
{
	auto_free char *text = cJSON_PrintUnformatted(line);
	if (!text)
		return -ENOMEM;

	const size_t length = strlen(text);

	text[length] = '\n';
	return file_write_all(fd, text, length + 1);
}
