/* Each direction has a buffer of its own, and one thread polls for both. */
#include "jail/net/relay.h"

#include <assert.h>
#include <netinet/tcp.h>
#include <string.h>

#include "jail/net/wait.h"
#include "shared/base/clock.h"
#include "shared/base/scope.h"

#define IDLE_NS (60 * NS_PER_MINUTE)
#define HALF_CLOSED_IDLE_NS (10 * NS_PER_MINUTE)
#define CAPACITY RELAY_MAX_OPENING

/* One direction. Bytes up to CLEARED may be sent; those after it are an unfinished head. */
struct relay_flow {
	int from;
	int to;
	uint64_t budget;
	int (*watch)(void *context, const char *bytes, size_t length);
	void *context;
	bool awaits_response;
	bool exhausted; /* FROM has no more */
	bool done;
	size_t sent;
	size_t cleared;
	size_t filled;
	char bytes[CAPACITY + sizeof(HTTP_CLOSE_FIELD)];
};

/* A server may close without saying so, and the client would lose its next request. */
static void flow_announce_close(struct relay_flow *flow)
{
	const size_t added = strlen(HTTP_CLOSE_FIELD);
	char *fields = (char *)rawmemchr(flow->bytes + flow->cleared, '\n') + 1;

	memmove(fields + added, fields, (size_t)(flow->bytes + flow->filled - fields));
	mempcpy(fields, HTTP_CLOSE_FIELD, added);
	flow->filled += added;
}

static void flow_clear(struct relay_flow *flow)
{
	while (flow->awaits_response) {
		const char *head = flow->bytes + flow->cleared;
		const size_t waiting = flow->filled - flow->cleared;
		const size_t length = http_head_length(head, waiting);

		if (length == 0 && waiting < CAPACITY && !flow->exhausted)
			return;
		if (http_response_is_interim(head, length)) {
			flow->cleared += length;
			continue;
		}
		if (length > 0)
			flow_announce_close(flow);
		flow->awaits_response = false;
	}
	flow->cleared = flow->filled;
}

static void flow_receive(struct relay_flow *flow)
{
	flow->filled -= flow->cleared;
	memmove(flow->bytes, flow->bytes + flow->cleared, flow->filled);
	flow->sent = flow->cleared = 0;

	const ssize_t length =
		recv(flow->from, flow->bytes + flow->filled, CAPACITY - flow->filled, 0);
	const bool is_refused =
		length > 0 && flow->watch &&
		flow->watch(flow->context, flow->bytes + flow->filled, (size_t)length) < 0;

	if (length > 0 && !is_refused) {
		const size_t kept = MIN((uint64_t)length, flow->budget);

		flow->filled += kept;
		flow->budget -= kept;
	} else if (length >= 0 || errno != EAGAIN) {
		flow->exhausted = true;
	}
	flow_clear(flow);
}

static bool flow_has_output(const struct relay_flow *flow)
{
	return flow->sent < flow->cleared;
}

/* A failure ends this direction alone: a server may answer and close before it has read all. */
static void flow_send(struct relay_flow *flow)
{
	const ssize_t length =
		send(flow->to, flow->bytes + flow->sent, flow->cleared - flow->sent, MSG_NOSIGNAL);

	if (length >= 0)
		flow->sent += (size_t)length;
	else if (errno != EAGAIN)
		flow->done = true;
}

static void flow_advance(struct relay_flow *flow)
{
	if (!flow_has_output(flow))
		flow_receive(flow);
	if (flow_has_output(flow))
		flow_send(flow);
	if (flow->exhausted && !flow_has_output(flow)) {
		shutdown(flow->to, SHUT_WR);
		flow->done = true;
	}
}

static struct pollfd flow_interest(const struct relay_flow *flow)
{
	if (flow->done)
		return (struct pollfd){ .fd = -1 };
	if (flow_has_output(flow))
		return (struct pollfd){ .fd = flow->to, .events = POLLOUT };
	return (struct pollfd){ .fd = flow->from, .events = POLLIN };
}

static struct relay_flow *flow_new(int from, int to, uint64_t budget)
{
	struct relay_flow *flow = calloc(1, sizeof(*flow));

	if (!flow)
		return NULL;
	flow->from = from;
	flow->to = to;
	flow->budget = budget;
	/* The sender has chosen its packets; holding them back again would only add delay. */
	setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return flow;
}

void relay_run(const struct relay *relay)
{
	auto_free struct relay_flow *up =
		flow_new(relay->client, relay->server, relay->client_bytes);
	auto_free struct relay_flow *down = flow_new(relay->server, relay->client, HTTP_UNCOUNTED);

	if (!up || !down)
		return;
	assert(relay->opening_length <= CAPACITY);
	memcpy(up->bytes, relay->opening, relay->opening_length);
	up->cleared = up->filled = relay->opening_length;
	down->awaits_response = relay->one_response;
	up->watch = down->watch = relay->watch;
	up->context = relay->client_context;
	down->context = relay->server_context;

	while (!up->done || !down->done) {
		struct pollfd fds[3] = { flow_interest(up), flow_interest(down) };
		const int64_t idle_ns = up->done || down->done ? HALF_CLOSED_IDLE_NS : IDLE_NS;

		if (wait_for_any(fds, 2, deadline_after(relay->stop_fd, idle_ns)) < 0)
			return;
		if (fds[0].revents)
			flow_advance(up);
		if (fds[1].revents)
			flow_advance(down);
	}
}
