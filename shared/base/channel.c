#include "shared/base/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

union one_descriptor {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int channel_send(int channel, const void *message, size_t size, int passed_fd)
{
	union one_descriptor control = { .bytes = { 0 } };
	struct msghdr packet = { .msg_iov = &(struct iovec){ (void *)message, size },
				 .msg_iovlen = 1 };

	if (passed_fd >= 0) {
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(control.bytes + CMSG_LEN(0), &passed_fd, sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) < 0 ? last_error() : 0;
}

int channel_receive(int channel, void *ret_message, size_t size, int *ret_fd)
{
	union one_descriptor control;
	struct msghdr packet = { .msg_iov = &(struct iovec){ ret_message, size },
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	auto_close int fd = -EBADF;

	const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC));
	if (length <= 0)
		return length == 0 ? -ECONNRESET : last_error();
	if (packet.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, control.bytes + CMSG_LEN(0), sizeof(int));
	if ((size_t)length != size)
		return -EBADMSG;

	if (ret_fd)
		*ret_fd = take_fd(&fd);
	return 0;
}
