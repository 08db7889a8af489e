#include "cli/doctor/check.h"

#include <fcntl.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

void finding_add_path(struct finding *finding, const char *path)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	cJSON_AddItemToArray(finding->paths,
			     cJSON_CreateString(text_escape(path, escaped, sizeof(escaped))));
}

enum status finding_from_error(struct finding *finding, const struct error *error)
{
	const char *remedy = NULL;

	for (const char *at = error->message; (at = strstr(at, "; ")); at++)
		remedy = at;
	if (!remedy)
		return finding_say(finding, STATUS_BROKEN, "%s", error->message);

	finding_advise(finding, "%s", remedy + 2);
	return finding_say(finding, STATUS_BROKEN, "%.*s", (int)(remedy - error->message),
			   error->message);
}

long sysctl_read(const char *name)
{
	auto_free char *text = NULL;
	char path[PATH_MAX];

	auto_close const int fd =
		path_join(path, "/proc/sys", name) ?: open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && file_read_all(fd, KIB, &text) > 0 ? strtol(text, NULL, 10) : -1;
}
