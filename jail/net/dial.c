/* Attempts overlap, as in RFC 8305: an address that never answers must not use up the time. */
#include "jail/net/dial.h"

#include <stdbool.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

#define HEAD_START_NS (250 * NS_PER_MS)

struct race {
	struct pollfd attempts[ADDRESSES_MAX + 1];
	size_t count;
	int failure; /* the latest */
};

static void race_release(struct race *race)
{
	for (size_t i = 0; i < race->count; i++)
		close(race->attempts[i].fd);
}

static void race_enter(struct race *race, const struct in6_addr *address, uint16_t port)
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
static int race_judge(struct race *race)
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

int dial(const struct addresses *addresses, uint16_t port, struct patience patience)
{
	scoped(race_release) struct race race = { .failure = -ENXIO };
	size_t next = 0;

	while (next < addresses->count || race.count > 0) {
		if (next < addresses->count)
			race_enter(&race, &addresses->items[next++], port);
		if (race.count == 0)
			continue;

		const bool all_entered = next == addresses->count;
		const int r = wait_for_any(
			race.attempts, race.count,
			all_entered ? patience : patience_for(patience.stop_fd, HEAD_START_NS));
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
