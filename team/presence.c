#include "team/presence.h"

#include <fcntl.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"

static int open_file(int folder_fd)
{
	return checked(
		openat(folder_fd, "presence", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

int presence_open(struct presence *presence, int folder_fd)
{
	*presence = (struct presence){ open_file(folder_fd), open_file(folder_fd) };
	return MIN(MIN(presence->holding_fd, presence->looking_fd), 0);
}

void presence_close(struct presence *presence)
{
	close_scoped(&presence->holding_fd);
	close_scoped(&presence->looking_fd);
	*presence = PRESENCE_CLOSED;
}

static struct flock lock_on(int64_t byte, short type)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
}

static int hold(int fd, int64_t byte)
{
	const struct flock lock = lock_on(byte, F_RDLCK);

	return checked(fcntl(fd, F_OFD_SETLK, &lock));
}

int presence_hold(const struct presence *presence, int64_t byte)
{
	return hold(presence->holding_fd, byte);
}

int presence_hold_apart(const struct presence *presence, int64_t byte)
{
	auto_close int fd = file_reopen(presence->holding_fd, O_RDWR);

	return fd < 0 ? fd : hold(fd, byte) ?: take_fd(&fd);
}

void presence_drop(const struct presence *presence, int64_t byte)
{
	const struct flock lock = lock_on(byte, F_UNLCK);

	fcntl(presence->holding_fd, F_OFD_SETLK, &lock);
}

bool presence_is_held(const struct presence *presence, int64_t byte)
{
	struct flock lock = lock_on(byte, F_WRLCK);

	return fcntl(presence->looking_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
