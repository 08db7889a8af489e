#include "policy/git/command.h"

#include <string.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"

#define GIT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define MAX_OUTPUT_BYTES GIB

struct capturing git_command_start(const struct git_command *command)
{
	static const char *const head[] = { "git", "-c", "core.fsmonitor=false", "-c",
					    "core.hooksPath=/dev/null" };
	const char *arguments[COUNT_OF(head) + GIT_MAX_ARGUMENTS + 1] = { 0 };
	char home[PATH_MAX];

	memcpy(arguments, head, sizeof(head));
	memcpy(arguments + COUNT_OF(head), command->arguments, sizeof(command->arguments));
	/* The person's own config may vouch for a repository that someone else owns. */
	snprintf(home, sizeof(home), "HOME=%s", getenv("HOME") ?: "/");

	const struct capture capture = {
		.program = command->program,
		.arguments = arguments,
		.environment = (const char *[]){ home, "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1",
						 command->variable, NULL },
		.folder_fd = command->folder_fd,
		.input_fd = command->input_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = GIT_TIMEOUT_NS,
		.max_bytes = MAX_OUTPUT_BYTES,
	};
	return process_capture_start(&capture);
}
