/* Outgoing connections of the proxy: the name lookup, then the race between the addresses. */
#include "jail/net/dial.h"

#include <netdb.h>
#include <stdbool.h>

#include "jail/net/wait.h"
#include "shared/base/channel.h"
#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

/*
 * getaddrinfo cannot be interrupted, so it runs in a thread that shares nothing with its caller
 * but a socket pair. A caller that has to stop just closes its end.
 */

struct name_query {
	struct endpoint target;
	int channel;
};

static void resolve(const char *name, struct addresses *addresses)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *answers;

	if (getaddrinfo(name, NULL, &hints, &answers) != 0)
		return;
	for (const struct addrinfo *at = answers; at && addresses->count < ADDRESSES_MAX;
	     at = at->ai_next)
		addresses->items[addresses->count++] = address_from_socket(at->ai_addr);
	freeaddrinfo(answers);
}

static void *lookup_thread(void *argument)
{
	auto_free struct name_query *query = argument;
	auto_close const int channel = query->channel;
	struct addresses addresses = { 0 };

	resolve(query->target.host, &addresses);
	channel_send(channel, &addresses, sizeof(addresses), -1);
	return NULL;
}

/* Returns the socket on which the answer will come. */
static int start_lookup(const struct endpoint *target, pthread_t *ret_thread)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	auto_free struct name_query *query = malloc(sizeof(*query));
	if (!query)
		return -ENOMEM;
	*query = (struct name_query){ *target, theirs };

	const int r = -pthread_create(ret_thread, NULL, lookup_thread, query);
	if (r < 0)
		return r;
	take_fd(&theirs);
	take_ptr(&query);
	return take_fd(&ours);
}

static int look_up_name(const struct endpoint *target, int stop_fd, struct addresses *ret_addresses)
{
	pthread_t thread = 0;

	auto_close const int channel = start_lookup(target, &thread);
	if (channel < 0)
		return channel;

	int r = wait_until_ready(channel, POLLIN, (struct deadline){ stop_fd, NO_DEADLINE });
	if (r < 0) {
		pthread_detach(thread);
		return r;
	}
	pthread_join(thread, NULL);

	r = channel_receive(channel, ret_addresses, sizeof(*ret_addresses), NULL);
	if (r < 0)
		return r;
	return ret_addresses->count > 0 ? 0 : -ENXIO;
}

int lookup(const struct endpoint *target, int stop_fd, struct addresses *ret_addresses)
{
	if (target->numeric)
		*ret_addresses = (struct addresses){ { target->address }, 1 };
	else if (endpoint_is_localhost(target))
		*ret_addresses = addresses_of_localhost();
	else
		return look_up_name(target, stop_fd, ret_addresses);
	return 0;
}

#define HEAD_START_NS (250 * NS_PER_MS)

struct dial_race {
	struct pollfd attempts[ADDRESSES_MAX + 1];
	size_t count;
	int failure; /* the latest */
};

static void race_release(struct dial_race *race)
{
	for (size_t i = 0; i < race->count; i++)
		close(race->attempts[i].fd);
}

static void race_enter(struct dial_race *race, const struct in6_addr *address, uint16_t port)
{
	const union socket_address peer = address_to_socket(address, port);
	auto_close int fd =
		socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || (connect(fd, &peer.any, sizeof(peer)) < 0 && errno != EINPROGRESS))
		race->failure = last_error();
	else
		race->attempts[race->count++] =
			(struct pollfd){ .fd = take_fd(&fd), .events = POLLOUT };
}

/* Takes out the attempts that have ended. Returns the winner's socket, or -EINPROGRESS. */
static int race_judge(struct dial_race *race)
{
	for (size_t i = race->count; i-- > 0;) {
		if (!race->attempts[i].revents)
			continue;

		auto_close int fd = race->attempts[i].fd;
		int failure = EIO;

		race->attempts[i] = race->attempts[--race->count];
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) });
		if (!failure)
			return take_fd(&fd);
		race->failure = -failure;
	}
	return -EINPROGRESS;
}

int dial(const struct addresses *addresses, uint16_t port, struct deadline deadline)
{
	scoped(race_release) struct dial_race race = { .failure = -ENXIO };
	size_t next = 0;

	while (next < addresses->count || race.count > 0) {
		if (next < addresses->count)
			race_enter(&race, &addresses->items[next++], port);
		if (race.count == 0)
			continue;

		const bool all_entered = next == addresses->count;
		const int r = wait_for_any(
			race.attempts, race.count,
			all_entered ? deadline : deadline_after(deadline.stop_fd, HEAD_START_NS));
		if (r == -ETIMEDOUT && !all_entered)
			continue;
		if (r < 0)
			return r;

		const int winner = race_judge(&race);
		if (winner >= 0)
			return winner;
	}
	return race.failure;
}
