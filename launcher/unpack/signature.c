#include "launcher/unpack/signature.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"

/* The block is HEADER, a little-endian length of four bytes, that many bytes, and FOOTER. */
#define HEADER "MCPB_SIG_V1"
#define FOOTER "MCPB_SIG_END"
#define FRAME_BYTES (strlen(HEADER) + sizeof(uint32_t) + strlen(FOOTER))
#define MAX_BLOCK_BYTES MIB

static size_t block_length(const char *tail, size_t length)
{
	if (length < FRAME_BYTES ||
	    memcmp(tail + length - strlen(FOOTER), FOOTER, strlen(FOOTER)) != 0)
		return 0;

	for (size_t block = FRAME_BYTES; block <= length; block++) {
		const char *start = tail + length - block;
		uint32_t stated;

		memcpy(&stated, start + strlen(HEADER), sizeof(stated));
		if (le32toh(stated) == block - FRAME_BYTES &&
		    !memcmp(start, HEADER, strlen(HEADER)))
			return block;
	}
	return 0;
}

off_t signature_strip(int fd)
{
	auto_free char *tail = malloc(MAX_BLOCK_BYTES);
	struct stat status;

	if (!tail || fstat(fd, &status) < 0)
		return last_error();

	const off_t start = MAX(0, status.st_size - (off_t)MAX_BLOCK_BYTES);
	const ssize_t length = file_read_at(fd, tail, MAX_BLOCK_BYTES, start);

	return length < 0 ? length : status.st_size - (off_t)block_length(tail, (size_t)length);
}
