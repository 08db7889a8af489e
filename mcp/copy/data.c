#include "mcp/copy/data.h"

#define CHUNK_BYTES ((off_t)(16 * MIB)) /* between two looks for a cancellation */

/* Returns where it stopped, which is before END if the source has shrunk. */
static off_t copy_range(int from_fd, int to_fd, off_t at, off_t end, struct meter *meter)
{
	while (at < end) {
		const ssize_t copied =
			copy_file_range(from_fd, &(off_t){ at }, to_fd, &(off_t){ at },
					(size_t)MIN(end - at, CHUNK_BYTES), 0);
		if (copied <= 0)
			return copied < 0 ? last_error() : at;

		const int r = meter_advance(meter, copied);
		if (r < 0)
			return r;
		at += copied;
	}
	return at;
}

static off_t copy_around_holes(int from_fd, int to_fd, off_t size, struct meter *meter)
{
	for (off_t end = 0; end < size;) {
		const off_t start = lseek(from_fd, end, SEEK_DATA);

		end = start < 0 ? start : lseek(from_fd, start, SEEK_HOLE);
		if (end < 0)
			return errno == ENXIO ? size : last_error();

		const off_t reached = copy_range(from_fd, to_fd, start, MIN(end, size), meter);
		if (reached < MIN(end, size))
			return reached;
	}
	return size;
}

int64_t data_copy(int from_fd, const struct stat *from, int to_fd, struct meter *meter)
{
	const off_t size = from->st_size;
	const bool is_sparse = data_bytes(from) < size;

	/* This makes a final hole, and has a file that is too large refused before the work. */
	if ((is_sparse || size > CHUNK_BYTES) && ftruncate(to_fd, size) < 0)
		return last_error();

	const off_t reached = is_sparse ? copy_around_holes(from_fd, to_fd, size, meter)
					: copy_range(from_fd, to_fd, 0, size, meter);
	if (reached >= 0 && reached < size && ftruncate(to_fd, reached) < 0)
		return last_error();
	return reached;
}
