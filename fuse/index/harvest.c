#include "fuse/index/harvest.h"

#include <fcntl.h>

#include "shared/base/thread.h"
#include "shared/fs/file.h"

#define MAX_THREADS 4 /* each takes about 10 MiB */

struct work {
	struct harvest *harvest;
	int root_fd;

	pthread_mutex_t lock; /* for the next two */
	size_t next;
	int failure;

	pthread_mutex_t store_lock;
	struct store *store;
};

struct range {
	size_t first;
	size_t end;
};

int harvest_add(struct harvest *harvest, const char *path, struct inventory_entry *entry)
{
	if (!harvest->files)
		harvest->files = reallocarray(NULL, HARVEST_MAX_FILES, sizeof(*harvest->files));
	if (!harvest->entries)
		harvest->entries = reallocarray(NULL, HARVEST_MAX_FILES, sizeof(void *));

	const char *copy = harvest->files && harvest->entries ? strdup(path) : NULL;
	if (!copy)
		return -ENOMEM;

	harvest->files[harvest->count] = (struct index_file){ copy, entry->inode, entry->stamp, 0 };
	harvest->entries[harvest->count++] = entry;
	harvest->bytes += entry->stamp.size;
	return 0;
}

void harvest_release(struct harvest *harvest)
{
	for (size_t i = 0; i < harvest->count; i++)
		free((void *)harvest->files[i].path);
	free(harvest->files);
	free((void *)harvest->entries);
	*harvest = (struct harvest){ 0 };
}

/* The files for one segment; none after a failure, such as the caller's own last RESULT. */
static struct range take_range(struct work *work, int result)
{
	HOLD(&work->lock);
	struct range range = { work->next, work->next };

	work->failure = work->failure ?: result;
	for (int64_t bytes = 0; work->failure == 0 && range.end < work->harvest->count &&
				range.end - range.first < SEGMENT_SLOTS &&
				bytes < SEGMENT_TEXT_BYTES;)
		bytes += work->harvest->files[range.end++].stamp.size;
	work->next = range.end;
	return range;
}

/* Returns the file's slot, or -ESTALE if it is no longer as its stamp says. */
static int read_file(int root_fd, const struct index_file *file, struct segment *segment,
		     struct reader *reader)
{
	struct stat status;

	auto_close const int fd =
		file_open_beneath(root_fd, file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fd;

	reader_start(reader, fd);
	const int slot = segment_add(segment, reader);
	if (slot < 0)
		return slot;

	const bool is_same = fstat(fd, &status) == 0 && status.st_ino == file->inode &&
			     stamp_matches(file->stamp, &status);
	return is_same ? slot : -ESTALE;
}

static int index_range(struct work *work, struct range range, struct reader *reader)
{
	struct index_file *files = work->harvest->files;
	struct inventory_entry **entries = work->harvest->entries;
	auto_segment struct segment segment = { 0 };
	struct error ignored;

	for (size_t i = range.first; i < range.end; i++) {
		files[i].place = read_file(work->root_fd, &files[i], &segment, reader);
		entries[i]->unindexable = files[i].place < 0;
	}

	int r = segment_seal(&segment);
	if (r < 0)
		return r;

	HOLD(&work->store_lock);
	r = index_add(work->store, &segment, files + range.first, range.end - range.first,
		      &ignored);
	for (size_t i = range.first; i < range.end; i++) {
		entries[i]->place = files[i].place;
		entries[i]->distrusted = entries[i]->distrusted && !files[i].place;
	}
	return r;
}

static void *index_ranges(void *context)
{
	auto_reader struct reader reader = { 0 };

	for (struct range range = take_range(context, 0); range.first < range.end;)
		range = take_range(context, index_range(context, range, &reader));
	return NULL;
}

int harvest_index(struct harvest *harvest, int root_fd, struct store *store)
{
	struct work work = { .harvest = harvest,
			     .root_fd = root_fd,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .store_lock = PTHREAD_MUTEX_INITIALIZER,
			     .store = store };
	const size_t ranges = 1 + MAX((harvest->count - 1) / SEGMENT_SLOTS,
				      (size_t)(harvest->bytes / SEGMENT_TEXT_BYTES));

	thread_share(MIN(ranges, MAX_THREADS), index_ranges, &work);
	return work.failure;
}
