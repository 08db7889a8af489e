/* The spool's file: a header page, then a ring of entries that each have a checksum. */
#include "audit/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAGIC "wardfsSP"
#define FORMAT_VERSION 1
#define HEADER_BYTES (4 * KIB)
#define FILE_BYTES (HEADER_BYTES + SPOOL_RING_BYTES)
#define DRAFT_NAME "spool.new"
#define DAMAGED_SUFFIX ".damaged"

/* Numbers are in the machine's byte order: a spool does not travel. */
struct header {
	char magic[8];
	uint64_t version;
	_Atomic uint64_t head; /* stored after the entry, so a killed append leaves no trace */
	int64_t ended_us;
	uint64_t is_damaged; /* here, so that whoever retires the spool knows */
	uint64_t run;
};

/* Precedes an entry's bytes, which are padded to SPOOL_ALIGNMENT. */
struct frame {
	uint32_t length;
	uint32_t checksum;
};

struct spool {
	int fd;
	struct header *header;
	char *ring;
	char path[PATH_MAX];
};

static uint64_t mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return sum ^ (sum >> 32);
}

/* The position is part of it, so an entry from an earlier lap of the ring does not pass. */
static uint32_t checksum(uint64_t position, const char *bytes, size_t length)
{
	uint64_t sum = mix(mix(0, position), length);
	uint64_t word;

	for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum = mix(sum, word);
	}
	word = 0;
	memcpy(&word, bytes, length);
	return (uint32_t)mix(sum, word);
}

static size_t entry_size(size_t length)
{
	return sizeof(struct frame) + roundup(length, SPOOL_ALIGNMENT);
}

static void ring_write(struct spool *spool, uint64_t position, const void *bytes, size_t length)
{
	const size_t offset = position % SPOOL_RING_BYTES;
	const size_t first = MIN(length, SPOOL_RING_BYTES - offset);

	memcpy(spool->ring + offset, bytes, first);
	memcpy(spool->ring, (const char *)bytes + first, length - first);
}

static void ring_read(const struct spool *spool, uint64_t position, void *bytes, size_t length)
{
	const size_t offset = position % SPOOL_RING_BYTES;
	const size_t first = MIN(length, SPOOL_RING_BYTES - offset);

	memcpy(bytes, spool->ring + offset, first);
	memcpy((char *)bytes + first, spool->ring, length - first);
}

int spool_append(struct spool *spool, uint64_t tail, const char *bytes, size_t length)
{
	const uint64_t head = spool_head(spool);
	const uint64_t next = head + entry_size(length);

	if (next - tail > SPOOL_RING_BYTES)
		return -ENOSPC;

	const struct frame frame = { length, checksum(head, bytes, length) };
	ring_write(spool, head + sizeof(frame), bytes, length);
	ring_write(spool, head, &frame, sizeof(frame));
	atomic_store_explicit(&spool->header->head, next, memory_order_release);
	return 0;
}

ssize_t spool_read(const struct spool *spool, uint64_t *position,
		   char buffer[static RECORD_MAX_RAW_BYTES])
{
	struct frame frame;

	ring_read(spool, *position, &frame, sizeof(frame));
	if (frame.length == 0 || frame.length > RECORD_MAX_RAW_BYTES)
		return -EBADMSG;

	ring_read(spool, *position + sizeof(frame), buffer, frame.length);
	if (checksum(*position, buffer, frame.length) != frame.checksum)
		return -EBADMSG;

	*position += entry_size(frame.length);
	return frame.length;
}

/*
 * On success the spool owns *FD. Without its blocks, a store into a full disk's page would be a
 * SIGBUS.
 */
static int map_file(int *fd, const char *path, struct spool **ret_spool)
{
	auto_free struct spool *spool = calloc(1, sizeof(*spool));
	if (!spool)
		return -ENOMEM;

	errno = posix_fallocate(*fd, 0, FILE_BYTES);
	if (errno)
		return last_error();

	char *bytes = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (bytes == MAP_FAILED)
		return last_error();

	/* Else the first store would wait for megabytes of zeros to be read ahead. */
	madvise(bytes, FILE_BYTES, MADV_RANDOM);

	spool->fd = take_fd(fd);
	spool->header = (struct header *)bytes;
	spool->ring = bytes + HEADER_BYTES;
	text_copy(spool->path, sizeof(spool->path), path);
	*ret_spool = take_ptr(&spool);
	return 0;
}

static int choose_path(const char *folder, char ret_path[static PATH_MAX])
{
	uint64_t random;
	char name[32];

	if (getrandom(&random, sizeof(random), 0) < 0)
		return last_error();
	snprintf(name, sizeof(name), "%016" PRIx64 SPOOL_SUFFIX, random);
	return path_join(ret_path, folder, name);
}

/* A spool gets its name only once it is locked and whole, so nobody takes it for an orphan. */
static int create_from_draft(int folder_fd, const char *path, struct spool **ret_spool)
{
	auto_spool struct spool *spool = NULL;
	auto_close int fd = checked(
		openat(folder_fd, DRAFT_NAME, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	/* Btrfs keeps reserved blocks only for a file without copy-on-write. Others refuse this. */
	ioctl(fd, FS_IOC_SETFLAGS, &(int){ FS_NOCOW_FL });

	const int r = flock(fd, LOCK_EX) < 0 ? last_error() : map_file(&fd, path, &spool);
	if (r < 0)
		return r;

	memcpy(spool->header->magic, MAGIC, sizeof(spool->header->magic));
	spool->header->version = FORMAT_VERSION;
	if (renameat(folder_fd, DRAFT_NAME, folder_fd, path_name(path)) < 0)
		return last_error();

	*ret_spool = take_ptr(&spool);
	return 0;
}

/* Runs take turns at one draft, so those that are killed here leave one file at most. */
static int create_in_turn(const char *folder, const char *path, struct spool **ret_spool)
{
	auto_close const int folder_fd = checked(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (folder_fd < 0)
		return folder_fd;
	if (TEMP_FAILURE_RETRY(flock(folder_fd, LOCK_EX)) < 0)
		return last_error();

	const int r = create_from_draft(folder_fd, path, ret_spool);
	if (r < 0)
		unlinkat(folder_fd, DRAFT_NAME, 0);
	return r;
}

int spool_create(const char *state_folder, struct spool **ret_spool, struct error *error)
{
	char path[PATH_MAX];
	int r = choose_path(state_folder, path);
	if (r == 0)
		r = create_in_turn(state_folder, path, ret_spool);

	if (r < 0)
		return error_wrap(error, r, "cannot make the audit's %zu MiB spool in %s",
				  SPOOL_RING_BYTES / MIB, state_folder);
	return 0;
}

int spool_adopt(const char *path, struct spool **ret_spool, struct error *error)
{
	struct header header = { 0 };

	auto_close int fd = checked(open(path, O_RDWR | O_CLOEXEC));
	int r = fd < 0 ? fd : checked(flock(fd, LOCK_SH | LOCK_NB));
	if (r == -ENOENT || r == -EWOULDBLOCK)
		return 0;
	if (r < 0 || (r = checked((int)read(fd, &header, sizeof(header)))) < 0)
		return error_wrap(error, r, "cannot read %s", path);

	const bool has_magic = memcmp(header.magic, MAGIC, sizeof(header.magic)) == 0;
	if (has_magic && header.version > FORMAT_VERSION)
		return error_set(
			error, -EPROTO,
			"%s was left by a newer wardfs; run `wardfs audit` of that version "
			"to commit it",
			path);

	r = map_file(&fd, path, ret_spool);
	if (r < 0)
		return error_wrap(error, r, "cannot read %s", path);

	if (!has_magic || header.version == 0 || header.head % SPOOL_ALIGNMENT != 0)
		spool_set_damaged(*ret_spool);
	return 1;
}

int spool_retire(struct spool *spool, struct error *error)
{
	const bool is_damaged = spool_is_damaged(spool);
	char kept[PATH_MAX + sizeof(DAMAGED_SUFFIX)];

	snprintf(kept, sizeof(kept), "%s" DAMAGED_SUFFIX, spool->path);

	const int r = checked(is_damaged ? rename(spool->path, kept) : unlink(spool->path));
	if (r < 0 && r != -ENOENT)
		return error_wrap(error, r, "cannot remove %s", spool->path);
	if (r == 0 && is_damaged)
		log_line("a spool was damaged, so the audit may lack some records of its run; it "
			 "is kept as %s",
			 kept);
	return 0;
}

void spool_close(struct spool *spool)
{
	munmap(spool->header, FILE_BYTES);
	close(spool->fd);
	free(spool);
}

const char *spool_name(const struct spool *spool)
{
	return path_name(spool->path);
}

uint64_t spool_head(const struct spool *spool)
{
	return atomic_load_explicit(&spool->header->head, memory_order_acquire);
}

uint64_t spool_run(const struct spool *spool)
{
	return spool->header->run;
}

void spool_set_run(struct spool *spool, uint64_t number)
{
	spool->header->run = number;
}

int64_t spool_ended_us(const struct spool *spool)
{
	return spool->header->ended_us;
}

void spool_set_ended(struct spool *spool, int64_t time_us)
{
	spool->header->ended_us = time_us;
}

bool spool_is_damaged(const struct spool *spool)
{
	return spool->header->is_damaged;
}

void spool_set_damaged(struct spool *spool)
{
	spool->header->is_damaged = true;
}
