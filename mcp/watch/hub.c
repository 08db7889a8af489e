/* Reads the guard's watch events, and hands them to each interest in bursts. */
#include "mcp/watch/hub.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "control/client.h"

static void distribute(const struct watch_event *event, void *context)
{
	struct watch_hub *hub = context;
	const int64_t now_ns = clock_monotonic_ns();
	struct watch_interest *interest;

	LIST_FOREACH(interest, &hub->interests, link) {
		if (!interest->take(event, interest->context))
			continue;
		if (!interest->first_ns)
			interest->first_ns = now_ns;
		interest->due_ns =
			MIN(now_ns + HUB_QUIET_NS, interest->first_ns + HUB_MAX_BURST_NS);
	}
}

static int read_events(struct watch_hub *hub, bool catch_up)
{
	if (hub->failure)
		return hub->failure;

	const int r = watch_client_read(&hub->client, catch_up, distribute, hub, &hub->watch_error);
	if (r < 0)
		distribute(&(struct watch_event){ WATCH_EVENT_GAP, "", .is_folder = true }, hub);
	if (r == -ECONNRESET)
		hub->failure = r;
	return r;
}

/* Settles the interests that are due, and URGENT, which may be NULL. */
static int catch_up(struct watch_hub *hub, const struct watch_interest *urgent)
{
	const int64_t began_ns = clock_ns(CLOCK_REALTIME_COARSE);
	const int r = read_events(hub, true);
	const int64_t now_ns = clock_monotonic_ns();
	struct watch_interest *interest;

	LIST_FOREACH(interest, &hub->interests, link) {
		if (interest->first_ns && (interest == urgent || interest->due_ns <= now_ns)) {
			interest->settle(interest->since_ns, interest->context);
			interest->first_ns = 0;
		}
		if (!interest->first_ns)
			interest->since_ns = began_ns;
	}
	return r;
}

/* The time until the next interest is due, in the form that poll takes. */
static int idle_ms(const struct watch_hub *hub)
{
	const struct watch_interest *interest;
	int64_t due_ns = INT64_MAX;

	LIST_FOREACH(interest, &hub->interests, link)
		if (interest->first_ns)
			due_ns = MIN(due_ns, interest->due_ns);
	if (due_ns == INT64_MAX)
		return -1;
	return (int)howmany(MAX(due_ns - clock_monotonic_ns(), 0), NS_PER_MS);
}

/* Returns false when the thread is to end. */
static bool hub_step(struct watch_hub *hub, struct pollfd *guard, int *ret_timeout_ms)
{
	HOLD(&hub->lock);

	if (hub->stopping)
		return false;

	eventfd_read(hub->wake_fd, &(eventfd_t){ 0 });
	if (guard->revents || hub->client.notified) {
		hub->client.notified = false;
		read_events(hub, false);
	}
	if (idle_ms(hub) == 0)
		catch_up(hub, NULL);

	guard->fd = hub->failure ? -EBADF : hub->client.connection;
	*ret_timeout_ms = hub->client.notified && !hub->failure ? 0 : idle_ms(hub);
	return true;
}

static void *hub_thread_main(void *context)
{
	struct watch_hub *hub = context;
	struct pollfd sources[] = { { .events = POLLIN }, { hub->wake_fd, POLLIN, 0 } };

	for (int timeout_ms; hub_step(hub, &sources[0], &timeout_ms);)
		poll(sources, COUNT_OF(sources), timeout_ms);
	return NULL;
}

static int start(struct watch_hub *hub)
{
	struct error ignored;

	auto_close int connection = workspace_view_connect(hub->view, &ignored);
	if (connection < 0)
		return -ECONNRESET;

	hub->wake_fd = checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	if (hub->wake_fd < 0)
		return hub->wake_fd;

	const int r = -pthread_create(&hub->thread, NULL, hub_thread_main, hub);
	if (r < 0)
		close(take_fd(&hub->wake_fd));
	else
		hub->client.connection = take_fd(&connection);
	return r;
}

/* Wakes the hub's thread after another used its connection, and may have taken its signal. */
static int wake(const struct watch_hub *hub, int result)
{
	eventfd_write(hub->wake_fd, 1);
	return result;
}

static void tell_to_stop(struct watch_hub *hub)
{
	HOLD(&hub->lock);

	hub->stopping = true;
	wake(hub, 0);
}

void hub_release(struct watch_hub *hub)
{
	if (hub->wake_fd < 0)
		return;

	tell_to_stop(hub);
	pthread_join(hub->thread, NULL);
	close(hub->client.connection);
	close(hub->wake_fd);
}

int hub_add(struct watch_hub *hub, struct watch_interest *interest)
{
	ASSERT_HELD(&hub->lock);

	int r = hub->wake_fd < 0 ? start(hub) : 0;
	if (r < 0)
		return r;

	r = watch_client_add(&hub->client, interest->folder, interest->recursive);
	interest->since_ns = clock_ns(CLOCK_REALTIME_COARSE);
	if (r == 0) {
		/* What is on its way happened before. */
		catch_up(hub, NULL);
		LIST_INSERT_HEAD(&hub->interests, interest, link);
		interest->is_added = true;
	}
	return wake(hub, r);
}

void hub_remove(struct watch_hub *hub, struct watch_interest *interest)
{
	ASSERT_HELD(&hub->lock);

	if (!interest->is_added)
		return;

	LIST_REMOVE(interest, link);
	interest->is_added = false;
	wake(hub, watch_client_remove(&hub->client, interest->folder, interest->recursive));
}

int hub_flush(struct watch_hub *hub, struct watch_interest *interest)
{
	ASSERT_HELD(&hub->lock);

	return wake(hub, catch_up(hub, interest));
}
