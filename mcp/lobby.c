#include "mcp/lobby.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "shared/base/clock.h"

/* Others only append to the calls, so the first COUNT keep their places during a round. */
struct round {
	struct pollfd ready[CONTROL_MAX_WAITS + 1];
	size_t count;
	int64_t until_ns;
};

void lobby_init(struct lobby *lobby, void (*hand_back)(struct call *call, void *context),
		void *context)
{
	*lobby = (struct lobby){
		.hand_back = hand_back,
		.context = context,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.stir_fd = -EBADF,
	};
}

static void dismiss(const struct lobby *lobby, struct call *call)
{
	close_scoped(&call->wait.fd);
	call->wait.is_wanted = false;
	lobby->hand_back(call, lobby->context);
}

/* False when the thread is to end. */
static bool plan_round(struct lobby *lobby, struct round *round)
{
	HOLD(&lobby->lock);

	round->count = lobby->count;
	round->until_ns = lobby->is_closed ? 0 : INT64_MAX;
	for (size_t i = 0; i < lobby->count; i++) {
		const struct call *call = lobby->calls[i];

		round->ready[i] = (struct pollfd){ .fd = call->wait.fd, .events = POLLIN };
		round->until_ns = MIN(round->until_ns, call->wait.until_ns);
	}
	round->ready[round->count] = (struct pollfd){ .fd = lobby->stir_fd, .events = POLLIN };
	return lobby->count > 0 || !lobby->is_closed;
}

static void sleep_through(struct round *round)
{
	const struct pollfd *stir = &round->ready[round->count];
	const struct timespec timeout =
		timespec_from_ns(MAX(round->until_ns - clock_monotonic_ns(), 0));
	eventfd_t ignored;

	ppoll(round->ready, round->count + 1, round->until_ns == INT64_MAX ? NULL : &timeout, NULL);
	if (stir->revents)
		eventfd_read(stir->fd, &ignored);
}

static size_t take_due(struct lobby *lobby, const struct round *round, struct call **ret_due)
{
	const int64_t now_ns = clock_monotonic_ns();
	size_t due = 0;
	HOLD(&lobby->lock);

	for (size_t i = 0; i < lobby->count; i++) {
		struct call *call = lobby->calls[i];

		call->wait.is_cut_short = lobby->is_closed;
		if (lobby->is_closed || call->cancelled || call->wait.until_ns <= now_ns ||
		    (i < round->count && round->ready[i].revents))
			ret_due[due++] = call;
		else
			lobby->calls[i - due] = call;
	}
	lobby->count -= due;
	return due;
}

static void *attend(void *context)
{
	struct lobby *lobby = context;
	struct call *due[CONTROL_MAX_WAITS];

	for (struct round round; plan_round(lobby, &round);) {
		sleep_through(&round);

		const size_t count = take_due(lobby, &round, due);
		for (size_t i = 0; i < count; i++)
			dismiss(lobby, due[i]);
	}
	return NULL;
}

/* Needs the lock. */
static bool start_thread(struct lobby *lobby)
{
	auto_close int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0 || pthread_create(&lobby->thread, NULL, attend, lobby) != 0)
		return false;
	lobby->stir_fd = take_fd(&fd);
	return true;
}

static bool seat(struct lobby *lobby, struct call *call)
{
	HOLD(&lobby->lock);

	if (lobby->is_closed || lobby->count == COUNT_OF(lobby->calls) ||
	    (lobby->stir_fd < 0 && !start_thread(lobby)))
		return false;

	lobby->calls[lobby->count++] = call;
	eventfd_write(lobby->stir_fd, 1);
	return true;
}

void lobby_admit(struct lobby *lobby, struct call *call)
{
	if (seat(lobby, call))
		return;

	call->wait.is_cut_short = true;
	dismiss(lobby, call);
}

void lobby_stir(struct lobby *lobby)
{
	HOLD(&lobby->lock);

	if (lobby->count > 0)
		eventfd_write(lobby->stir_fd, 1);
}

/* Whether there is a thread to wait for. */
static bool bar_door(struct lobby *lobby)
{
	HOLD(&lobby->lock);

	lobby->is_closed = true;
	return lobby->stir_fd >= 0 && eventfd_write(lobby->stir_fd, 1) == 0;
}

void lobby_close(struct lobby *lobby)
{
	if (!bar_door(lobby))
		return;

	pthread_join(lobby->thread, NULL);
	close(take_fd(&lobby->stir_fd));
}
