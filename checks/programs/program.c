#include "checks/programs/program.h"

#include <inttypes.h>
#include <semaphore.h>
#include <sys/wait.h>

#include "checks/programs/ending.h"

#include "checks/programs/project.h"
#include "jail/tree/layout.h"
#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/config/value.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_REPORT_BYTES (16 * MIB)
#define MAX_JAILS 4 /* at once, since each may take all of maxCheckerMemoryBytes */
#define CANCELLATION_POLL_NS (50 * NS_PER_MS)
#define NODE_HEAP_PERCENT 70

/* A jail's spec, and all that it points to. */
struct plan {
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

static void prefer_projects_programs(struct plan *plan, const struct program *program,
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

static int make_plan(struct plan *plan, const struct program *program, const struct check *check,
		     struct error *error)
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
	struct plan plan = { 0 };

	jail_spec_init(&plan.spec);

	const int r = make_plan(&plan, program, check, error)
			      ?: jail_capture(&plan.spec, MAX_REPORT_BYTES, check->host->cancelled,
					      capture, error);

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
	return ending_explain(program, check->config, &capture, error);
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
