#include <fcntl.h>

#include "journal/content.h"
#include "journal/recorder_internal.h"
#include "shared/fs/file.h"

#define MIN_LOG_LIMIT ((int64_t)(256 * MIB))

/* Takes over the journal's folder and the run. */
static int adopt(int *journal_fd, struct run **run, int64_t max_bytes,
		 struct recorder **ret_recorder)
{
	struct stat status;

	if (fstat(*journal_fd, &status) < 0)
		return last_error();

	struct recorder *recorder = malloc(sizeof(*recorder));
	if (!recorder)
		return -ENOMEM;

	*recorder = (struct recorder){
		.journal_fd = take_fd(journal_fd),
		.device = status.st_dev,
		.run = take_ptr(run),
		.folder_fds = { -EBADF, -EBADF },
		.max_bytes = max_bytes,
		.allowance = max_bytes == INT64_MAX ? max_bytes : 0,
	};
	*ret_recorder = recorder;
	return 0;
}

int recorder_open(const char *state_folder, const struct run_plan *plan, int64_t max_bytes,
		  struct recorder **ret_recorder, struct error *error)
{
	auto_close int journal_fd = journal_open(state_folder, true, error);
	auto_run struct run *run = NULL;

	int r = MIN(journal_fd, 0) ?: run_create(journal_fd, plan, &run, error);
	if (r < 0)
		return r;

	r = adopt(&journal_fd, &run, max_bytes, ret_recorder);
	return r < 0 ? error_wrap(error, r, "cannot start the journal") : 0;
}

int recorder_resume(struct run **run, struct recorder **ret_recorder)
{
	auto_close int journal_fd = checked(fcntl((*run)->journal_fd, F_DUPFD_CLOEXEC, 0));
	if (journal_fd < 0)
		return journal_fd;

	const int r = run_revive(*run) ?: adopt(&journal_fd, run, INT64_MAX, ret_recorder);
	if (r == 0)
		(*ret_recorder)->is_resumed = true;
	return r;
}

void recorder_close(struct recorder *recorder)
{
	if (recorder->has_marker && !recorder->run->header->open_batches)
		unlinkat(recorder->journal_fd, run_marker_name(recorder->run).text, 0);
	if (!recorder->is_resumed)
		run_finish(recorder->run);
	budget_forget_idle(recorder->journal_fd, recorder_run(recorder));
	run_close(recorder->run);
	tdestroy(recorder->files, free);
	close_scoped(&recorder->folder_fds[0]);
	close_scoped(&recorder->folder_fds[1]);
	close(recorder->journal_fd);
	free(recorder);
}

uint64_t recorder_run(const struct recorder *recorder)
{
	return recorder->run->header->number;
}

int recorder_failure(const struct recorder *recorder)
{
	return recorder->failure;
}

static int64_t next_time(struct recorder *recorder)
{
	const int64_t now_ns = clock_wall_ns();

	return recorder->time_ns = MAX(recorder->time_ns + 1, now_ns);
}

static int read_attributes(const struct step_plan *plan, char link_text[static PATH_MAX],
			   struct xattrs *xattrs)
{
	*link_text = '\0';
	if (!(plan->flags & STEP_HAS_ATTRIBUTES))
		return 0;
	return (S_ISLNK(plan->status->st_mode) ? file_read_link(plan->fd, "", link_text) : 0)
		       ?: xattrs_read(plan->fd, xattrs);
}

int recorder_append(struct recorder *recorder, const struct step_plan *plan, uint64_t *ret_step)
{
	auto_xattrs struct xattrs xattrs = { 0 };
	char link_text[PATH_MAX];
	const char *const texts[] = { plan->path ?: "", plan->path2 ?: "", link_text };
	struct step *step = NULL;

	int r = read_attributes(plan, link_text, &xattrs);
	const size_t size = roundup(sizeof(*step) + strlen(texts[0]) + strlen(texts[1]) +
					    strlen(texts[2]) + COUNT_OF(texts) + xattrs.size,
				    STEP_ALIGNMENT);
	if (!recorder->step_origin.is_rollback &&
	    (int64_t)recorder->run->header->end > MAX(recorder->max_bytes, MIN_LOG_LIMIT))
		return RECORDER_FULL;
	r = r ?: run_reserve(recorder->run, size, &step);
	if (r != 0)
		return recorder_fail(recorder, r);

	const struct image image = plan->status ? image_of(plan->status) : (struct image){ 0 };
	*step = (struct step){ .size = size,
			       .kind = plan->kind,
			       .flags = plan->flags | (plan->path ? 0 : STEP_NAMELESS),
			       .time_ns = next_time(recorder),
			       .batch = recorder->step_origin.batch,
			       .before = image,
			       .after = image,
			       .xattrs_size = xattrs.size };
	char *at = step->text;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		at = stpcpy(at, texts[i]) + 1;
	if (xattrs.size)
		memcpy(at, xattrs.bytes, xattrs.size);

	run_publish(recorder->run, step);
	if (plan->kind >= STEP_CREATE && step->batch != recorder->lone_batch)
		recorder_interleave(recorder);
	recorder->allowance -= (int64_t)size;
	*ret_step = run_offset(recorder->run, step);
	return 0;
}

void recorder_conclude(struct recorder *recorder, uint64_t offset, bool happened)
{
	struct step *step = run_step(recorder->run, offset);

	/* No earlier than the time that the step gave its folder. */
	step->time_ns = next_time(recorder);
	step->state = happened ? STEP_DONE : STEP_CANCELLED;
}

int recorder_checkpoint(struct recorder *recorder, const char *name)
{
	uint64_t step;

	recorder->step_origin = (struct step_origin){ 0 };
	const int r = recorder_append(
		recorder, &(struct step_plan){ .kind = STEP_CHECKPOINT, .path = name }, &step);
	if (r < 0)
		return r;

	recorder_conclude(recorder, step, true);
	recorder->span = step;
	return 0;
}
