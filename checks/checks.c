#include "checks/checks.h"

#include "checks/cache.h"
#include "checks/core/silence.h"
#include "checks/core/syntax.h"
#include "checks/custom/custom.h"
#include "checks/python/python.h"
#include "checks/security/secrets/redact.h"
#include "checks/unknown.h"

/* For a smaller file, waking a core and moving the tree to its cache costs all that is gained. */
#define MIN_BYTES_FOR_THREADS (64 * KIB)

/* What all jobs share of a file, and why it could not be opened or parsed, if so. */
struct subject {
	struct source_file file;
	struct secrets secrets;
	int outcome;
	struct error error;
};

static void subject_release(struct subject *subject)
{
	source_close(&subject->file);
	secrets_release(&subject->secrets);
}

/* One part of a checker, at work on a file. */
struct job {
	const struct checker *checker;
	const char *program; /* NULL for the in-process part */
	const struct subject *subject;
	struct check check;
	int outcome;
	bool has_thread;
	pthread_t thread;
	struct error error;
};

struct jobs {
	struct job items[CHECKER_COUNT];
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

static struct check check_of(const struct checks *checks, const struct subject *subject,
			     struct check_host *host)
{
	return (struct check){ .checks = checks,
			       .config = checks->config,
			       .file = &subject->file,
			       .secrets = &subject->secrets,
			       .host = host };
}

/* With a HOST the programs that take LANGUAGE, else the in-process parts. */
static void plan(const struct checks *checks, const struct subject *subject, enum language language,
		 struct check_host *host, struct jobs *jobs)
{
	for (const struct checker *checker = checkers; checker < checkers + CHECKER_COUNT;
	     checker++) {
		if (checker_applies(checker, checks->config, language) &&
		    (host ? checker_has_program(checker, checks->config)
			  : checker->inspect != NULL))
			jobs->items[jobs->count++] = (struct job){
				.checker = checker,
				.program = host ? checker->program : NULL,
				.subject = subject,
				.check = check_of(checks, subject, host),
			};
	}
}

static void *work(void *context)
{
	struct job *job = context;
	check_function *function = job->program ? job->checker->consult : job->checker->inspect;

	job->error = job->subject->error;
	job->outcome = job->subject->outcome ?: function(&job->check, &job->error);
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
	struct check check = check_of(checks, subject, NULL);

	if (!subject->file.tree)
		return 0;

	syntax_check(&check);
	if (subject->file.language == LANGUAGE_PYTHON)
		python_check_syntax(&check);
	result->has_syntax_error = check.has_syntax_error;
	result->findings = check.findings;
	return check.failure == -ENOMEM ? -ENOMEM : 0;
}

static void start(struct jobs *jobs, size_t first)
{
	for (struct job *job = jobs->items + first; job < jobs->items + jobs->count; job++)
		job->has_thread = pthread_create(&job->thread, NULL, work, job) == 0;
}

/* A job that has no thread is done here. */
static int finish(struct jobs *jobs, struct check_result *result)
{
	int r = 0;

	for (struct job *job = jobs->items; job < jobs->items + jobs->count; job++) {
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
	struct jobs jobs = { 0 };

	plan(checks, subject, subject->file.language, NULL, &jobs);
	if (subject->file.length >= MIN_BYTES_FOR_THREADS)
		start(&jobs, 1);

	const int r = inspect_syntax(checks, subject, result);
	return finish(&jobs, result) ?: r ?: secrets_redact(&subject->secrets, result);
}

/* Programs need the tree only to tell which of their findings a comment silences. */
static int prepare(const struct check_request *request, bool is_only_for_programs,
		   struct subject *subject, struct error *error)
{
	struct source_file *file = &subject->file;

	subject->outcome =
		source_open(request->path, request->bytes, request->length, file, &subject->error);
	if (subject->outcome == -EILSEQ && file->language == LANGUAGE_TEXT)
		return error_set(error, -EILSEQ, "%s", subject->error.message);
	if (subject->outcome < 0)
		return 0;

	if (!is_only_for_programs || silence_is_possible(file))
		subject->outcome = source_parse(file, &subject->error);
	return secrets_find(file->path, file->text, file->length, &subject->secrets);
}

static int run(struct checks *checks, const struct check_request *request,
	       struct check_result *result, struct error *error)
{
	scoped(subject_release) struct subject subject = { 0 };
	struct jobs programs = { 0 };

	if (request->host)
		plan(checks, &subject, language_of(request->path), request->host, &programs);

	const int cached = check_cache_get(checks->cache, request, result);
	if (cached < 0 || (cached && programs.count == 0))
		return MIN(cached, 0);

	int r = prepare(request, cached, &subject, error);
	if (r < 0)
		return r;

	start(&programs, 0);
	r = cached ? 0 : inspect(checks, &subject, result);

	/* What stopped a checker may have been passing, such as a busy machine. */
	if (r == 0 && !cached && subject.outcome == 0 && result->not_run_count == 0)
		check_cache_put(checks->cache, request, result);
	r = finish(&programs, result) ?: r;
	return r == 0 && programs.count > 0 ? secrets_redact(&subject.secrets, result) : r;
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
