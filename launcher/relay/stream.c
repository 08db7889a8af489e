#include "launcher/relay/stream.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shared/base/error.h"

void stream_init(struct stream *stream, int from, int to, struct rpc_scan *scan)
{
	struct stat status = { 0 };

	fstat(to, &status);
	stream->from = from;
	stream->to = to;
	stream->scan = scan;
	stream->is_over = false;
	stream->write_failure = 0;
	stream->writes_bits = !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode);
	stream->sent = stream->filled = 0;
}

struct pollfd stream_interest(const struct stream *stream)
{
	if (stream->is_over)
		return (struct pollfd){ .fd = -1 };
	if (stream->sent < stream->filled)
		return (struct pollfd){ .fd = stream->to, .events = POLLOUT };
	return (struct pollfd){ .fd = stream->from, .events = POLLIN };
}

/* Before Linux 6.4 a pipe knows no RWF_NOWAIT. But one that polls as writable takes PIPE_BUF. */
static int write_some(struct stream *stream)
{
	const struct iovec rest = { stream->bytes + stream->sent, stream->filled - stream->sent };

	if (!stream->writes_bits) {
		const int r = checked((int)pwritev2(stream->to, &rest, 1, -1, RWF_NOWAIT));

		if (r != -EOPNOTSUPP && r != -ENOSYS)
			return r;
		stream->writes_bits = true;
	}
	if (poll(&(struct pollfd){ .fd = stream->to, .events = POLLOUT }, 1, 0) <= 0)
		return -EAGAIN;
	return checked((int)write(stream->to, rest.iov_base, MIN(rest.iov_len, PIPE_BUF)));
}

static bool has_failed(int result)
{
	return result < 0 && result != -EAGAIN && result != -EINTR;
}

int stream_advance(struct stream *stream)
{
	if (stream->sent == stream->filled) {
		const int got =
			checked((int)read(stream->from, stream->bytes, sizeof(stream->bytes)));
		const int r = got > 0 && stream->scan
				      ? rpc_scan_feed(stream->scan, stream->bytes, (size_t)got)
				      : 0;

		stream->is_over = got == 0 || has_failed(got) || r < 0;
		if (got <= 0 || r < 0)
			return r;
		stream->sent = 0;
		stream->filled = (size_t)got;
	}

	const int written = write_some(stream);

	stream->is_over = has_failed(written);
	stream->write_failure = stream->is_over ? written : 0;
	stream->sent += (size_t)MAX(written, 0);
	return 0;
}
