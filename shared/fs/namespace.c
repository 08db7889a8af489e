/* Entering namespaces through setns. Whoever made a namespace has every right in it. */
#include "shared/fs/namespace.h"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "shared/base/channel.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

int namespace_enter_mounts(int fd)
{
	auto_close const int owner = checked(ioctl(fd, NS_GET_USERNS));
	if (owner < 0)
		return owner;
	if (setns(owner, CLONE_NEWUSER) < 0)
		return last_error();
	return checked(setns(fd, CLONE_NEWNS));
}

/*
 * A socket stays in the namespace where it was made. Whoever made a jail may enter its namespaces,
 * but only from a process with one thread, and for good: so a child does it.
 */
static int enter_and_make(int neighbour, int family)
{
	auto_close const int network = checked(ioctl(neighbour, SIOCGSKNS));
	if (network < 0)
		return network;

	auto_close const int owner = checked(ioctl(network, NS_GET_USERNS));
	if (owner < 0)
		return owner;

	/* EINVAL: root's jail needs no user namespace, so this is the one that we are in. */
	if (setns(owner, CLONE_NEWUSER) < 0 && errno != EINVAL)
		return last_error();
	if (setns(network, CLONE_NEWNET) < 0)
		return last_error();
	return checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

int namespace_socket(int neighbour, int family)
{
	int ends[2];
	int made;
	int fd;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	auto_close const int ours = ends[0];
	const pid_t child = checked(fork());
	if (child == 0) {
		made = enter_and_make(neighbour, family);
		_exit(channel_send(ends[1], &made, sizeof(made), made) < 0);
	}
	close(ends[1]);
	if (child < 0)
		return child;

	const int r = channel_receive(ours, &made, sizeof(made), &fd);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (r < 0)
		return r;
	return made < 0 ? made : fd;
}
