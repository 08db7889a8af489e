#include "checks/checks.h"

#include "checks/cache.h"
#include "checks/core/syntax.h"
#include "checks/custom/custom.h"
#include "checks/python/python.h"
#include "checks/security/secrets/redact.h"
#include "checks/unknown.h"

/* A smaller file is checked in about the time that a thread takes to start. */
#define MIN_BYTES_FOR_THREADS (4 * KIB)

/* One part of a checker, at work on a file. */
struct job {
	const struct checker *checker;
	const char *program; /* NULL for the in-process part */
	struct check check;
	int outcome;
	bool has_thread;
	pthread_t thread;
	struct error error;
};

/* A file, and why it could not be opened or parsed, if so. */
struct subject {
	struct source_file file;
	int outcome;
	struct error error;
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

static struct job job_for(const struct checks *checks, const struct checker *checker,
			  const struct subject *subject)
{
	return (struct job){
		.checker = checker,
		.check = { .checks = checks, .config = checks->config, .file = &subject->file },
		.outcome = subject->outcome,
		.error = subject->error,
	};
}

static void *work(void *context)
{
	struct job *job = context;
	check_function *function = job->program ? job->checker->consult : job->checker->inspect;

	if (job->outcome == 0)
		job->outcome = function(&job->check, &job->error);
	if (job->check.failure == -E2BIG)
		job->outcome = error_set(&job->error, -E2BIG, "it stopped at %d findings",
					 CHECK_MAX_FINDINGS);
	else if (job->check.failure < 0)
		job->outcome = error_wrap(&job->error, job->check.failure, "it stopped");
	return NULL;
}

static int collect(struct job *job, struct check_result *result)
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

static int inspect_syntax(const struct checks *checks, const struct subject *subject,
			  struct check_result *result)
{
	struct check check = job_for(checks, NULL, subject).check;

	if (!subject->file.tree)
		return 0;

	syntax_check(&check);
	if (subject->file.language == LANGUAGE_PYTHON)
		python_check_syntax(&check);
	result->has_syntax_error = check.has_syntax_error;
	result->findings = check.findings;
	return check.failure == -ENOMEM ? -ENOMEM : 0;
}

static void start(struct job *job)
{
	job->has_thread = pthread_create(&job->thread, NULL, work, job) == 0;
}

/* A job that has no thread is done here. */
static int finish(struct job *jobs, size_t count, struct check_result *result)
{
	int r = 0;

	for (struct job *job = jobs; job < jobs + count; job++) {
		if (job->has_thread)
			pthread_join(job->thread, NULL);
		else
			work(job);
		r = collect(job, result) ?: r;
	}
	return r;
}

static int inspect(const struct checks *checks, const struct subject *subject,
		   struct check_result *result)
{
	struct job jobs[CHECKER_COUNT];
	size_t count = 0;

	for (const struct checker *checker = checkers; checker < checkers + CHECKER_COUNT;
	     checker++) {
		if (checker->inspect &&
		    checker_applies(checker, checks->config, subject->file.language))
			jobs[count++] = job_for(checks, checker, subject);
	}
	for (size_t i = 1; i < count && subject->file.length >= MIN_BYTES_FOR_THREADS; i++)
		start(&jobs[i]);

	const int r = inspect_syntax(checks, subject, result);
	return finish(jobs, count, result) ?: r;
}

static size_t start_programs(const struct checks *checks, const struct subject *subject,
			     struct check_host *host, struct job jobs[static CHECKER_COUNT])
{
	size_t count = 0;

	for (const struct checker *checker = checkers; host && checker < checkers + CHECKER_COUNT;
	     checker++) {
		if (!checker->consult ||
		    !checker_applies(checker, checks->config, subject->file.language) ||
		    check_name_is_disabled(checks->config, checker->program))
			continue;

		struct job *job = &jobs[count++];

		*job = job_for(checks, checker, subject);
		job->program = checker->program;
		job->check.host = host;
		start(job);
	}
	return count;
}

static int run(struct checks *checks, const struct check_request *request,
	       struct check_result *result, struct error *error)
{
	struct subject subject = { 0 };
	struct job jobs[CHECKER_COUNT];

	const int cached = check_cache_get(checks->cache, request, result);
	if (cached < 0 || (cached && !request->host))
		return MIN(cached, 0);

	subject.outcome = source_open(request->path, request->bytes, request->length, &subject.file,
				      &subject.error);
	if (subject.outcome == -EILSEQ && subject.file.language == LANGUAGE_TEXT) {
		source_close(&subject.file);
		return error_set(error, -EILSEQ, "%s", subject.error.message);
	}
	if (subject.outcome == 0)
		subject.outcome = source_parse(&subject.file, &subject.error);

	const size_t job_count = start_programs(checks, &subject, request->host, jobs);
	int r = cached ? 0 : inspect(checks, &subject, result) ?: secrets_redact(&subject.file, result);

	/* What stopped a checker may have been passing, such as a busy machine. */
	if (r == 0 && !cached && subject.outcome == 0 && result->not_run_count == 0)
		check_cache_put(checks->cache, request, result);
	r = finish(jobs, job_count, result) ?: r;
	if (r == 0 && job_count > 0)
		r = secrets_redact(&subject.file, result);
	source_close(&subject.file);
	return r;
}

int checks_run(struct checks *checks, const struct check_request *request,
	       struct check_result *ret_result, struct error *error)
{
	*ret_result = (struct check_result){ 0 };

	const int r = run(checks, request, ret_result, error);
	if (r < 0) {
		check_result_clear(ret_result);
		return r == -ENOMEM ? error_wrap(error, r, "cannot check it") : r;
	}
	findings_sort(&ret_result->findings);
	return 0;
}
