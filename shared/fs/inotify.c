#include "shared/fs/inotify.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "shared/base/channel.h"
#include "shared/base/error.h"
#include "shared/fs/file.h"

bool inotify_is_remote(int fd)
{
	static const uint32_t remote_types[] = {
		AFS_FS_MAGIC,	   CEPH_SUPER_MAGIC, CIFS_SUPER_MAGIC, FUSE_SUPER_MAGIC,
		OCFS2_SUPER_MAGIC, NFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC, V9FS_MAGIC,
	};
	struct statfs filesystem;

	if (fstatfs(fd, &filesystem) < 0)
		return true;
	for (size_t i = 0; i < COUNT_OF(remote_types); i++)
		if ((uint32_t)filesystem.f_type == remote_types[i])
			return true;
	return false;
}

int inotify_watch_locally(int inotify_fd, int fd, uint32_t mask)
{
	return checked(inotify_add_watch(inotify_fd, file_path_of(fd).text, mask | IN_ONLYDIR));
}

int inotify_watch_folder(int inotify_fd, int fd, uint32_t mask)
{
	if (inotify_fd < 0)
		return inotify_fd;
	return inotify_is_remote(fd) ? -EREMOTE : inotify_watch_locally(inotify_fd, fd, mask);
}

void inotify_drain(int inotify_fd, void (*handle)(const struct inotify_event *event, void *context),
		   void *context)
{
	_Alignas(struct inotify_event) char buffer[16 * KIB];
	ssize_t length;

	do {
		length = read(inotify_fd, buffer, sizeof(buffer));
		for (ssize_t at = 0; at < length;) {
			const struct inotify_event *event = (const void *)(buffer + at);

			handle(event, context);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
		/* A read that left room for one more event has emptied the queue. */
	} while (length > (ssize_t)(sizeof(buffer) - 2 * sizeof(struct inotify_event) - NAME_MAX));
}

const char *inotify_advice(int code)
{
	switch (code) {
	case -ENOSPC:
		return "inotify watches have run out; raise fs.inotify.max_user_watches";
	case -EMFILE:
		return "inotify instances have run out; raise fs.inotify.max_user_instances";
	case -EREMOTE:
		return "a network or FUSE filesystem cannot be watched";
	case -E2BIG:
		return "there are too many files to watch";
	default:
		return "a folder cannot be watched";
	}
}

/*
 * The last close waits for a grace period. So the descriptor is left in flight, on a socket that is
 * in flight on itself: the kernel's collector of such cycles then does the waiting.
 *
 * This takes about 16 ms off `wardfs run -- true`: the best of 60 runs was 52 ms, and 68 ms with a
 * plain close (Linux 6.18, two busy cores).
 */
void inotify_discard(int inotify_fd)
{
	int ends[2];

	if (inotify_fd < 0)
		return;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		close(inotify_fd);
		return;
	}

	channel_send(ends[0], "", 1, inotify_fd);
	channel_send(ends[0], "", 1, ends[1]);
	close(inotify_fd);
	close(ends[1]);
	close(ends[0]);
}
