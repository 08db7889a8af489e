#include "fuse/view/breaker.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"

#define CONNECTIONS "/sys/fs/fuse/connections"

/* Containers seldom mount the control filesystem, but root can have it without a mountpoint. */
static int mount_connections(void)
{
	auto_close const int context = checked((int)syscall(SYS_fsopen, "fusectl", FSOPEN_CLOEXEC));

	if (context < 0)
		return context;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return last_error();
	return checked((int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0));
}

static int open_in(int connections, int number)
{
	char path[32];

	snprintf(path, sizeof(path), "%d/abort", number);
	return connections < 0 ? connections : file_open_beneath(connections, path, O_WRONLY);
}

int breaker_number(int folder_fd, const char *view)
{
	struct statx status;

	if (statx(folder_fd, view, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return last_error();
	return (int)status.stx_dev_minor;
}

int breaker_open(int number)
{
	auto_close const int usual = checked(open(CONNECTIONS, O_PATH | O_DIRECTORY | O_CLOEXEC));
	const int breaker = open_in(usual, number);
	if (breaker != -ENOENT)
		return breaker;

	auto_close const int own = mount_connections();
	return open_in(own, number);
}

int breaker_trip(int breaker)
{
	return file_write_all(breaker, "1", 1);
}
