#include "jail/process/filter.h"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "shared/base/error.h"

#define ANY_ARGUMENTS (-1)

static const struct refusal {
	int call;
	int code;
	int argument; /* which one must have VALUE */
	uint32_t value;
} refusals[] = {
	/* Typing into the person's terminal. */
	{ SCMP_SYS(ioctl), EPERM, 1, TIOCSTI },
	{ SCMP_SYS(ioctl), EPERM, 1, TIOCLINUX },
	/* The person's keyrings, which are inherited. */
	{ SCMP_SYS(add_key), ENOSYS, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(keyctl), ENOSYS, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(request_key), ENOSYS, ANY_ARGUMENTS, 0 },
	/* A virtual machine's host, which is reachable from every network namespace. */
	{ SCMP_SYS(socket), EAFNOSUPPORT, 0, AF_VSOCK },
	/* A way to make calls that no filter sees. Its users fall back on ENOSYS. */
	{ SCMP_SYS(io_uring_setup), ENOSYS, ANY_ARGUMENTS, 0 },
};

static const struct refusal repinning = { SCMP_SYS(sched_setaffinity), EPERM, ANY_ARGUMENTS, 0 };

static const struct refusal forking[] = {
	{ SCMP_SYS(fork), EPERM, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(vfork), EPERM, ANY_ARGUMENTS, 0 },
	/* Its flags are in memory, where no filter sees them. Its users fall back on clone. */
	{ SCMP_SYS(clone3), ENOSYS, ANY_ARGUMENTS, 0 },
};

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* Programs of an architecture that the filter does not know are killed. */
static const struct {
	uint32_t native;
	uint32_t other;
} architectures[] = {
	{ SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
	{ SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
};

static int refuse(scmp_filter_ctx filter, const struct refusal *refusal)
{
	/* The kernel drops the upper half of these arguments, so that must not count. */
	const struct scmp_arg_cmp test = { (unsigned)refusal->argument, SCMP_CMP_MASKED_EQ,
					   UINT32_MAX, refusal->value };

	return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refusal->code), refusal->call,
				      refusal->argument != ANY_ARGUMENTS, &test);
}

static int refuse_new_processes(scmp_filter_ctx filter)
{
	int r = seccomp_rule_add(
		filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
		SCMP_CMP(CLONE_FLAGS_ARGUMENT, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));

	for (size_t i = 0; r == 0 && i < COUNT_OF(forking); i++)
		r = refuse(filter, &forking[i]);
	return r;
}

int filter_load(bool pinned, bool alone)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int r = 0;

	if (!filter)
		return -ENOMEM;
	for (size_t i = 0; i < COUNT_OF(architectures); i++) {
		if (architectures[i].native == seccomp_arch_native())
			r = seccomp_arch_add(filter, architectures[i].other);
	}
	for (size_t i = 0; r == 0 && i < COUNT_OF(refusals); i++)
		r = refuse(filter, &refusals[i]);
	if (r == 0 && pinned)
		r = refuse(filter, &repinning);
	if (r == 0 && alone)
		r = refuse_new_processes(filter);
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}
