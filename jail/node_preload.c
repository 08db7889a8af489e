/* Puts node_preload.cjs in the jail, and names it in NODE_OPTIONS. */
#include "jail/node_preload.h"

#include <fcntl.h>

#include "jail/jail.h"
#include "shared/base/embedded.h"
#include "shared/fs/file.h"

#define PRELOAD_PATH JAIL_OWN_FOLDER "/proxy.cjs"

extern const struct embedded_file node_preload[];

/* Node's own sandbox would not let it read the script. */
static bool asks_for_sandbox(const char *text)
{
	return strstr(text, "--permission") || strstr(text, "--experimental-permission");
}

void node_preload_enable(struct environment *environment, char *const *command)
{
	const char *former = environment_get(environment, "NODE_OPTIONS") ?: "";
	char *options;

	while (*command && !asks_for_sandbox(*command))
		command++;
	if (*command || asks_for_sandbox(former))
		return;
	if (asprintf(&options, "--require " PRELOAD_PATH " %s", former) < 0) {
		environment->failure = -ENOMEM;
		return;
	}
	environment_set(environment, "NODE_OPTIONS", options);
	free(options);
}

int node_preload_write(void)
{
	auto_close const int fd =
		checked(open(PRELOAD_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));

	return fd < 0 ? fd : file_write_all(fd, node_preload->bytes, node_preload->size);
}
