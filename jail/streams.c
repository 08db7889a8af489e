/* A thread for each standard stream that must reach the jail as a pipe. */
#include "jail/streams.h"

#include <fcntl.h>
#include <string.h>

#include "shared/base/error.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/base/thread.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"

#define CHUNK_BYTES (64 * KIB)

/* A file that is nameless, open both ways, or empty and to be filled is the command's anyway. */
static bool needs_pump(int fd, bool is_input)
{
	const int flags = fcntl(fd, F_GETFL);
	struct stat status;

	if (flags < 0 || fstat(fd, &status) < 0 || status.st_nlink == 0 ||
	    !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)))
		return false;
	if (is_input)
		return (flags & O_ACCMODE) != O_RDWR;
	return (flags & O_APPEND) || ((flags & O_ACCMODE) != O_RDWR && status.st_size > 0);
}

static bool is_same_file(int a, int b)
{
	struct stat of_a;
	struct stat of_b;

	return fstat(a, &of_a) == 0 && fstat(b, &of_b) == 0 && of_a.st_dev == of_b.st_dev &&
	       of_a.st_ino == of_b.st_ino;
}

static void *pump_run(void *context)
{
	struct stream_pump *pump = context;
	auto_close const int end = pump->outer_end;
	const int from = pump->is_input ? pump->file : end;
	const int to = pump->is_input ? end : pump->file;
	char bytes[CHUNK_BYTES];
	int r = 0;

	while (!pump->is_stopping && (r = checked((int)read(from, bytes, sizeof(bytes)))) > 0 &&
	       (r = file_write_all(to, bytes, (size_t)r)) == 0)
		continue;
	pump->has_failed = r < 0;
	if (r < 0)
		log_line("cannot pass on the command's %s: %s", pump->is_input ? "input" : "output",
			 strerror(-r));
	return NULL;
}

static int pump_start(struct stream_pump *pump, int file, bool is_input)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return last_error();

	auto_close int inner_end = ends[!is_input];
	auto_close int outer_end = ends[is_input];

	*pump = (struct stream_pump){
		.is_input = is_input, .file = file, .inner_end = inner_end, .outer_end = outer_end
	};
	const int r = thread_start_masked(&pump->thread, pump_run, pump);
	if (r < 0)
		return r;

	pump->is_running = true;
	take_fd(&outer_end);
	return take_fd(&inner_end);
}

int streams_open(struct streams *streams, const int outer[static STREAM_COUNT])
{
	for (int i = 0; i < STREAM_COUNT; i++) {
		const bool is_input = i == STDIN_FILENO;

		if (!needs_pump(outer[i], is_input))
			streams->inner[i] = outer[i];
		else if (i == STDERR_FILENO && is_same_file(outer[i], outer[STDOUT_FILENO]))
			streams->inner[i] =
				streams->inner[STDOUT_FILENO]; /* or lines would lose their order */
		else if ((streams->inner[i] = pump_start(&streams->pumps[i], outer[i], is_input)) <
			 0)
			return streams->inner[i];
	}
	return 0;
}

/* Emptying the pipe also frees the thread, if that waits for room in it. */
static void take_back_unread(struct stream_pump *pump)
{
	char bytes[CHUNK_BYTES];
	off_t unread = 0;

	pump->is_stopping = true;
	fcntl(pump->inner_end, F_SETFL, 0); /* the command may have made it non-blocking */
	for (ssize_t count;
	     (count = TEMP_FAILURE_RETRY(read(pump->inner_end, bytes, sizeof(bytes)))) > 0;)
		unread += count;
	lseek(pump->file, -unread, SEEK_CUR);
}

bool streams_close(struct streams *streams)
{
	bool is_whole = true;

	for (struct stream_pump *pump = streams->pumps; pump < streams->pumps + STREAM_COUNT;
	     pump++) {
		if (!pump->is_running)
			continue;
		if (pump->is_input)
			take_back_unread(pump);
		close(pump->inner_end);
		pthread_join(pump->thread, NULL);
		pump->is_running = false;
		is_whole &= !pump->has_failed;
	}
	return is_whole;
}
