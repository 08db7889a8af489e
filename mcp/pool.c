/* The worker threads, and the life of a call on one of them. */
#include "mcp/pool.h"

#include <assert.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "control/client.h"
#include "mcp/protocol/arguments.h"
#include "mcp/tools/confirm.h"
#include "mcp/tools/parallel.h"
#include "mcp/tools/workspace.h"
#include "mcp/wait_queue.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* The life of a call: admitted by the guard, checked, run, recorded, and only then answered. */

enum run_outcome {
	RUN_SUCCEEDED,
	RUN_FAILED,
	RUN_DROPPED, /* it was cancelled, and gets no reply */
	RUN_ASKED,   /* it is to be run again after the user's answer */
	RUN_WAITS,   /* or when its wait is over */
};

static int refuse_read_only(struct call *call)
{
	struct denial denial = {
		.code = "READ_ONLY_MODE",
		.rule = "readOnly",
		.reason = "the workspace is read-only",
		.remedy = "ask the user to restart the server without --read-only or readOnly",
	};

	text_copy(denial.source, sizeof(denial.source), call->config->sources[SETTING_READ_ONLY]);
	return call_deny(call, &denial, NULL);
}

static bool would_change_files(const struct call *call)
{
	const char *flag = call->tool->writes_only_with;

	return flag ? call_flag(call, flag) : tool_changes_files(call->tool);
}

static int run_tool(struct call *call)
{
	struct error error;

	if (call->cancelled)
		return -ECANCELED;
	if (call->config->read_only && would_change_files(call))
		return refuse_read_only(call);

	int r = call->schema ? arguments_check(call->schema, call->arguments, &error) : 0;
	if (r == -EINVAL)
		return call_fail(call, "VALIDATION_ERROR",
				 "correct the arguments; tools/list has the tool's schema", "%s",
				 error.message);
	if (r < 0)
		return r;
	r = confirm_resume(call);
	if (r < 0)
		return r;
	return call->tool->run(call);
}

static const char *audited_path(const struct call *call, char buffer[static PATH_MAX])
{
	const char *argument = call->tool->path_argument;
	const char *given = argument ? call_string(call, argument) : NULL;

	if (!given)
		return NULL;
	workspace_parse_path(call->config->workspace_root, given, buffer);
	return path_or_dot(buffer);
}

static int record_end(const struct call *call)
{
	const struct denial *failure = &call->failure;

	/* What it read or said is in the audit already, so its answer need not wait for this. */
	if (!*failure->code && (call->tool->effect == TOOL_READS || call->tool->touches_no_file))
		return control_call_end_nowait(call->control);
	if (!*failure->code)
		return control_call_end(call->control, AUDIT_OK, NULL, NULL);
	if (!*failure->rule)
		return control_call_end(call->control, AUDIT_ERROR, failure->code, NULL);
	return control_call_end(call->control, AUDIT_DENIED, failure->code, failure->rule);
}

static int record_begin(struct call *call, struct denial *ret_denial)
{
	char path[PATH_MAX];

	if (call->wait.ticket)
		return control_call_resume(call->control, call->wait.ticket);

	call->wait.began_ns = clock_monotonic_ns();
	if (call->tool->touches_no_file)
		return control_call_begin_uncounted(call->control, call->tool->name, ret_denial);
	return control_call_begin(call->control, call->tool->name, audited_path(call, path),
				  ret_denial);
}

/* Fails only when the guard cannot record the call. */
static int run_recorded(struct call *call)
{
	struct denial denial;

	int r = record_begin(call, &denial);
	if (r < 0)
		return r;
	if (r > 0) {
		call_deny(call, &denial, NULL);
		return 0;
	}

	r = run_tool(call);
	if (call->wait.is_wanted)
		return 0;

	call->wait.ticket = 0;
	if (r < 0 && !*call->failure.code)
		call_fail_errno(call, r, NULL);
	return record_end(call);
}

/* Runs CALL on this thread. CALL->control is a negative errno if the guard was not reached. */
static enum run_outcome run_call(struct call *call)
{
	confirm_withdraw(call);

	const int r = call->control < 0 ? call->control : run_recorded(call);
	if (call->wait.is_wanted)
		return RUN_WAITS;
	if (call->cancelled)
		return RUN_DROPPED;
	if (r < 0)
		call->failure = failure_from_errno(r);
	else if (call->confirmation.question)
		return confirm_ask(call) ? RUN_ASKED : RUN_FAILED;

	call->reply(call);
	return *call->failure.code ? RUN_FAILED : RUN_SUCCEEDED;
}

static_assert(POOL_MAX_WORKERS + PARALLEL_MAX_EXTRA_THREADS <= CONTROL_MAX_CONNECTIONS,
	      "each thread has a connection");

struct pool_job {
	struct call call; /* first, so that a call leads to its job */
	TAILQ_ENTRY(pool_job) link;
};

TAILQ_HEAD(jobs, pool_job);

struct pool {
	const struct workspace_view *view;
	int finished_fd;
	struct wait_queue wait_queue;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct jobs jobs; /* oldest first, so the running ones precede the queued */
	struct pool_job *first_queued;
	struct jobs asking;  /* these wait for the user, and take up no worker */
	struct jobs waiting; /* nor do these */
	size_t job_count;
	size_t waiting_count;
	size_t job_bytes;
	pthread_t workers[POOL_MAX_WORKERS];
	size_t worker_count;
	size_t live_worker_count;
	bool finishing;
};

static void job_end_wait(struct call *call, void *context);

int pool_new(const struct workspace_view *view, struct pool **ret_pool)
{
	auto_free struct pool *pool = malloc(sizeof(*pool));
	if (!pool)
		return -ENOMEM;

	*pool = (struct pool){
		.view = view,
		.finished_fd = checked(eventfd(0, EFD_CLOEXEC)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	if (pool->finished_fd < 0)
		return pool->finished_fd;

	TAILQ_INIT(&pool->jobs);
	TAILQ_INIT(&pool->asking);
	TAILQ_INIT(&pool->waiting);
	wait_queue_init(&pool->wait_queue, job_end_wait, pool);
	*ret_pool = take_ptr(&pool);
	return 0;
}

/*
 * NULL tells the worker to end. None does while there is a job: the guard gives up a waiting call
 * when the connection on which it paused is closed.
 */
static struct pool_job *job_take(struct pool *pool)
{
	HOLD(&pool->lock);

	while (!pool->first_queued && (!pool->finishing || pool->job_count > 0))
		pthread_cond_wait(&pool->changed, &pool->lock);

	struct pool_job *job = pool->first_queued;
	if (job)
		pool->first_queued = TAILQ_NEXT(job, link);
	else if (--pool->live_worker_count == 0)
		eventfd_write(pool->finished_fd, 1);
	return job;
}

static void job_remove(struct pool *pool, struct pool_job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	pool->job_count--;
	pool->job_bytes -= job->call.request.bytes;
	if (pool->finishing && pool->job_count == 0)
		pthread_cond_broadcast(&pool->changed);
}

static void job_enqueue(struct pool *pool, struct pool_job *job)
{
	ASSERT_HELD(&pool->lock);

	TAILQ_INSERT_TAIL(&pool->jobs, job, link);
	if (!pool->first_queued)
		pool->first_queued = job;
}

/* Queues the jobs that have no more reason to wait for the user. */
static void resume_jobs(struct pool *pool)
{
	ASSERT_HELD(&pool->lock);

	for (struct pool_job *job = TAILQ_FIRST(&pool->asking), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (pool->finishing || job->call.cancelled ||
		    job->call.confirmation.consent != CONSENT_PENDING) {
			TAILQ_REMOVE(&pool->asking, job, link);
			job_enqueue(pool, job);
			pthread_cond_signal(&pool->changed);
		}
	}
}

static void job_set_aside(struct pool *pool, struct pool_job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	TAILQ_INSERT_TAIL(&pool->asking, job, link);
	resume_jobs(pool); /* the answer may have come already */
}

static void job_begin_wait(struct pool *pool, struct pool_job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	TAILQ_INSERT_TAIL(&pool->waiting, job, link);
	pool->waiting_count++;
}

static void job_end(struct pool *pool, struct pool_job *job, bool has_succeeded)
{
	const struct call *call = &job->call;

	/* The answer leaves last, so a client that has it finds room for its next call. */
	job_remove(pool, job);

	const bool was_written = rpc_release(&call->request);
	if (call->settle)
		call->settle(call, has_succeeded && was_written);
	free(job);
}

static int connect_to_guard(const struct pool *pool)
{
	struct error error;

	const int control = workspace_view_connect(pool->view, &error);
	if (control < 0) {
		log_line("%s", error.message);
		return -ECONNRESET;
	}
	return control;
}

static void *worker_main(void *context)
{
	struct pool *pool = context;
	auto_close int control = -EBADF;

	for (struct pool_job *job; (job = job_take(pool));) {
		if (control < 0)
			control = connect_to_guard(pool);
		job->call.view = pool->view;
		job->call.control = control;

		const enum run_outcome outcome = run_call(&job->call);
		call_clear(&job->call);
		if (outcome == RUN_ASKED) {
			job_set_aside(pool, job);
		} else if (outcome == RUN_WAITS) {
			job_begin_wait(pool, job);
			wait_queue_add(&pool->wait_queue, &job->call);
		} else {
			job_end(pool, job, outcome == RUN_SUCCEEDED);
		}
	}
	return NULL;
}

/* Finds a worker for one more job. Fails only if there is none at all. */
static int worker_provide(struct pool *pool)
{
	ASSERT_HELD(&pool->lock);

	if (pool->job_count - pool->waiting_count < pool->worker_count ||
	    pool->worker_count == POOL_MAX_WORKERS || pool->finishing)
		return 0;

	const int r = -pthread_create(&pool->workers[pool->worker_count], NULL, worker_main, pool);
	if (r < 0)
		return pool->worker_count > 0 ? 0 : r;

	pool->worker_count++;
	pool->live_worker_count++;
	return 0;
}

static void job_end_wait(struct call *call, void *context)
{
	struct pool_job *job = (struct pool_job *)call;
	struct pool *pool = context;
	HOLD(&pool->lock);

	worker_provide(pool);
	TAILQ_REMOVE(&pool->waiting, job, link);
	pool->waiting_count--;
	job_enqueue(pool, job);
	pthread_cond_signal(&pool->changed);
}

static int job_add(struct pool *pool, struct pool_job *job)
{
	const size_t bytes = job->call.request.bytes;
	HOLD(&pool->lock);

	if (pool->job_count == POOL_MAX_CALLS || pool->job_bytes + bytes > POOL_MAX_BYTES)
		return -EBUSY;

	const int r = worker_provide(pool);
	if (r < 0)
		return r;

	rpc_hold(&job->call.request);
	job_enqueue(pool, job);
	pool->job_count++;
	pool->job_bytes += bytes;
	return 0;
}

int pool_submit(struct pool *pool, const struct call *call)
{
	struct pool_job *job = malloc(sizeof(*job));
	if (!job)
		return -ENOMEM;
	job->call = *call;

	const int r = job_add(pool, job);
	if (r < 0)
		free(job);
	else
		pthread_cond_signal(&pool->changed);
	return r;
}

static void answer_among(const struct jobs *jobs, unsigned question_id, enum consent consent)
{
	struct pool_job *job;

	TAILQ_FOREACH(job, jobs, link) {
		struct confirmation *confirmation = &job->call.confirmation;
		enum consent expected = CONSENT_PENDING;

		if (confirmation->question_id == question_id)
			atomic_compare_exchange_strong(&confirmation->consent, &expected, consent);
	}
}

void pool_answer(struct pool *pool, unsigned question_id, enum consent consent)
{
	HOLD(&pool->lock);

	answer_among(&pool->jobs, question_id, consent);
	answer_among(&pool->asking, question_id, consent);
	resume_jobs(pool);
}

static void cancel_among(const struct jobs *jobs, const struct rpc_id *id)
{
	struct pool_job *job;

	TAILQ_FOREACH(job, jobs, link)
		if (!id || text_equal(job->call.request.id.text, id->text))
			job->call.cancelled = true;
}

void pool_cancel(struct pool *pool, const struct rpc_id *id)
{
	HOLD(&pool->lock);

	cancel_among(&pool->jobs, id);
	cancel_among(&pool->asking, id);
	cancel_among(&pool->waiting, id);
	wait_queue_wake(&pool->wait_queue);
	resume_jobs(pool);
}

int pool_finish(struct pool *pool)
{
	wait_queue_close(&pool->wait_queue);
	HOLD(&pool->lock);

	pool->finishing = true;
	resume_jobs(pool);
	pthread_cond_broadcast(&pool->changed);
	if (pool->live_worker_count == 0)
		eventfd_write(pool->finished_fd, 1);
	return pool->finished_fd;
}

void pool_free(struct pool *pool)
{
	pool_cancel(pool, NULL);
	pool_finish(pool);
	for (size_t i = 0; i < pool->worker_count; i++)
		pthread_join(pool->workers[i], NULL);
	close(pool->finished_fd);
	free(pool);
}
