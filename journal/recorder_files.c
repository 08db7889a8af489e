#include <fcntl.h>
#include <inttypes.h>

#include "journal/content.h"
#include "journal/recorder_internal.h"
#include "shared/fs/file.h"

#define QUICK_COPY_BYTES ((int64_t)(64 * KIB)) /* costs less than handing it over as a chore */
#define MAX_RECOPIED_BYTES ((int64_t)(16 * MIB))
#define SHORTAGE_NS NS_PER_SECOND
#define ALLOWANCE_SHARE 32 /* of the budget: how far runs side by side can each overshoot it */

static int compare_files(const void *a, const void *b)
{
	return file_id_compare(*(const struct file_id *)a, *(const struct file_id *)b);
}

struct known_file *recorder_find(const struct recorder *recorder, struct file_id id)
{
	return tree_find(&recorder->files, &id, compare_files);
}

void recorder_forget(struct recorder *recorder, struct known_file *file)
{
	tdelete(file, &recorder->files, compare_files);
	free(file);
}

static bool is_as_left(const struct recorder *recorder, const struct known_file *file,
		       const struct stat *status)
{
	const struct image image = image_of(status);

	return file->changes || image_matches(&run_step(recorder->run, file->step)->after, &image);
}

struct known_file *recorder_meet(struct recorder *recorder, const struct stat *status)
{
	struct known_file *file = recorder_find(recorder, file_id_of(status));

	if (!file) {
		file = calloc(1, sizeof(*file));
		if (!file)
			return NULL;
		file->id = file_id_of(status);
		if (!tsearch(file, &recorder->files, compare_files)) {
			free(file);
			return NULL;
		}
	}

	const bool is_new_span = !recorder_is_current(recorder, file);
	if (is_new_span)
		file->recopied_bytes = 0;
	else if (file->has_content && !is_as_left(recorder, file, status))
		file->recopied_bytes += MAX(status->st_size, QUICK_COPY_BYTES);

	if (is_new_span || !file->step || !is_as_left(recorder, file, status) ||
	    (run_step(recorder->run, file->step)->flags & STEP_CONTESTED))
		file->has_attributes = file->has_content = file->is_new = false;
	file->span = recorder->span;
	file->batch = recorder->step_origin.batch;
	return file;
}

bool recorder_covers(const struct recorder *recorder, const struct stat *status, bool content)
{
	const struct known_file *file = recorder_find(recorder, file_id_of(status));

	if (!file || !file->step || !recorder_is_current(recorder, file) || file->is_copying)
		return false;
	if (run_step(recorder->run, file->step)->flags & STEP_CONTESTED)
		return true;
	return file->has_attributes && (file->has_content || !content) &&
	       is_as_left(recorder, file, status);
}

int recorder_find_room(struct recorder *recorder, const struct stat *status, bool spare,
		       struct deferred_io *deferred_io)
{
	const struct shortage *shortage = &recorder->shortages[spare];
	const int64_t bytes = bytes_on_disk(status);

	if (bytes == 0 || bytes <= recorder->allowance || recorder->step_origin.is_rollback)
		return 0;
	if (bytes >= shortage->bytes && clock_monotonic_ns() < shortage->until_ns)
		return RECORDER_FULL;

	*deferred_io = (struct deferred_io){ .from_fd = -EBADF, .bytes = bytes, .spare = spare };
	return RECORDER_DEFERRED_IO;
}

void recorder_charge(struct recorder *recorder, int64_t bytes, bool spare)
{
	struct run_header *header = recorder->run->header;

	*(spare ? &header->spare_bytes : &header->kept_bytes) += bytes;
	recorder->allowance -= bytes;
}

int recorder_place(struct recorder *recorder, uint64_t offset, struct run_name *ret_name)
{
	const bool spare = run_step(recorder->run, offset)->flags & STEP_SPARE;
	int *fd = &recorder->folder_fds[spare];

	snprintf(ret_name->text, sizeof(ret_name->text), "%" PRIu64, offset);
	if (*fd >= 0)
		return *fd;

	/* The process's umask is the agent's. */
	const struct run_name folder = run_folder_name(recorder->run, spare);
	if (mkdirat(recorder->journal_fd, folder.text, 0700) < 0 && errno != EEXIST)
		return last_error();
	*fd = checked(fchmodat(recorder->journal_fd, folder.text, 0700, 0))
		      ?: file_open_beneath(recorder->journal_fd, folder.text, O_PATH | O_DIRECTORY);
	return *fd;
}

void recorder_do(const struct recorder *recorder, struct deferred_io *deferred_io)
{
	if (deferred_io->from_fd < 0) {
		deferred_io->result = budget_make_room(recorder->journal_fd, recorder->max_bytes,
						       deferred_io->bytes, deferred_io->spare);
		return;
	}

	auto_close const int from_fd = deferred_io->from_fd;
	const int r = content_copy(from_fd, deferred_io->to_fd);
	const int closed = checked(close(deferred_io->to_fd));
	deferred_io->result = r ?: closed;
}

static int settle_room(struct recorder *recorder, const struct deferred_io *deferred_io)
{
	const int64_t share = MAX(recorder->max_bytes / ALLOWANCE_SHARE, 2 * deferred_io->bytes);

	if (deferred_io->result < 0)
		return recorder_fail(recorder, (int)deferred_io->result);

	recorder->allowance = MIN(deferred_io->result, share);
	if (deferred_io->result < deferred_io->bytes)
		recorder->shortages[deferred_io->spare] =
			(struct shortage){ deferred_io->bytes, clock_monotonic_ns() + SHORTAGE_NS };
	return 0;
}

int recorder_settle(struct recorder *recorder, const struct deferred_io *deferred_io)
{
	if (deferred_io->from_fd < 0)
		return settle_room(recorder, deferred_io);

	struct known_file *file = recorder_find(recorder, deferred_io->file);
	struct step *step = run_step(recorder->run, deferred_io->step);

	file->is_copying = false;
	if (deferred_io->result == 0) {
		step->flags |= STEP_HAS_CONTENT;
		return 0;
	}

	unlinkat(recorder->journal_fd, run_content_name(recorder->run, step).text, 0);
	recorder_charge(recorder, -deferred_io->bytes, deferred_io->spare);
	if (deferred_io->spare)
		return 0;
	file->has_content = false;
	return recorder_fail(recorder, (int)deferred_io->result);
}

static int start_copy(struct recorder *recorder, struct known_file *file, int fd,
		      const struct stat *status, struct deferred_io *deferred_io)
{
	const bool spare = run_step(recorder->run, file->step)->flags & STEP_SPARE;
	struct run_name name;

	auto_close int from_fd = content_open(fd, O_RDONLY);
	const int folder_fd = from_fd < 0 ? from_fd : recorder_place(recorder, file->step, &name);
	const int to_fd = folder_fd < 0
				  ? folder_fd
				  : checked(openat(folder_fd, name.text,
						   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
	file->has_content = to_fd >= 0 || spare;
	if (to_fd < 0)
		return spare ? 0 : recorder_fail(recorder, to_fd);

	*deferred_io = (struct deferred_io){ .from_fd = take_fd(&from_fd),
					     .to_fd = to_fd,
					     .step = file->step,
					     .file = file->id,
					     .bytes = bytes_on_disk(status),
					     .spare = spare };
	recorder_charge(recorder, deferred_io->bytes, spare);
	file->is_copying = true;
	if (status->st_size > QUICK_COPY_BYTES)
		return RECORDER_DEFERRED_IO;

	recorder_do(recorder, deferred_io);
	return recorder_settle(recorder, deferred_io);
}

/*
 * A log that two parties append to would be copied at every turn. A few turns are; then the run
 * gives up on telling its own part, and an undo leaves the file alone.
 */
static bool give_up(struct recorder *recorder, const struct known_file *file,
		    const struct stat *status)
{
	if (file->has_content ||
	    file->recopied_bytes <=
		    MAX(MAX_RECOPIED_BYTES, 2 * MIN(status->st_size, INT64_MAX / 2)))
		return false;

	run_step(recorder->run, file->step)->flags |= STEP_CONTESTED;
	return true;
}

int recorder_keep(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  bool content, struct deferred_io *deferred_io)
{
	struct known_file *file = recorder_meet(recorder, status);
	if (!file)
		return recorder_fail(recorder, -ENOMEM);
	if (file->is_copying)
		return RECORDER_WAIT;

	const bool copies = content && S_ISREG(status->st_mode) && !file->has_content;
	if ((file->has_attributes && !copies) || give_up(recorder, file, status))
		return 0;

	const bool spare = recorder_is_spare(recorder, path);
	const int room = copies ? recorder_find_room(recorder, status, spare, deferred_io) : 0;
	if (room < 0 && !(room == RECORDER_FULL && spare))
		return room;

	const struct step_plan plan = { .kind = STEP_CHANGE,
					.flags = STEP_HAS_ATTRIBUTES | (spare ? STEP_SPARE : 0),
					.path = path,
					.status = status,
					.fd = fd };
	const int r = recorder_append(recorder, &plan, &file->step);
	if (r < 0)
		return r;

	recorder_conclude(recorder, file->step, true);
	if (!file->has_attributes)
		file->kept_ns = recorder->time_ns;
	file->has_attributes = true;
	if (copies && room == 0)
		return start_copy(recorder, file, fd, status, deferred_io);
	file->has_content |= content;
	return 0;
}

void recorder_changing(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = recorder_find(recorder, file_id_of(status));
	if (!file || !file->step)
		return;

	struct step *step = run_step(recorder->run, file->step);
	step->changing_ns = clock_wall_ns();
	step->flags |= flags;
	file->changes++;
}

void recorder_changed(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = recorder_find(recorder, file_id_of(status));
	if (!file || !file->changes)
		return;

	struct step *step = run_step(recorder->run, file->step);
	step->after = image_of(status);
	step->flags |= flags;
	step->changing_ns = --file->changes ? clock_wall_ns() : 0;
}
