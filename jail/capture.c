#include "jail/capture.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "shared/base/scope.h"

#define CANCELLATION_POLL_MS 50
#define CHUNK_BYTES (4 * KIB)

struct stream {
	int ours;
	int theirs;
};

static struct stream stream_open(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return (struct stream){ last_error(), -EBADF };
	return (struct stream){ ends[0], ends[1] };
}

static void stream_close(const struct stream *stream)
{
	close_scoped(&stream->ours);
	close_scoped(&stream->theirs);
}

/* Returns how much it read, which is 0 at the end. */
static int read_output(int fd, struct jail_capture *capture, size_t max_bytes)
{
	const int got = checked(
		(int)read(fd, capture->output + capture->length, max_bytes + 1 - capture->length));

	capture->length += (size_t)MAX(got, 0);
	return capture->length > max_bytes ? -EFBIG : got;
}

static int read_complaints(int fd, struct jail_capture *capture)
{
	const size_t room = sizeof(capture->complaints) - CHUNK_BYTES - 1;
	char *text = capture->complaints;
	size_t length = strlen(text);

	if (length > room) {
		memmove(text, text + length - room, room);
		length = room;
	}

	const int got = checked((int)read(fd, text + length, CHUNK_BYTES));
	const size_t end = length + (size_t)MAX(got, 0);

	for (size_t i = length; i < end; i++)
		text[i] = (char)(text[i] ?: ' ');
	text[end] = '\0';
	return got;
}

/* The init holds both pipes open, so they end when the jail does. */
static int drain(int output_fd, int complaints_fd, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *capture)
{
	struct pollfd pipes[] = { { .fd = output_fd, .events = POLLIN },
				  { .fd = complaints_fd, .events = POLLIN } };

	while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
		if (cancelled && *cancelled)
			return -ECANCELED;
		if (TEMP_FAILURE_RETRY(poll(pipes, COUNT_OF(pipes), CANCELLATION_POLL_MS)) < 0)
			return last_error();

		for (size_t i = 0; i < COUNT_OF(pipes); i++) {
			if (!pipes[i].revents)
				continue;

			const int got = i == 0 ? read_output(output_fd, capture, max_bytes)
					       : read_complaints(complaints_fd, capture);
			if (got < 0)
				return got;
			if (got == 0)
				pipes[i].fd = -1;
		}
	}
	return 0;
}

int jail_capture(struct jail_spec *spec, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *ret_capture, struct error *error)
{
	auto_close const int nothing = checked(open("/dev/null", O_RDONLY | O_CLOEXEC));
	scoped(stream_close) struct stream output = stream_open();
	scoped(stream_close) struct stream complaints = stream_open();
	auto_jail struct jail *jail = NULL;

	/* Only the pages that get written take memory. */
	*ret_capture = (struct jail_capture){ .output = calloc(max_bytes + 1, 1) };

	int r = ret_capture->output ? MIN(nothing, MIN(output.ours, complaints.ours)) : -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot start the jail");

	spec->stdio[STDIN_FILENO] = nothing;
	spec->stdio[STDOUT_FILENO] = output.theirs;
	spec->stdio[STDERR_FILENO] = complaints.theirs;
	r = jail_open(spec, &jail, error);
	if (r < 0)
		return r;

	close(take_fd(&output.theirs));
	close(take_fd(&complaints.theirs));
	r = jail_begin(jail)
		    ?: drain(output.ours, complaints.ours, max_bytes, cancelled, ret_capture);
	if (r < 0)
		return error_wrap(error, r, "cannot read what %s prints", spec->command[0]);

	jail_wait(jail, &ret_capture->outcome);
	return 0;
}

void jail_capture_release(struct jail_capture *capture)
{
	free(take_ptr(&capture->output));
}
