/* A parallel loop within one call, and its shared progress meter. */
#include "mcp/tools/parallel.h"

#include "control/client.h"
#include "run/workspace_view.h"
#include "shared/base/thread.h"

struct parallel_loop {
	struct call *call;
	pid_t leader;
	size_t count;
	parallel_work *work;
	void *context;

	atomic_size_t next;
	atomic_int result;
	struct denial failure; /* written by the one thread that sets the result */
};

static atomic_uint extra_threads;

static void run_iterations(struct parallel_loop *loop, int control)
{
	const struct call *call = loop->call;
	struct call own = {
		.tool = call->tool,
		.arguments = call->arguments,
		.config = call->config,
		.view = call->view,
		.root_fd = call->root_fd,
		.control = control,
	};
	int r = 0;

	for (size_t index; r >= 0 && loop->result == 0 && (index = loop->next++) < loop->count;)
		r = call->cancelled ? -ECANCELED : loop->work(&own, index, loop->context);
	if (r >= 0)
		return;

	if (!*own.failure.code)
		call_fail_errno(&own, r, NULL);
	if (atomic_compare_exchange_strong(&loop->result, &(int){ 0 }, r))
		loop->failure = own.failure;
}

/* A thread that cannot join touches nothing, and leaves the work to the others. */
static void *extra_thread_main(void *context)
{
	struct parallel_loop *loop = context;

	struct error error;

	auto_close const int control = workspace_view_connect(loop->call->view, &error);
	if (control < 0 || control_call_join(control, loop->leader) < 0)
		return NULL;

	run_iterations(loop, control);
	control_call_end(control, AUDIT_OK, NULL, NULL);
	return NULL;
}

static bool start_extra_thread(struct parallel_loop *loop, pthread_t *ret_thread)
{
	if (++extra_threads <= PARALLEL_MAX_EXTRA_THREADS &&
	    pthread_create(ret_thread, NULL, extra_thread_main, loop) == 0)
		return true;

	extra_threads--;
	return false;
}

int parallel_for(struct call *call, size_t count, parallel_work *work, void *context)
{
	struct parallel_loop loop = {
		.call = call, .leader = gettid(), .count = count, .work = work, .context = context
	};
	const size_t threads = thread_count_for(MIN(count, PARALLEL_MAX_THREADS));
	pthread_t extra[PARALLEL_MAX_THREADS - 1];
	size_t started = 0;

	while (started + 1 < threads && start_extra_thread(&loop, &extra[started]))
		started++;
	run_iterations(&loop, call->control);
	for (; started > 0; extra_threads--)
		pthread_join(extra[--started], NULL);

	if (loop.result < 0)
		call->failure = loop.failure;
	return loop.result;
}

int meter_advance(struct progress_meter *meter, int64_t amount)
{
	HOLD(&meter->lock);

	meter->done += amount;
	if (amount == 0)
		return meter->call->cancelled ? -ECANCELED : 0;
	return call_progress(meter->call, meter->done, meter->total);
}
