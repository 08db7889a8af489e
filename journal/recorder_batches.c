/* Batches, and the putting back of files. */
#include <fcntl.h>

#include "journal/recorder_internal.h"

/* Spares every later start a look at each run. The process's umask is the agent's. */
static int leave_marker(struct recorder *recorder)
{
	const int folder_fd = recorder->journal_fd;
	const struct run_name name = run_marker_name(recorder->run);

	if (recorder->has_marker)
		return 0;
	if ((mkdirat(folder_fd, JOURNAL_BATCHES, 0700) < 0 && errno != EEXIST) ||
	    fchmodat(folder_fd, JOURNAL_BATCHES, 0700, 0) < 0)
		return recorder_fail(recorder, last_error());

	auto_close const int fd =
		checked(openat(folder_fd, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	const int r = MIN(fd, 0) ?: checked(fchmod(fd, 0600));
	recorder->has_marker = r == 0;
	return r < 0 ? recorder_fail(recorder, r) : 0;
}

int recorder_begin_batch(struct recorder *recorder, uint64_t *ret_batch)
{
	const struct step_plan plan = { .kind = STEP_BATCH, .path = "" };

	recorder->step_origin = (struct step_origin){ 0 };
	recorder_interleave(recorder);
	const int r = leave_marker(recorder) ?: recorder_append(recorder, &plan, ret_batch);
	if (r < 0)
		return r;

	run_step(recorder->run, *ret_batch)->batch = recorder->lone_batch = *ret_batch;
	recorder->run->header->open_batches++;
	return 0;
}

void recorder_end_batch(struct recorder *recorder, uint64_t batch, bool committed)
{
	struct run_header *header = recorder->run->header;

	run_step(recorder->run, batch)->state = committed ? STEP_DONE : STEP_CANCELLED;
	if (recorder->lone_batch == batch)
		recorder->lone_batch = 0;
	header->open_batches -= header->open_batches > 0;
}

void recorder_work_for(struct recorder *recorder, struct step_origin step_origin)
{
	recorder->step_origin = step_origin;
}

bool recorder_is_alone(const struct recorder *recorder, uint64_t batch)
{
	return !(run_step(recorder->run, batch)->flags & STEP_INTERLEAVED);
}

void recorder_interleave(struct recorder *recorder)
{
	if (recorder->lone_batch)
		run_step(recorder->run, recorder->lone_batch)->flags |= STEP_INTERLEAVED;
	recorder->lone_batch = 0;
}

bool recorder_has_made(const struct recorder *recorder, const struct stat *status)
{
	const struct known_file *file = recorder_find(recorder, file_id_of(status));

	return file && file->is_new && recorder_is_current(recorder, file);
}

int recorder_restoring(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = recorder_find(recorder, file_id_of(status));

	if (!file || file->changes)
		return -ESTALE;

	recorder_changing(recorder, status, flags);
	file->is_copying = true;
	return 0;
}

void recorder_restored(struct recorder *recorder, const struct stat *status,
		       const struct keeping *from)
{
	struct known_file *file = recorder_find(recorder, file_id_of(status));
	if (!file)
		return;

	struct step *step = run_step(recorder->run, file->step);
	file->is_copying = false;
	if (from) {
		step->restored =
			(struct keeping){ from->attributes_ns ?: file->kept_ns, from->content_ns };
		/* It counts as untouched again, so its next change has to keep it. */
		file->has_attributes = file->has_content = file->is_new = false;
	}
	recorder_changed(recorder, status, from ? STEP_RESTORED : 0);
}
