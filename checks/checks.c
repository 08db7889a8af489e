/*
 * Runs the table of checkers on one file, with the cache in front; applies fixes; compares results.
 */
#include "checks/checks.h"

#include <ctype.h>
#include <strings.h>

#include "checks/cache.h"
#include "checks/core/check.h"
#include "checks/core/finding.h"
#include "checks/core/parse.h"
#include "checks/custom_rules.h"
#include "checks/python/python.h"
#include "checks/result.h"
#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/fs/path_map.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define PYRIGHT_RULE_PREFIX "report"

const char *const checks_absence = NULL;

static const enum setting_id rule_lists[] = {
	SETTING_DISABLED_RULES,
	SETTING_ERROR_RULES,
	SETTING_WARNING_RULES,
	SETTING_INFO_RULES,
};

static void warn_if_unknown(const struct checks *checks, const struct setting *setting,
			    const struct config_item *item)
{
	struct spelling spelling = { .typed = item->text };

	if (text_after(item->text, PYRIGHT_RULE_PREFIX) ||
	    custom_rules_find(checks->custom_rules, item->text))
		return;

	for (size_t i = 0; i < CHECK_RULE_COUNT; i++)
		spelling_offer(&spelling, check_rules[i].name);
	for (size_t i = 0; i < CHECKER_COUNT; i++) {
		spelling_offer(&spelling, checkers[i].name);
		if (checkers[i].program && setting->id == SETTING_DISABLED_RULES)
			spelling_offer(&spelling, checkers[i].program);
	}
	if (strcasecmp(spelling.nearest, item->text) != 0)
		log_line("%s: %s: there is no rule \"%s\"; the nearest is \"%s\"", item->source,
			 setting->key, item->text, spelling.nearest);
}

/* Warns of each name in the settings' lists of rules that is no rule, checker or program. */
static void warn_of_unknown_names(const struct checks *checks)
{
	for (size_t i = 0; i < COUNT_OF(rule_lists); i++) {
		const struct setting *setting = &settings[rule_lists[i]];
		const struct config_list *list = field_list(checks->config, setting);

		for (size_t n = 0; n < list->count; n++)
			warn_if_unknown(checks, setting, &list->items[n]);
	}
}

/* For a smaller file, waking a core and moving the tree to its cache costs all that is gained. */
#define MIN_BYTES_FOR_THREADS (64 * KIB)

/* What all jobs share of a file, and why it could not be opened or parsed, if so. */
struct prepared_file {
	struct source_file file;
	struct secrets secrets;
	int outcome;
	struct error error;
};

static void prepared_file_release(struct prepared_file *prepared)
{
	source_free_tree(&prepared->file);
	source_close(&prepared->file);
	secrets_release(&prepared->secrets);
}

/* One part of a checker, at work on a file. */
struct checker_job {
	const struct checker *checker;
	const char *program; /* NULL for the in-process part */
	const struct prepared_file *prepared;
	struct check check;
	int outcome;
	bool has_thread;
	pthread_t thread;
	struct error error;
};

struct checker_jobs {
	struct checker_job items[CHECKER_COUNT];
	size_t count;
};

int checks_open(const struct config *config, struct checks **ret_checks, struct error *error)
{
	auto_checks struct checks *checks = calloc(1, sizeof(*checks));

	if (!checks || !(checks->cache = check_cache_new()) ||
	    custom_rules_load(config, &checks->custom_rules) < 0)
		return error_wrap(error, -ENOMEM, "cannot prepare the checks");
	checks->config = config;
	warn_of_unknown_names(checks);
	*ret_checks = take_ptr(&checks);
	return 0;
}

void checks_close(struct checks *checks)
{
	if (checks->cache)
		check_cache_free(checks->cache);
	if (checks->custom_rules)
		custom_rules_free(checks->custom_rules);
	free(checks);
}

int checks_verify_rules(struct checks *checks, struct error *error)
{
	if (check_name_is_disabled(checks->config, CUSTOM_RULES))
		return 0;
	return custom_rules_verify(checks->custom_rules, error);
}

const struct check_rule *checks_find_rule(const struct checks *checks, const char *name)
{
	const struct check_rule *built_in = check_rule_find(name);

	return built_in ? built_in : custom_rules_find(checks->custom_rules, name);
}

static struct check check_of(const struct checks *checks, const struct prepared_file *prepared,
			     struct check_host *host)
{
	return (struct check){ .checks = checks,
			       .config = checks->config,
			       .file = &prepared->file,
			       .secrets = &prepared->secrets,
			       .host = host };
}

/*
 * Adds a job for each checker of LANGUAGE: with a HOST for its program, else for its in-process
 * part.
 */
static void plan_jobs(const struct checks *checks, const struct prepared_file *prepared,
		      enum language language, struct check_host *host, struct checker_jobs *jobs)
{
	for (const struct checker *checker = checkers; checker < checkers + CHECKER_COUNT;
	     checker++) {
		if (checker_applies(checker, checks->config, language) &&
		    (host ? checker_has_program(checker, checks->config)
			  : checker->in_process != NULL))
			jobs->items[jobs->count++] = (struct checker_job){
				.checker = checker,
				.program = host ? checker->program : NULL,
				.prepared = prepared,
				.check = check_of(checks, prepared, host),
			};
	}
}

static void *run_job(void *context)
{
	struct checker_job *job = context;
	check_function *function =
		job->program ? job->checker->with_program : job->checker->in_process;

	job->error = job->prepared->error;
	job->outcome = job->prepared->outcome;
	if (job->outcome == 0)
		job->outcome = function(&job->check, &job->error);
	if (job->check.failure == -E2BIG)
		job->outcome = error_set(&job->error, -E2BIG, "it stopped at %d findings",
					 CHECK_MAX_FINDINGS);
	else if (job->check.failure < 0)
		job->outcome = error_wrap(&job->error, job->check.failure, "it stopped");
	return NULL;
}

static int collect_job(struct checker_job *job, struct check_result *result)
{
	auto_findings struct findings findings = job->check.findings;

	const int r = findings_extend(&result->findings, &findings);
	if (r < 0)
		return r;
	if (job->outcome < 0)
		return check_result_add_not_run(result, job->checker->name, job->program,
						job->error.message);

	result->has_run[job->checker - checkers] = true;
	return 0;
}

static int check_syntax(const struct checks *checks, const struct prepared_file *prepared,
			struct check_result *result)
{
	struct check check = check_of(checks, prepared, NULL);

	if (!prepared->file.tree)
		return 0;

	syntax_check(&check);
	if (prepared->file.language == LANGUAGE_PYTHON)
		python_check_syntax(&check);
	result->has_syntax_error = check.has_syntax_error;
	result->findings = check.findings;
	return check.failure == -ENOMEM ? -ENOMEM : 0;
}

static void start_threads(struct checker_jobs *jobs, size_t first)
{
	for (struct checker_job *job = jobs->items + first; job < jobs->items + jobs->count; job++)
		job->has_thread = pthread_create(&job->thread, NULL, run_job, job) == 0;
}

/* Waits for the jobs and collects their results. A job that has no thread is done here. */
static int finish_jobs(struct checker_jobs *jobs, struct check_result *result)
{
	int r = 0;

	for (struct checker_job *job = jobs->items; job < jobs->items + jobs->count; job++) {
		if (job->has_thread)
			pthread_join(job->thread, NULL);
		else
			run_job(job);

		const int collected = collect_job(job, result);
		if (collected < 0)
			r = collected;
	}
	return r;
}

static int check_in_process(const struct checks *checks, const struct prepared_file *prepared,
			    struct check_result *result)
{
	struct checker_jobs jobs = { 0 };

	plan_jobs(checks, prepared, prepared->file.language, NULL, &jobs);
	if (prepared->file.length >= MIN_BYTES_FOR_THREADS)
		start_threads(&jobs, 1);

	const int r = check_syntax(checks, prepared, result);
	const int finished =
		finish_jobs(&jobs, result); /* even after a failure, to join the threads */

	if (finished < 0)
		return finished;
	if (r < 0)
		return r;
	return check_result_redact(&prepared->secrets, result);
}

/* Programs need the tree only to tell which of their findings a comment silences. */
static int prepare_file(const struct check_request *request, bool is_only_for_programs,
			struct prepared_file *prepared, struct error *error)
{
	struct source_file *file = &prepared->file;

	prepared->outcome =
		source_open(request->path, request->bytes, request->length, file, &prepared->error);
	if (prepared->outcome == -EILSEQ && file->language == LANGUAGE_TEXT)
		return error_set(error, -EILSEQ, "%s", prepared->error.message);
	if (prepared->outcome < 0)
		return 0;

	if (!is_only_for_programs || noqa_is_possible(file))
		prepared->outcome = source_parse(file, &prepared->error);
	return secrets_find(file->path, file->text, file->length, &prepared->secrets);
}

static int run_checkers(struct checks *checks, const struct check_request *request,
			struct check_result *result, struct error *error)
{
	scoped(prepared_file_release) struct prepared_file prepared = { 0 };
	struct checker_jobs programs = { 0 };

	if (request->host)
		plan_jobs(checks, &prepared, language_of(request->path), request->host, &programs);

	const int cached = check_cache_get(checks->cache, request, result);
	if (cached < 0 || (cached && programs.count == 0))
		return MIN(cached, 0);

	int r = prepare_file(request, cached, &prepared, error);
	if (r < 0)
		return r;

	start_threads(&programs, 0);
	r = cached ? 0 : check_in_process(checks, &prepared, result);

	/* An incomplete result is not cached: its cause, such as a busy machine, may pass. */
	if (r == 0 && !cached && prepared.outcome == 0 && result->not_run_count == 0)
		check_cache_put(checks->cache, request, result);

	const int finished = finish_jobs(&programs, result);
	if (finished < 0)
		return finished;
	return r == 0 && programs.count > 0 ? check_result_redact(&prepared.secrets, result) : r;
}

int checks_run(struct checks *checks, const struct check_request *request,
	       struct check_result *ret_result, struct error *error)
{
	*ret_result = (struct check_result){ 0 };

	const int r = run_checkers(checks, request, ret_result, error);
	if (r < 0) {
		check_result_clear(ret_result);
		return r == -ENOMEM ? error_wrap(error, r, "cannot check it") : r;
	}
	findings_sort(&ret_result->findings);
	return 0;
}

/* Fixes go in rounds, since one may lie within another, or become possible only after it. */

#define MAX_ROUNDS 16

static int apply_fixes(const struct check_request *request, const struct findings *findings,
		       struct bytes *ret_fixed, struct error *error)
{
	auto_source struct source_file file = { 0 };

	const int r = source_open(request->path, request->bytes, request->length, &file, error);

	return r < 0 ? r : fix_apply(&file, findings, ret_fixed, error);
}

int checks_fix(struct checks *checks, const struct check_request *request, struct bytes *ret_fixed,
	       struct error *error)
{
	struct check_request latest = { request->path, request->bytes, request->length, NULL };
	auto_bytes struct bytes fixed = { 0 };
	size_t at_first = 0;

	*ret_fixed = (struct bytes){ 0 };
	for (int round = 0;; round++) {
		auto_check_result struct check_result result = { 0 };
		struct bytes next;

		int r = checks_run(checks, &latest, &result, error);
		if (r < 0)
			return r;
		if (result.has_syntax_error && round == 0)
			return 0;
		if (result.has_syntax_error)
			return error_set(error, -EBADMSG,
					 "its fixes would break it, so none was made");

		const size_t fixable = findings_count(&result.findings).fixable;

		if (round == 0)
			at_first = result.findings.count;
		if (fixable == 0 || round == MAX_ROUNDS) {
			*ret_fixed = (struct bytes){ take_ptr(&fixed.data), fixed.length };
			return round == 0 ? 0 : MAX(1, (int)at_first - (int)result.findings.count);
		}

		r = apply_fixes(&latest, &result.findings, &next, error);
		if (r < 0)
			return r;
		bytes_clear(&fixed);
		fixed = next;
		latest.bytes = fixed.data;
		latest.length = fixed.length;
	}
}

/* Telling new findings from those that the file had before a write. */

#define MAX_LINE_BYTES 256 /* that are compared; minified code would cost too much */

struct finding_key {
	char text[1024];
};

struct finding_tally {
	struct path_key key; /* an identity */
	size_t count;
};

static struct finding_key identify(const struct source_file *file, const struct finding *finding)
{
	struct span line = source_line(file, finding->start.line);
	struct finding_key identity;

	for (int i = 0; i < MAX_LINE_BYTES && isblank((unsigned char)file->text[line.start]); i++)
		line.start++;
	line.end = MIN(line.end, line.start + MAX_LINE_BYTES);
	snprintf(identity.text, sizeof(identity.text), "%s\n%s\n%.*s", finding->rule,
		 finding->message, (int)(line.end - line.start), file->text + line.start);
	return identity;
}

/* Counts the findings of the former bytes. If those cannot be checked, every finding is new. */
static int tally_former(struct checks *checks, const struct check_request *request,
			struct path_map *tallies)
{
	auto_check_result struct check_result result = { 0 };
	auto_source struct source_file file = { 0 };
	struct error ignored;

	if (checks_run(checks, request, &result, &ignored) < 0 ||
	    source_open(request->path, request->bytes, request->length, &file, &ignored) < 0)
		return 0;

	for (size_t i = 0; i < result.findings.count; i++) {
		struct finding_tally *tally = path_map_put(
			tallies, identify(&file, &result.findings.items[i]).text, sizeof(*tally));
		if (!tally)
			return -ENOMEM;
		tally->count++;
	}
	return 0;
}

static int drop_tallied(const struct source_file *file, struct path_map *tallies,
			struct findings *findings)
{
	auto_findings struct findings all = *findings;
	int r = 0;

	*findings = (struct findings){ 0 };
	for (size_t i = 0; r == 0 && i < all.count; i++) {
		struct finding_tally *tally =
			path_map_get(tallies, identify(file, &all.items[i]).text);

		if (tally && tally->count > 0)
			tally->count--;
		else
			r = findings_add(findings, &all.items[i]);
	}
	return r;
}

int checks_run_for_new_findings(struct checks *checks, const struct check_request *request,
				const struct bytes *former, struct check_result *ret_result,
				struct error *error)
{
	const struct check_request before = { request->path, former->data, former->length, NULL };
	auto_path_map struct path_map tallies = { 0 };
	auto_source struct source_file file = { 0 };

	int r = checks_run(checks, request, ret_result, error);
	if (r < 0 || ret_result->findings.count == 0 || former->length == 0)
		return r;

	r = source_open(request->path, request->bytes, request->length, &file, error);
	if (r == 0)
		r = tally_former(checks, &before, &tallies);
	if (r == 0)
		r = drop_tallied(&file, &tallies, &ret_result->findings);
	return r < 0 ? error_wrap(error, r, "cannot compare the findings") : 0;
}
