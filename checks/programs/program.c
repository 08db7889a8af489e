/*
 * Runs a checker's program in a jail: finds its project, builds the jail, and explains a failure.
 */
#include "checks/programs/program.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "jail/jail.h"
#include "jail/tree/layout.h"
#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/config/value.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The Python project that a file belongs to. A workspace may hold several. */

/*
 * Finds the nearest folder above the workspace path FILE that holds one of MARKS, which end with
 * NULL, and returns that mark. With NULL there is none, and RET_FOLDER is the workspace.
 */
static const char *project_find(int root_fd, const char *file, const char *const *marks,
				char ret_folder[static PATH_MAX])
{
	char path[PATH_MAX];
	struct stat status;

	text_copy(ret_folder, PATH_MAX, file);
	while (*ret_folder) {
		path_pop(ret_folder);
		for (const char *const *mark = marks; *mark; mark++) {
			if (path_join(path, ret_folder, *mark) == 0 &&
			    fstatat(root_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
				return *mark;
		}
	}
	return NULL;
}

static bool find_folder_of_mark(int root_fd, const char *file, const char *const *marks,
				char ret_folder[static PATH_MAX])
{
	const char *mark = project_find(root_fd, file, marks, ret_folder);

	if (!mark || path_push(ret_folder, mark) < 0)
		return false;
	path_pop(ret_folder);
	return true;
}

/* The programs of the nearest venv above FILE, as a workspace path. */
static bool project_find_venv_bin(int root_fd, const char *file, char ret_bin[static PATH_MAX])
{
	static const char *const marks[] = { ".venv/pyvenv.cfg", "venv/pyvenv.cfg",
					     "env/pyvenv.cfg", NULL };

	return find_folder_of_mark(root_fd, file, marks, ret_bin) && path_push(ret_bin, "bin") >= 0;
}

/* The same for the nearest node_modules that has PROGRAM. */
static bool project_find_node_bin(int root_fd, const char *file, const char *program,
				  char ret_bin[static PATH_MAX])
{
	char mark[PATH_MAX];

	return path_join(mark, "node_modules/.bin", program) == 0 &&
	       find_folder_of_mark(root_fd, file, (const char *[]){ mark, NULL }, ret_bin);
}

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
static const char *last_error_line(char *complaints)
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

/* Says why a program ended with no report that counts, and what to do about it. Always fails. */
static int explain_failure(const struct program *program, const struct config *config,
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
			name, last_error_line(capture->complaints),
			setting_key(SETTING_ALLOWED_LINK_TARGETS));
	return error_set(
		error, -ECHILD,
		"%s ended with status %d and no result (%.250s); run it by itself to see why", name,
		WEXITSTATUS(status), last_error_line(capture->complaints));
}

#define MAX_REPORT_BYTES (16 * MIB)
#define MAX_JAILS 4 /* at once, since each may take all of maxCheckerMemoryBytes */
#define CANCELLATION_POLL_NS (50 * NS_PER_MS)
#define NODE_HEAP_PERCENT 70

/* A jail's spec, and all that it points to. */
struct program_plan {
	struct jail_spec spec;
	struct workspace_overlay overlay;
	const char *command[COUNT_OF(((struct program *)NULL)->arguments) + 2];
	char program[PATH_MAX];
	char folder[PATH_MAX];
	char file[PATH_MAX];
};

static sem_t free_jails;

static void count_jails(void)
{
	sem_init(&free_jails, 0, MAX_JAILS);
}

static int await_turn(const atomic_bool *cancelled)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, count_jails);
	while (!cancelled || !*cancelled) {
		const struct timespec until =
			timespec_from_ns(clock_wall_ns() + CANCELLATION_POLL_NS);

		if (sem_timedwait(&free_jails, &until) == 0)
			return 0;
	}
	return -ECANCELED;
}

static void prefer_projects_programs(struct program_plan *plan, const struct program *program,
				     const struct check *check)
{
	const char *workspace = check->config->workspace_root;
	const int root_fd = check->host->root_fd;
	char folder[PATH_MAX];
	char bin[PATH_MAX];

	if (project_find_node_bin(root_fd, check->file->path, plan->command[0], folder) &&
	    path_join(bin, workspace, folder) == 0)
		environment_prepend_path(&plan->spec.environment, bin);

	if (!project_find_venv_bin(root_fd, check->file->path, folder) ||
	    path_join(bin, workspace, folder) < 0)
		return;
	environment_prepend_path(&plan->spec.environment, bin);
	if (program->is_venvs && path_join(plan->program, bin, plan->command[0]) == 0)
		plan->command[0] = plan->program;
}

static void set_variables(struct jail_spec *spec)
{
	struct environment *environment = &spec->environment;
	char heap[64];

	environment_inherit(environment);
	environment_set(environment, "PYTHONDONTWRITEBYTECODE", "1");

	/* Node goes by the machine's memory, and would collect its garbage too late. */
	snprintf(heap, sizeof(heap), "--max-old-space-size=%" PRId64,
		 spec->limits.memory_bytes / (int64_t)MIB * NODE_HEAP_PERCENT / 100);
	environment_set(environment, "NODE_OPTIONS", heap);
}

static int lay_out(struct jail_spec *spec, const struct config *config, struct error *error)
{
	const char *workspace = config->workspace_root;
	struct home home;

	layout_guard_own_files(&spec->layout, config);
	layout_guard(&spec->layout, workspace, "the workspace");

	const int r = home_lay_out(spec, NULL, &home, error);
	if (r < 0)
		return r;

	toolchains_lay_out(&spec->layout, &home);
	layout_put(&spec->layout, MOUNT_VIEW, workspace, workspace);
	return 0;
}

static int make_plan(struct program_plan *plan, const struct program *program,
		     const struct check *check, struct error *error)
{
	const struct source_file *file = check->file;
	const struct config *config = check->config;
	struct jail_spec *spec = &plan->spec;
	char project[PATH_MAX];
	size_t count = 0;

	project_find(check->host->root_fd, file->path, program->marks, project);
	if (path_join(plan->folder, config->workspace_root, project) < 0 ||
	    path_join(plan->file, config->workspace_root, file->path) < 0)
		return error_set(error, -ENAMETOOLONG, "the file's path is too long");

	for (; count < COUNT_OF(program->arguments) && program->arguments[count]; count++)
		plan->command[count] = program->arguments[count];
	plan->command[count] = plan->file;
	plan->overlay =
		(struct workspace_overlay){ check->host->view_namespace, config->workspace_root,
					    file->path, file->saved, file->saved_length };
	if (program->needs_plain_text) {
		plan->overlay.bytes = file->text;
		plan->overlay.length = file->length;
	}

	spec->command = (char *const *)plan->command;
	spec->folder = plan->folder;
	spec->overlay = &plan->overlay;
	spec->limits.memory_bytes = config->max_checker_memory_bytes;
	spec->limits.time_ns =
		field_number(config, &settings[program->timeout_setting]) * NS_PER_SECOND;
	set_variables(spec);
	prefer_projects_programs(plan, program, check);
	return lay_out(spec, config, error);
}

static int capture_in_jail(const struct program *program, const struct check *check,
			   struct jail_capture *capture, struct error *error)
{
	struct program_plan plan = { 0 };

	jail_spec_init(&plan.spec);

	int r = make_plan(&plan, program, check, error);
	if (r == 0)
		r = jail_capture(&plan.spec, MAX_REPORT_BYTES, check->host->cancelled, capture,
				 error);

	jail_spec_release(&plan.spec);
	if (r == -EFBIG)
		return error_set(error, r, "%s printed over %zu MiB; run it by itself to see why",
				 program->name, MAX_REPORT_BYTES / MIB);
	return r;
}

int program_run(const struct program *program, const struct check *check, cJSON **ret_report,
		struct error *error)
{
	scoped(jail_capture_release) struct jail_capture capture = { 0 };
	const struct view_namespace *view_namespace = check->host->view_namespace;

	if (view_namespace->fd < 0)
		return error_set(error, view_namespace->fd, "%s", view_namespace->failure.message);
	if (await_turn(check->host->cancelled) < 0)
		return error_set(error, -ECANCELED, "it was cancelled");

	const int r = capture_in_jail(program, check, &capture, error);

	sem_post(&free_jails);
	if (r < 0)
		return r;
	if (!capture.outcome.timed_out && WIFEXITED(capture.outcome.status) &&
	    WEXITSTATUS(capture.outcome.status) <= program->max_status &&
	    json_parse(capture.output, capture.length, ret_report, error) == 0)
		return 0;
	return explain_failure(program, check->config, &capture, error);
}

int program_fail_report(const struct program *program, struct error *error)
{
	return error_set(error, -EBADMSG, "%s printed something other than its report; %s",
			 program->name, program->how_to_install);
}

uint32_t program_number(const cJSON *value)
{
	const double number = cJSON_GetNumberValue(value);

	return number >= 0 && number <= INT32_MAX ? (uint32_t)number : 0;
}
