#include "checks/programs/ending.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "shared/config/value.h"

/* How Node, C++, Python and libc put it when an rlimit refuses them. */
static const char *const memory_words[] = {
	"out of memory",      "process OOM", "bad_alloc",
	"allocation failed",  "MemoryError", "cannot allocate memory",
	"failed to allocate",
};

static bool lacked_memory(const struct jail_capture *capture)
{
	const int status = capture->outcome.status;

	for (size_t i = 0; i < COUNT_OF(memory_words); i++) {
		if (strcasestr(capture->complaints, memory_words[i]))
			return true;
	}
	/* A cgroup's limit kills without a word. */
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

/* The last line that speaks of an error, or else the last of all. */
static const char *last_words(char *complaints)
{
	const char *chosen = "it printed no error";
	bool is_error = false;

	for (char *line; (line = strsep(&complaints, "\n"));) {
		const bool says_error = strcasestr(line, "error") || strstr(line, "could not");

		line += strspn(line, " \t");
		if (says_error || (*line && !is_error))
			chosen = line;
		is_error |= says_error;
	}
	return chosen;
}

int ending_explain(const struct program *program, const struct config *config,
		   struct jail_capture *capture, struct error *error)
{
	const struct setting *timeout = &settings[program->timeout_setting];
	const int status = capture->outcome.status;
	const char *name = program->name;

	if (capture->outcome.timed_out)
		return error_set(error, -ETIMEDOUT,
				 "%s took over %" PRId64 " s; ask the user to raise %s", name,
				 field_number(config, timeout), timeout->key);
	if (lacked_memory(capture))
		return error_set(error, -ENOMEM,
				 "%s ran out of its %" PRId64
				 " MiB of memory; ask the user to raise %s",
				 name, config->max_checker_memory_bytes / (int64_t)MIB,
				 setting_key(SETTING_MAX_CHECKER_MEMORY_BYTES));
	if (WIFSIGNALED(status))
		return error_set(error, -ECHILD, "%s crashed (%s); run it by itself to see why",
				 name, sigdescr_np(WTERMSIG(status)) ?: "a signal");
	if (WEXITSTATUS(status) == STATUS_NOT_FOUND)
		return error_set(error, -ENOENT, "%s, or what it runs on, is not installed; %s",
				 name, program->how_to_install);
	if (WEXITSTATUS(status) == STATUS_CANNOT_RUN)
		return error_set(
			error, -EACCES,
			"%s cannot start (%.250s); if that is a link out of the workspace, "
			"ask the user to add its target to %s",
			name, last_words(capture->complaints),
			setting_key(SETTING_ALLOWED_LINK_TARGETS));
	return error_set(
		error, -ECHILD,
		"%s ended with status %d and no result (%.250s); run it by itself to see why", name,
		WEXITSTATUS(status), last_words(capture->complaints));
}
