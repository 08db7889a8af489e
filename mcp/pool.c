#include "mcp/pool.h"

#include <assert.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "control/client.h"
#include "mcp/crew.h"
#include "mcp/lobby.h"
#include "mcp/runner.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static_assert(POOL_MAX_WORKERS + CREW_MAX_HANDS <= CONTROL_MAX_CONNECTIONS,
	      "each thread has a connection");

struct job {
	struct call call; /* first, so that a call leads to its job */
	TAILQ_ENTRY(job) link;
};

TAILQ_HEAD(jobs, job);

struct pool {
	const struct workspace_view *view;
	int finished_fd;
	struct lobby lobby;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct jobs jobs; /* oldest first, so the running ones precede the queued */
	struct job *first_queued;
	struct jobs asking;   /* these wait for the user, and take up no worker */
	struct jobs in_lobby; /* nor do these */
	size_t job_count;
	size_t lobby_count;
	size_t job_bytes;
	pthread_t workers[POOL_MAX_WORKERS];
	size_t worker_count;
	size_t live_worker_count;
	bool finishing;
};

static void job_leave_lobby(struct call *call, void *context);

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
	TAILQ_INIT(&pool->in_lobby);
	lobby_init(&pool->lobby, job_leave_lobby, pool);
	*ret_pool = take_ptr(&pool);
	return 0;
}

/*
 * NULL tells the worker to end. None does while there is a job: the guard gives up a waiting call
 * when the connection on which it paused is closed.
 */
static struct job *job_take(struct pool *pool)
{
	HOLD(&pool->lock);

	while (!pool->first_queued && (!pool->finishing || pool->job_count > 0))
		pthread_cond_wait(&pool->changed, &pool->lock);

	struct job *job = pool->first_queued;
	if (job)
		pool->first_queued = TAILQ_NEXT(job, link);
	else if (--pool->live_worker_count == 0)
		eventfd_write(pool->finished_fd, 1);
	return job;
}

static void job_remove(struct pool *pool, struct job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	pool->job_count--;
	pool->job_bytes -= job->call.request.bytes;
	if (pool->finishing && pool->job_count == 0)
		pthread_cond_broadcast(&pool->changed);
}

/* Needs the lock. */
static void job_enqueue(struct pool *pool, struct job *job)
{
	TAILQ_INSERT_TAIL(&pool->jobs, job, link);
	pool->first_queued = pool->first_queued ?: job;
}

/* Queues the jobs that have no more reason to wait for the user. Needs the lock. */
static void resume_jobs(struct pool *pool)
{
	for (struct job *job = TAILQ_FIRST(&pool->asking), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (pool->finishing || job->call.cancelled ||
		    job->call.confirmation.consent != CONSENT_PENDING) {
			TAILQ_REMOVE(&pool->asking, job, link);
			job_enqueue(pool, job);
			pthread_cond_signal(&pool->changed);
		}
	}
}

static void job_set_aside(struct pool *pool, struct job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	TAILQ_INSERT_TAIL(&pool->asking, job, link);
	resume_jobs(pool); /* the answer may have come already */
}

static void job_enter_lobby(struct pool *pool, struct job *job)
{
	HOLD(&pool->lock);

	TAILQ_REMOVE(&pool->jobs, job, link);
	TAILQ_INSERT_TAIL(&pool->in_lobby, job, link);
	pool->lobby_count++;
}

static void job_end(struct pool *pool, struct job *job, bool has_succeeded)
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

	auto_close int control = control_connect(pool->view->control_socket, &error);
	if (control < 0)
		log_line("%s", error.message);
	return control >= 0 && control_enter(control, pool->view->folder) == 0 ? take_fd(&control)
									       : -ECONNRESET;
}

static void *work(void *context)
{
	struct pool *pool = context;
	auto_close int control = -EBADF;

	for (struct job *job; (job = job_take(pool));) {
		if (control < 0)
			control = connect_to_guard(pool);
		job->call.view = pool->view;
		job->call.control = control;

		const enum run_outcome outcome = runner_run(&job->call);
		call_clear(&job->call);
		if (outcome == RUN_ASKED) {
			job_set_aside(pool, job);
		} else if (outcome == RUN_WAITS) {
			job_enter_lobby(pool, job);
			lobby_admit(&pool->lobby, &job->call);
		} else {
			job_end(pool, job, outcome == RUN_SUCCEEDED);
		}
	}
	return NULL;
}

/* Finds a worker for one more job. Fails only if there is none at all. Needs the lock. */
static int worker_provide(struct pool *pool)
{
	if (pool->job_count - pool->lobby_count < pool->worker_count ||
	    pool->worker_count == POOL_MAX_WORKERS || pool->finishing)
		return 0;

	const int r = -pthread_create(&pool->workers[pool->worker_count], NULL, work, pool);
	if (r < 0)
		return pool->worker_count > 0 ? 0 : r;

	pool->worker_count++;
	pool->live_worker_count++;
	return 0;
}

static void job_leave_lobby(struct call *call, void *context)
{
	struct job *job = (struct job *)call;
	struct pool *pool = context;
	HOLD(&pool->lock);

	worker_provide(pool);
	TAILQ_REMOVE(&pool->in_lobby, job, link);
	pool->lobby_count--;
	job_enqueue(pool, job);
	pthread_cond_signal(&pool->changed);
}

static int job_add(struct pool *pool, struct job *job)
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
	struct job *job = malloc(sizeof(*job));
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
	struct job *job;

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
	struct job *job;

	TAILQ_FOREACH(job, jobs, link)
		if (!id || text_equal(job->call.request.id.text, id->text))
			job->call.cancelled = true;
}

void pool_cancel(struct pool *pool, const struct rpc_id *id)
{
	HOLD(&pool->lock);

	cancel_among(&pool->jobs, id);
	cancel_among(&pool->asking, id);
	cancel_among(&pool->in_lobby, id);
	lobby_stir(&pool->lobby);
	resume_jobs(pool);
}

int pool_finish(struct pool *pool)
{
	lobby_close(&pool->lobby);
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
