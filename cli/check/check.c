/* The command `wardfs check`. Its fixes are written as the MCP tools write, through a view. */
#include "checks/workspace/choice.h"
#include "checks/workspace/files.h"
#include "checks/workspace/targets.h"
#include "cli/check/report.h"
#include "cli/run_selection.h"
#include "control/client.h"
#include "mcp/tools/replace.h"
#include "policy/rules.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/*
 * Reads --run, which may also find that the workspace is a folder further up, and then replaces
 * CONFIG. It prints what is wrong itself.
 */
static enum exit_code targets_add_run(struct check_targets *targets,
				      const struct invocation *invocation, struct config **config)
{
	const char *run = invocation_option(invocation, "run");
	auto_run_selection struct run_selection selected = RUN_SELECTION_INIT;
	auto_history struct history *history = NULL;
	struct invocation of_run = *invocation;
	struct error error;

	if (!run)
		return EXIT_OK;
	if (!text_equal(run, "last") && !parse_run_number(run)) {
		log_line("--run takes a number from wardfs runs, or \"last\", not \"%.80s\"", run);
		return EXIT_USAGE;
	}
	of_run.operand_count = !text_equal(run, "last");
	of_run.operands = (char *[]){ of_run.operand_count ? (char *)run : NULL, NULL };

	enum exit_code code = run_selection_open(&of_run, &selected);
	if (code == EXIT_OK)
		code = run_selection_select(&of_run, &selected);
	if (code != EXIT_OK)
		return code;
	if (!selected.query.run)
		return EXIT_USAGE;

	int r = history_load(&selected.journal, &selected.query, &history, &error);
	if (r == 0 && (r = check_targets_add_changes(targets, history)) < 0)
		error_wrap(&error, r, "cannot list the run's changes");
	if (r == 0 && !text_equal((*config)->workspace_root, selected.journal.workspace)) {
		config_free(take_ptr(config));
		r = invocation_load_other_config(invocation, selected.journal.workspace, config,
						 &error);
	}

	return r < 0 ? run_selection_fail(r, &error) : EXIT_OK;
}

/* Without operands, the whole workspace is meant. */
static int targets_add_operands(struct check_targets *targets, const struct invocation *invocation,
				const char *workspace, struct error *error)
{
	int r = 0;

	if (invocation->operand_count == 0)
		return check_targets_add_path(targets, workspace, workspace, error);

	for (int i = 0; r == 0 && i < invocation->operand_count; i++)
		r = check_targets_add_path(targets, invocation->operands[i], workspace, error);
	return r;
}

#define CALL_NAME "check"

struct file_fix {
	struct checks *checks;
	int count;
};

/* Reads the file again, since it may have changed after the check. */
static int fix_held_file(struct call *call, const struct held_file *file, void *context)
{
	struct file_fix *fix = context;
	auto_bytes struct bytes fixed = { 0 };
	auto_free char *bytes = NULL;
	struct error error;

	const ssize_t length = held_file_exists(file)
				       ? file_read_all(file->fd, SOURCE_MAX_BYTES, &bytes)
				       : -ENOENT;
	if (length < 0)
		return (int)length;

	const struct check_request request = { .path = file->path,
					       .bytes = bytes,
					       .length = (size_t)length };
	fix->count = checks_fix(fix->checks, &request, &fixed, &error);
	if (fix->count < 0)
		return call_fail(call, "FIX_FAILED", "edit the file yourself", "%s", error.message);
	return fixed.data ? replace_held_file(call, file, fixed.data, fixed.length) : 0;
}

static int fix_file(const struct check_work *work, struct checked_file *file)
{
	const struct check_access *access = work->access;
	struct file_fix fix = { work->checks, 0 };
	scoped(call_clear) struct call call = { .config = access->config,
						.view = &access->view,
						.root_fd = access->view.root_fd,
						.control = access->control };
	char reason[sizeof(struct error) + 32];

	const int r = hold_file(&call, file->path, HOLD_TO_REVISE, fix_held_file, &fix);
	if (r == 0) {
		file->fixed_count = (size_t)fix.count;
		file->state = FILE_WAITING;
		return 0;
	}
	snprintf(reason, sizeof(reason), "it was not fixed: %s", call.failure.reason);
	file->fix_failure = strdup(reason);
	return file->fix_failure ? 0 : -ENOMEM;
}

static int fix_each(const struct check_work *work)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < work->files->count; i++) {
		if (findings_count(&work->files->items[i].result.findings).fixable > 0)
			r = fix_file(work, &work->files->items[i]);
		progress_set(work->progress, i + 1, work->files->count);
	}
	return r;
}

/*
 * Fixes the checked files that have fixable findings, as one call of a view, so that it is in the
 * audit and the journal. Those that it changed are waiting again.
 */
static int fix_files(const struct check_work *work, struct error *error)
{
	struct denial denial;

	if (checked_files_total(work->files).fixable == 0)
		return 0;

	int r = check_access_open_view(work->access, error);
	if (r < 0)
		return r;

	const int control = work->access->control;
	r = control_call_begin(control, CALL_NAME, NULL, &denial);
	if (r > 0)
		return error_set(error, -EACCES, "cannot fix anything: %s; %s", denial.reason,
				 denial.remedy);

	if (r == 0)
		r = fix_each(work);
	if (r == 0)
		r = control_call_end(control, AUDIT_OK, NULL, NULL);
	return r < 0 ? error_wrap(error, r, "cannot finish the fixes") : 0;
}

static const struct report_format {
	const char *name;
	int (*print)(const struct check_summary *report);
} formats[] = {
	{ "text", report_as_text },
	{ "json", report_as_json },
	{ "sarif", report_as_sarif },
};

static const struct report_format *find_format(const struct invocation *invocation,
					       struct error *error)
{
	const char *name = invocation_option(invocation, "format");

	if (name && invocation->json && strcasecmp(name, "json") != 0) {
		error_write(error, 0, "--json and --format %.20s disagree; keep one", name);
		return NULL;
	}
	if (!name)
		name = invocation->json ? "json" : "text";
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(formats[i].name, name) == 0)
			return &formats[i];
	error_write(error, 0, "unknown format \"%.20s\"; use text, json or sarif", name);
	return NULL;
}

static int check_all(const struct check_work *work, const struct check_targets *targets, bool fixes,
		     struct error *error)
{
	progress_start(work->progress, "listing files");
	int r = check_targets_walk(targets, work->access, work->files);
	progress_stop(work->progress);
	if (r < 0)
		return error_wrap(error, r, "cannot list the files");

	if (fixes) {
		progress_start(work->progress, "fixing files");
		check_files(work, NULL);
		r = fix_files(work, error);
		progress_stop(work->progress);
		if (r < 0)
			return r;
	}

	const bool runs_programs = work->access->view.runs_programs;
	struct check_host host =
		runs_programs ? check_access_host(work->access) : (struct check_host){ 0 };

	progress_start(work->progress, "checking files");
	check_files(work, runs_programs ? &host : NULL);
	progress_stop(work->progress);
	return 0;
}

static enum exit_code conclude(const struct report_format *format, const struct checks *checks,
			       const struct checked_files *files)
{
	const struct check_summary report = { checks, files, checked_files_total(files) };

	const int r = format->print(&report);
	if (r < 0) {
		log_line("cannot print the result: %s", strerror(-r));
		return EXIT_EXECUTION;
	}
	if (report.totals.of_severity[SEVERITY_ERROR])
		return EXIT_VALIDATION;
	return report.totals.omissions ? EXIT_EXECUTION : EXIT_OK;
}

static enum exit_code check_targets(const struct invocation *invocation, struct config *config,
				    const struct check_targets *targets,
				    const struct report_format *format)
{
	const bool fixes = invocation_option(invocation, "fix");
	auto_check_access struct check_access access = CHECK_ACCESS_INIT;
	auto_checks struct checks *checks = NULL;
	auto_checked_files struct checked_files files = { 0 };
	struct progress progress = { 0 };
	struct error error;

	if (check_access_open(&access, config, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	if (checkers_choose(invocation_option(invocation, "checkers"), config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	if (check_access_start(&access, fixes, checkers_run_programs(config), &error) < 0 ||
	    checks_open(config, &checks, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);

	/* An agent could not mend the person's rule files, so it still gets the other answers. */
	if (!access.view.is_jailed && checks_verify_rules(checks, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	const struct check_work work = { &access, checks, &files, &progress };
	if (check_all(&work, targets, fixes, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return conclude(format, checks, &files);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	auto_check_targets struct check_targets targets = { 0 };
	struct error error;

	const struct report_format *format = find_format(invocation, &error);
	if (!format || invocation_load_config(invocation, NULL, &config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	if (checks_absence) {
		log_line("%s", checks_absence);
		return EXIT_EXECUTION;
	}

	const enum exit_code code = targets_add_run(&targets, invocation, &config);
	if (code != EXIT_OK)
		return code;
	if (rules_check(config, &error) < 0 ||
	    targets_add_operands(&targets, invocation, config->workspace_root, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	return check_targets(invocation, config, &targets, format);
}

const struct command command_check = {
	.name = "check",
	.operands = "[PATH...]",
	.max_operands = INT_MAX,
	.summary = "Check code for secrets, injection, types and docstrings; exit with 3 on errors",
	.example = "wardfs check --run last",
	.options =
		(const struct command_option[]){
			{ "run", 0, "RUN",
			  "Only the files that this run changed: a number, or last." },
			{ "fix", 0, NULL,
			  "Apply the fixes, as a run that wardfs undo takes back." },
			{ "format", 0, "FORMAT", "text (the default), json or sarif." },
			{ "checkers", 0, "NAME,...",
			  "all, or some of security-scanner, type-enforcer, doc-validator and "
			  "custom-rules, which are the default, and the slower pyright and "
			  "test-coverage." },
			{ 0 },
		},
	.run = run,
};
