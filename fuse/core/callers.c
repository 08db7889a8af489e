/*
 * Only status and comm are read. Other files under /proc take the lock that an exec holds while it
 * waits for the guard.
 */
#include "fuse/core/callers.h"

#include <fcntl.h>
#include <signal.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/base/text.h"

/* Bounds how long a reused thread id can be taken for its predecessor. */
#define THREAD_LIFETIME_NS NS_PER_SECOND

static int open_proc(pid_t pid, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return checked(open(path, O_RDONLY | O_CLOEXEC));
}

static int status_field(pid_t thread, const char *label, int base, unsigned long long *ret_value)
{
	auto_close const int fd = open_proc(thread, "status");
	char status[4 * KIB];

	const ssize_t length = fd < 0 ? fd : read(fd, status, sizeof(status) - 1);
	if (length < 0)
		return -ESRCH;
	status[length] = '\0';

	const char *field = strstr(status, label);
	if (!field)
		return -ENODATA;
	*ret_value = strtoull(field + strlen(label), NULL, base);
	return 0;
}

static void forget_thread(struct known_thread *known)
{
	if (known->thread)
		close(known->name_fd);
	known->thread = 0;
}

static bool learn_thread(struct known_thread *known, pid_t thread, int64_t now_ns)
{
	unsigned long long pid;

	forget_thread(known);
	if (status_field(thread, "\nTgid:", 10, &pid) < 0)
		return false;

	const int name_fd = open_proc((pid_t)pid, "comm");
	if (name_fd < 0)
		return false;

	*known = (struct known_thread){ thread, (pid_t)pid, name_fd, now_ns + THREAD_LIFETIME_NS };
	return true;
}

static bool read_caller(const struct known_thread *known, struct caller *ret_caller)
{
	const ssize_t length =
		pread(known->name_fd, ret_caller->program, sizeof(ret_caller->program), 0);
	if (length <= 0)
		return false;

	ret_caller->program[length - 1] = '\0';
	ret_caller->pid = known->pid;
	return true;
}

void callers_identify(struct callers *callers, pid_t thread, int64_t now_ns,
		      struct caller *ret_caller)
{
	struct known_thread *known = &callers->threads[(unsigned)thread % CALLERS_CACHED];

	*ret_caller = (struct caller){ 0 };
	if (thread <= 0)
		return;
	if (known->thread == thread && now_ns < known->expires_ns && read_caller(known, ret_caller))
		return;
	if (learn_thread(known, thread, now_ns))
		read_caller(known, ret_caller);
}

void callers_release(struct callers *callers)
{
	for (size_t i = 0; i < CALLERS_CACHED; i++)
		forget_thread(&callers->threads[i]);
}

bool caller_is_dying(pid_t thread)
{
	unsigned long long pending;

	/* The kernel turns any fatal signal into SIGKILL for each thread. */
	return status_field(thread, "\nSigPnd:", 16, &pending) < 0 ||
	       (pending & (1ULL << (SIGKILL - 1)));
}
