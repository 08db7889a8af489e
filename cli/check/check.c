#include "checks/custom/custom.h"
#include "cli/check/choice.h"
#include "cli/check/report.h"
#include "cli/check/targets.h"
#include "cli/check/work.h"
#include "policy/rules.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static const struct format {
	const char *name;
	int (*print)(const struct report *report);
} formats[] = {
	{ "text", report_as_text },
	{ "json", report_as_json },
	{ "sarif", report_as_sarif },
};

static const struct format *find_format(const struct invocation *invocation, struct error *error)
{
	const char *name = invocation_option(invocation, "format");

	if (name && invocation->json && strcasecmp(name, "json") != 0) {
		error_write(error, 0, "--json and --format %.20s disagree; keep one", name);
		return NULL;
	}
	name = name ?: invocation->json ? "json" : "text";
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(formats[i].name, name) == 0)
			return &formats[i];
	error_write(error, 0, "unknown format \"%.20s\"; use text, json or sarif", name);
	return NULL;
}

static bool has_programs(const struct config *config)
{
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		if (checker_has_program(&checkers[i], config))
			return true;
	return false;
}

static int check_all(const struct work *work, const struct targets *targets, bool fixes,
		     struct error *error)
{
	progress_start(work->progress, "listing files");
	int r = targets_walk(targets, work->access, work->files);
	progress_stop(work->progress);
	if (r < 0)
		return error_wrap(error, r, "cannot list the files");

	if (fixes) {
		progress_start(work->progress, "fixing files");
		work_check(work, NULL);
		r = work_fix(work, error);
		progress_stop(work->progress);
		if (r < 0)
			return r;
	}

	const bool runs_programs = work->access->view.runs_programs;
	struct check_host host =
		runs_programs ? access_host(work->access) : (struct check_host){ 0 };

	progress_start(work->progress, "checking files");
	work_check(work, runs_programs ? &host : NULL);
	progress_stop(work->progress);
	return 0;
}

static enum exit_code conclude(const struct format *format, const struct checks *checks,
			       const struct checked_files *files)
{
	const struct report report = { checks, files, files_total(files) };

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
				    const struct targets *targets, const struct format *format)
{
	const bool fixes = invocation_option(invocation, "fix");
	auto_access struct access access = ACCESS_INIT;
	auto_checks struct checks *checks = NULL;
	auto_files struct checked_files files = { 0 };
	struct progress progress = { 0 };
	struct error error;

	if (access_open(&access, config, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	if (choice_apply(invocation_option(invocation, "checkers"), config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	if (access_start(&access, fixes, has_programs(config), &error) < 0 ||
	    checks_open(config, &checks, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);

	/* An agent could not mend the person's rule files, so it still gets the other answers. */
	if (!access.view.is_jailed && !check_name_is_disabled(config, CUSTOM_RULES) &&
	    custom_rules_verify(checks->custom_rules, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	const struct work work = { &access, checks, &files, &progress };
	if (check_all(&work, targets, fixes, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);
	return conclude(format, checks, &files);
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	auto_targets struct targets targets = { 0 };
	struct error error;

	const struct format *format = find_format(invocation, &error);
	if (!format || invocation_load_config(invocation, NULL, &config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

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
