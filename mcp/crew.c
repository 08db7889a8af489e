#include "mcp/crew.h"

#include "control/client.h"
#include "run/workspace_view.h"
#include "shared/base/thread.h"

struct crew {
	struct call *call;
	pid_t leader;
	size_t count;
	crew_work *work;
	void *context;

	atomic_size_t next;
	atomic_int result;
	struct denial failure; /* written by the one thread that sets the result */
};

static atomic_uint hands_at_work;

static void work_through(struct crew *crew, int control)
{
	const struct call *call = crew->call;
	struct call own = {
		.tool = call->tool,
		.arguments = call->arguments,
		.config = call->config,
		.view = call->view,
		.root_fd = call->root_fd,
		.control = control,
	};
	int r = 0;

	for (size_t index; r >= 0 && crew->result == 0 && (index = crew->next++) < crew->count;)
		r = call->cancelled ? -ECANCELED : crew->work(&own, index, crew->context);
	if (r >= 0)
		return;

	if (!*own.failure.code)
		call_fail_errno(&own, r, NULL);
	if (atomic_compare_exchange_strong(&crew->result, &(int){ 0 }, r))
		crew->failure = own.failure;
}

/* A thread that cannot join touches nothing, and leaves the work to the others. */
static void *lend_a_hand(void *context)
{
	struct crew *crew = context;
	const struct workspace_view *view = crew->call->view;
	struct error error;

	auto_close const int control = control_connect(view->control_socket, &error);
	if (control < 0 || control_enter(control, view->folder) < 0 ||
	    control_call_join(control, crew->leader) < 0)
		return NULL;

	work_through(crew, control);
	control_call_end(control, AUDIT_OK, NULL, NULL);
	return NULL;
}

static bool hire(struct crew *crew, pthread_t *ret_thread)
{
	if (++hands_at_work <= CREW_MAX_HANDS &&
	    pthread_create(ret_thread, NULL, lend_a_hand, crew) == 0)
		return true;

	hands_at_work--;
	return false;
}

int crew_run(struct call *call, size_t count, crew_work *work, void *context)
{
	struct crew crew = {
		.call = call, .leader = gettid(), .count = count, .work = work, .context = context
	};
	const size_t threads = thread_count_for(MIN(count, CREW_MAX_THREADS));
	pthread_t hands[CREW_MAX_THREADS - 1];
	size_t hired = 0;

	while (hired + 1 < threads && hire(&crew, &hands[hired]))
		hired++;
	work_through(&crew, call->control);
	for (; hired > 0; hands_at_work--)
		pthread_join(hands[--hired], NULL);

	if (crew.result < 0)
		call->failure = crew.failure;
	return crew.result;
}

int meter_advance(struct meter *meter, int64_t amount)
{
	HOLD(&meter->lock);

	meter->done += amount;
	if (amount == 0)
		return meter->call->cancelled ? -ECANCELED : 0;
	return call_progress(meter->call, meter->done, meter->total);
}
