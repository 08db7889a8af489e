/* Hashes a file, and notices if it changes meanwhile. */
#include "mcp/tools/checksum.h"

#include <fcntl.h>

#include "mcp/tools/workspace.h"
#include "shared/fs/stamp.h"

#define CHUNK_BYTES (256 * KIB)

DEFINE_SCOPED(EVP_MD_CTX, EVP_MD_CTX_free)

/* Stops at SIZE, so that a file which keeps growing cannot hold the call for ever. */
static int digest_file(int fd, off_t size, EVP_MD_CTX *digest, struct progress_meter *meter)
{
	auto_free char *chunk = malloc(CHUNK_BYTES);
	if (!chunk)
		return -ENOMEM;

	for (off_t done = 0; done < size;) {
		const ssize_t got = read(fd, chunk, CHUNK_BYTES);
		if (got <= 0)
			return checked((int)got);
		if (!EVP_DigestUpdate(digest, chunk, (size_t)got))
			return -EIO;

		done += got;
		const int r = meter_advance(meter, got);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Asks the guard, since the kernel hears of an outside change only a moment later. */
static int has_changed(int fd, const struct stat *before)
{
	struct statx fresh;
	struct stat after;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh) < 0)
		return last_error();

	after.st_size = (off_t)fresh.stx_size;
	after.st_mtim = (struct timespec){ fresh.stx_mtime.tv_sec, fresh.stx_mtime.tv_nsec };
	after.st_ctim = (struct timespec){ fresh.stx_ctime.tv_sec, fresh.stx_ctime.tv_nsec };
	return !stamp_matches(stamp_of(before), &after);
}

int checksum_file(struct call *call, const char *path, const char *algorithm,
		  struct progress_meter *meter, char ret_hex[static DIGEST_HEX_SIZE])
{
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned length;
	struct stat status;

	auto_close const int fd = workspace_open_file(call, path, &status);
	if (fd < 0)
		return fd;

	scoped(EVP_MD_CTX_free_scoped) EVP_MD_CTX *digest = EVP_MD_CTX_new();
	if (!digest)
		return -ENOMEM;
	if (!EVP_DigestInit(digest, EVP_get_digestbyname(algorithm)))
		return call_fail(call, "VALIDATION_ERROR", "choose another algorithm",
				 "this system's OpenSSL does not offer %s", algorithm);

	struct progress_meter own = { .call = call, .total = status.st_size };
	int r = digest_file(fd, status.st_size, digest, meter ? meter : &own);
	if (r == 0)
		r = has_changed(fd, &status);
	if (r < 0)
		return call_fail_errno(call, r, path);
	if (r > 0)
		return call_fail(call, "FILE_CHANGED", "try again once nothing is writing to it",
				 "%s: the file was modified while it was being read", path);
	if (!EVP_DigestFinal(digest, bytes, &length))
		return -EIO;

	hex_encode(bytes, length, ret_hex);
	return 0;
}
