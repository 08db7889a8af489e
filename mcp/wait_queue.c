/* The thread that polls for all waiting calls, and resumes those that are due. */
#include "mcp/wait_queue.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "shared/base/clock.h"

/* Others only append to the calls, so the first COUNT keep their places during a round. */
struct poll_set {
	struct pollfd ready[CONTROL_MAX_WAITS + 1];
	size_t count;
	int64_t until_ns;
};

void wait_queue_init(struct wait_queue *queue, void (*resume)(struct call *call, void *context),
		     void *context)
{
	*queue = (struct wait_queue){
		.resume = resume,
		.context = context,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake_fd = -EBADF,
	};
}

static void end_wait(const struct wait_queue *queue, struct call *call)
{
	close_scoped(&call->wait.fd);
	call->wait.is_wanted = false;
	queue->resume(call, queue->context);
}

/* False when the thread is to end. */
static bool plan_round(struct wait_queue *queue, struct poll_set *set)
{
	HOLD(&queue->lock);

	set->count = queue->count;
	set->until_ns = queue->is_closed ? 0 : INT64_MAX;
	for (size_t i = 0; i < queue->count; i++) {
		const struct call *call = queue->calls[i];

		set->ready[i] = (struct pollfd){ .fd = call->wait.fd, .events = POLLIN };
		set->until_ns = MIN(set->until_ns, call->wait.until_ns);
	}
	set->ready[set->count] = (struct pollfd){ .fd = queue->wake_fd, .events = POLLIN };
	return queue->count > 0 || !queue->is_closed;
}

static void poll_round(struct poll_set *set)
{
	const struct pollfd *wake = &set->ready[set->count];
	const struct timespec timeout =
		timespec_from_ns(MAX(set->until_ns - clock_monotonic_ns(), 0));
	eventfd_t ignored;

	ppoll(set->ready, set->count + 1, set->until_ns == INT64_MAX ? NULL : &timeout, NULL);
	if (wake->revents)
		eventfd_read(wake->fd, &ignored);
}

static size_t take_due(struct wait_queue *queue, const struct poll_set *set, struct call **ret_due)
{
	const int64_t now_ns = clock_monotonic_ns();
	size_t due = 0;
	HOLD(&queue->lock);

	for (size_t i = 0; i < queue->count; i++) {
		struct call *call = queue->calls[i];

		call->wait.is_cut_short = queue->is_closed;
		if (queue->is_closed || call->cancelled || call->wait.until_ns <= now_ns ||
		    (i < set->count && set->ready[i].revents))
			ret_due[due++] = call;
		else
			queue->calls[i - due] = call;
	}
	queue->count -= due;
	return due;
}

static void *poll_loop(void *context)
{
	struct wait_queue *queue = context;
	struct call *due[CONTROL_MAX_WAITS];

	for (struct poll_set set; plan_round(queue, &set);) {
		poll_round(&set);

		const size_t count = take_due(queue, &set, due);
		for (size_t i = 0; i < count; i++)
			end_wait(queue, due[i]);
	}
	return NULL;
}

static bool start_thread(struct wait_queue *queue)
{
	ASSERT_HELD(&queue->lock);

	auto_close int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0 || pthread_create(&queue->thread, NULL, poll_loop, queue) != 0)
		return false;
	queue->wake_fd = take_fd(&fd);
	return true;
}

static bool add_call(struct wait_queue *queue, struct call *call)
{
	HOLD(&queue->lock);

	if (queue->is_closed || queue->count == COUNT_OF(queue->calls) ||
	    (queue->wake_fd < 0 && !start_thread(queue)))
		return false;

	queue->calls[queue->count++] = call;
	eventfd_write(queue->wake_fd, 1);
	return true;
}

void wait_queue_add(struct wait_queue *queue, struct call *call)
{
	if (add_call(queue, call))
		return;

	call->wait.is_cut_short = true;
	end_wait(queue, call);
}

void wait_queue_wake(struct wait_queue *queue)
{
	HOLD(&queue->lock);

	if (queue->count > 0)
		eventfd_write(queue->wake_fd, 1);
}

/* Whether there is a thread to wait for. */
static bool mark_closed(struct wait_queue *queue)
{
	HOLD(&queue->lock);

	queue->is_closed = true;
	return queue->wake_fd >= 0 && eventfd_write(queue->wake_fd, 1) == 0;
}

void wait_queue_close(struct wait_queue *queue)
{
	if (!mark_closed(queue))
		return;

	pthread_join(queue->thread, NULL);
	close(take_fd(&queue->wake_fd));
}
