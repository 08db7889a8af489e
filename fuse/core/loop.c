/* The queue of parked requests, and the threads that read and serve requests. */
#include "fuse/core/loop.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"

#define MAX_PARKED_BYTES (256 * MIB)

static uint64_t unique_of(const struct delivery *delivery)
{
	return ((const struct fuse_in_header *)delivery->bytes)->unique;
}

int parking_init(struct parking *parking)
{
	pthread_mutex_init(&parking->lock, NULL);
	TAILQ_INIT(&parking->queue);
	parking->next_wake_ns = NEVER_NS;
	parking->wake_fd = checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	return MIN(parking->wake_fd, 0);
}

static void enqueue(struct parking *parking, struct parked *parked)
{
	ASSERT_HELD(&parking->lock);

	struct parked *before = TAILQ_LAST(&parking->queue, parked_queue);

	while (before && before->wake_ns > parked->wake_ns)
		before = TAILQ_PREV(before, parked_queue, in_queue);
	if (before) {
		TAILQ_INSERT_AFTER(&parking->queue, before, parked, in_queue);
		return;
	}
	TAILQ_INSERT_HEAD(&parking->queue, parked, in_queue);
	parking->next_wake_ns = parked->wake_ns;
	eventfd_write(parking->wake_fd, 1);
}

int parking_add(struct parking *parking, const struct delivery *delivery, int64_t wake_ns,
		const void *cause)
{
	const size_t size = sizeof(struct parked) + delivery->size;
	HOLD(&parking->lock);

	struct parked *parked = parking->bytes + size <= MAX_PARKED_BYTES ? malloc(size) : NULL;
	if (!parked)
		return -ENOMEM;

	*parked = (struct parked){ .wake_ns = wake_ns, .cause = cause, .delivery = *delivery };
	parked->delivery.bytes = memcpy(parked + 1, delivery->bytes, delivery->size);
	for (size_t i = 0; !delivery->interrupted && i < COUNT_OF(parking->interrupts); i++) {
		if (parking->interrupts[i] == unique_of(delivery)) {
			parked->delivery.interrupted = true;
			parked->wake_ns = 0;
		}
	}
	parking->bytes += size;
	enqueue(parking, parked);
	return 0;
}

/* The request that is due, which the caller frees; or NULL. */
static struct parked *parking_take(struct parking *parking, int64_t now_ns)
{
	if (parking->next_wake_ns > now_ns)
		return NULL;

	HOLD(&parking->lock);
	struct parked *parked = TAILQ_FIRST(&parking->queue);
	if (!parked || parked->wake_ns > now_ns)
		return NULL;

	const struct parked *next = TAILQ_NEXT(parked, in_queue);
	TAILQ_REMOVE(&parking->queue, parked, in_queue);
	parking->bytes -= sizeof(*parked) + parked->delivery.size;
	parking->next_wake_ns = next ? next->wake_ns : NEVER_NS;
	return parked;
}

void parking_release(struct parking *parking)
{
	for (struct parked *parked; (parked = parking_take(parking, NEVER_NS));)
		free(parked);
	close_scoped(&parking->wake_fd);
}

static void make_due(struct parking *parking, struct parked *parked)
{
	if (parked->wake_ns == 0)
		return;
	TAILQ_REMOVE(&parking->queue, parked, in_queue);
	parked->wake_ns = 0;
	enqueue(parking, parked);
}

void parking_signal(struct parking *parking, const void *cause)
{
	HOLD(&parking->lock);

	for (struct parked *parked = TAILQ_FIRST(&parking->queue), *next; parked; parked = next) {
		next = TAILQ_NEXT(parked, in_queue);
		if (parked->cause == cause)
			make_due(parking, parked);
	}
}

static void parking_interrupt(struct parking *parking, uint64_t unique)
{
	struct parked *parked;
	HOLD(&parking->lock);

	parking->interrupts[parking->next_interrupt++ % COUNT_OF(parking->interrupts)] = unique;
	TAILQ_FOREACH(parked, &parking->queue, in_queue) {
		if (unique_of(&parked->delivery) == unique) {
			parked->delivery.interrupted = true;
			make_due(parking, parked);
			return;
		}
	}
}

#define TICK_NS (2 * NS_PER_MS)
#define HEADER_ROOM (4 * KIB)

struct worker {
	struct loop *loop;
	pthread_t thread;
	uint64_t turn; /* that of the request which it is serving */
	struct delivery *delivery;
	_Alignas(uint64_t) char request[MAX_TRANSFER_BYTES + HEADER_ROOM];
	char scratch[MAX_TRANSFER_BYTES];
};

/* libfuse passes a handler nothing of its caller's. */
static _Thread_local struct worker *current;

static void *work(void *context);

static int add_worker(struct loop *loop)
{
	ASSERT_HELD(&loop->lock);

	if (loop->worker_count == MAX_WORKERS || loop->stopping)
		return -EAGAIN;

	auto_free struct worker *worker = malloc(sizeof(*worker));
	if (!worker)
		return -ENOMEM;

	worker->loop = loop;
	const int r = -pthread_create(&worker->thread, NULL, work, worker);
	if (r == 0)
		loop->workers[loop->worker_count++] = take_ptr(&worker);
	return r;
}

static void wake_deputy(struct loop *loop)
{
	HOLD(&loop->lock);
	pthread_cond_signal(&loop->for_deputy);
}

/* Ends a turn. The leader, the leader stepping aside and the deputy all try; one succeeds. */
static bool end_turn(struct loop *loop, uint64_t turn)
{
	return atomic_compare_exchange_strong(&loop->turn, &turn, turn + 1);
}

/* Returns whether WORKER still leads. */
static bool serve(struct worker *worker, struct delivery *delivery)
{
	struct loop *loop = worker->loop;
	const struct fuse_in_header *header = delivery->bytes;

	/* Only parked requests can be interrupted, and libfuse knows nothing of those. */
	if (header->opcode == FUSE_INTERRUPT) {
		parking_interrupt(loop->parking,
				  ((const struct fuse_interrupt_in *)(header + 1))->unique);
		return true;
	}

	worker->delivery = delivery;
	worker->turn = ++loop->turn;
	if (loop->deputy_dormant && atomic_exchange(&loop->deputy_dormant, false))
		wake_deputy(loop);
	fuse_session_process_buf(loop->session, &(struct fuse_buf){ .mem = delivery->bytes,
								    .size = delivery->size });
	return end_turn(loop, worker->turn);
}

static void sleep_until_work(struct loop *loop, int64_t now_ns)
{
	struct pollfd sources[] = {
		{ .fd = fuse_session_fd(loop->session), .events = POLLIN },
		{ .fd = loop->parking->wake_fd, .events = POLLIN },
		{ .fd = loop->ended_fd, .events = POLLIN },
	};
	const int64_t wake_ns = loop->parking->next_wake_ns;
	const struct timespec timeout = timespec_from_ns(MAX(wake_ns - now_ns, 0));

	ppoll(sources, COUNT_OF(sources), wake_ns == NEVER_NS ? NULL : &timeout, NULL);
	if (sources[1].revents)
		eventfd_read(loop->parking->wake_fd, &(eventfd_t){ 0 });
}

static void end(struct loop *loop)
{
	HOLD(&loop->lock);

	loop->stopping = true;
	eventfd_write(loop->ended_fd, 1);
	pthread_cond_broadcast(&loop->for_deputy);
	pthread_cond_broadcast(&loop->for_spares);
}

static void lead(struct worker *worker)
{
	struct loop *loop = worker->loop;
	const int device = fuse_session_fd(loop->session);
	int64_t idle_since_ns = NEVER_NS;

	for (bool leading = true; leading && !loop->stopping;) {
		const int64_t now_ns = clock_monotonic_ns();
		auto_free struct parked *parked = parking_take(loop->parking, now_ns);
		if (parked) {
			leading = serve(worker, &parked->delivery);
			continue;
		}

		const ssize_t size = read(device, worker->request, sizeof(worker->request));
		if (size > 0) {
			polling_note_request(&loop->polling, now_ns);
			leading = serve(worker, &(struct delivery){ .bytes = worker->request,
								    .size = (size_t)size,
								    .arrived_ns = now_ns });
			idle_since_ns = NEVER_NS;
			continue;
		}
		if (errno != EAGAIN && errno != EINTR && errno != ENOENT) {
			end(loop);
			return;
		}

		idle_since_ns = MIN(idle_since_ns, now_ns);
		if (polling_is_due(&loop->polling, idle_since_ns, now_ns)) {
			sched_yield();
			polling_note_yield(&loop->polling, now_ns, clock_monotonic_ns());
		} else {
			sleep_until_work(loop, now_ns);
		}
	}
}

/* Returns when the lead is vacant. */
static void act_as_deputy(struct loop *loop)
{
	ASSERT_HELD(&loop->lock);

	while (loop->has_leader && !loop->stopping) {
		const uint64_t turn = loop->turn;
		const struct timespec tick = timespec_from_ns(clock_monotonic_ns() + TICK_NS);

		if (pthread_cond_clockwait(&loop->for_deputy, &loop->lock, CLOCK_MONOTONIC,
					   &tick) == 0)
			continue;
		if (turn % 2 == 1) {
			if (end_turn(loop, turn))
				loop->has_leader = false;
			continue;
		}

		/* The leader counts its turn before it reads this flag, so one of us notices. */
		loop->deputy_dormant = true;
		if (loop->turn == turn && loop->has_leader && !loop->stopping)
			pthread_cond_wait(&loop->for_deputy, &loop->lock);
		loop->deputy_dormant = false;
	}
}

static void *work(void *context)
{
	struct worker *worker = current = context;
	struct loop *loop = worker->loop;

	polling_ask_for_short_turns();
	HOLD(&loop->lock);

	while (!loop->stopping) {
		if (!loop->has_leader) {
			loop->has_leader = true;
			if (loop->spares)
				pthread_cond_signal(&loop->for_spares);
			else if (!loop->has_deputy)
				add_worker(loop);
			pthread_mutex_unlock(&loop->lock);
			lead(worker);
			pthread_mutex_lock(&loop->lock);
		} else if (!loop->has_deputy) {
			loop->has_deputy = true;
			act_as_deputy(loop);
			loop->has_deputy = false;
		} else {
			loop->spares++;
			pthread_cond_wait(&loop->for_spares, &loop->lock);
			loop->spares--;
		}
	}
	return NULL;
}

int loop_start(struct loop *loop, struct fuse_session *session, struct parking *parking)
{
	*loop = (struct loop){
		.session = session,
		.parking = parking,
		.ended_fd = checked(eventfd(0, EFD_CLOEXEC)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.for_deputy = PTHREAD_COND_INITIALIZER,
		.for_spares = PTHREAD_COND_INITIALIZER,
	};
	if (loop->ended_fd < 0)
		return loop->ended_fd;

	HOLD(&loop->lock);
	const int r = checked(fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK));
	if (r < 0)
		return r;
	return add_worker(loop);
}

void loop_stop(struct loop *loop)
{
	if (!loop->session)
		return;

	end(loop);
	for (unsigned i = 0; i < loop->worker_count; i++) {
		pthread_join(loop->workers[i]->thread, NULL);
		free(loop->workers[i]);
	}
	close_scoped(&loop->ended_fd);
}

struct delivery *loop_delivery(void)
{
	return current->delivery;
}

void *loop_scratch(void)
{
	return current->scratch;
}

void loop_step_aside(void)
{
	struct loop *loop = current->loop;

	if (!end_turn(loop, current->turn))
		return;

	HOLD(&loop->lock);
	loop->has_leader = false;
	pthread_cond_signal(&loop->for_deputy);
}
