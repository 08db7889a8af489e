/*
 * Writes a run's steps, in four parts: the log itself, keeping what files held, changes of names,
 * and batches. A "span" is the part of a run since its latest checkpoint.
 */
#include "journal/recorder.h"

#include <fcntl.h>
#include <inttypes.h>

#include "journal/budget.h"
#include "journal/content.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MIN_LOG_LIMIT ((int64_t)(256 * MIB))

#define QUICK_COPY_BYTES ((int64_t)(64 * KIB)) /* costs less than deferring it */
#define MAX_RECOPIED_BYTES ((int64_t)(16 * MIB))
#define SHORTAGE_NS NS_PER_SECOND
#define ALLOWANCE_SHARE 32 /* of the budget: how far runs side by side can each overshoot it */

/* A file that the run has touched. */
struct known_file {
	struct file_id id;
	uint64_t step;	 /* its latest, which shows how the run left it */
	uint64_t span;	 /* the flags hold only until the next checkpoint, */
	uint64_t batch;	 /* and until it passes into or out of a batch */
	int64_t kept_ns; /* the time of the step that has its attributes */
	int64_t recopied_bytes;
	unsigned changes; /* in progress */
	bool has_attributes;
	bool has_content;
	bool is_new;
	bool is_copying; /* into the journal, or back */
};

struct recorder {
	int journal_fd;
	dev_t device;
	struct run_log *run;
	int folder_fds[2]; /* for kept and spare content, made when first needed */
	void *files;
	uint64_t span;	 /* the step of the latest checkpoint */
	int64_t time_ns; /* of the latest step; never goes back */
	uint64_t creating;
	struct step_origin step_origin;
	uint64_t lone_batch; /* the latest, while no step since it began is anyone else's */
	int failure;
	bool is_resumed;
	bool has_marker;

	int64_t max_bytes;
	int64_t allowance; /* bytes that may be added before the budget is looked at again */
	struct shortage {
		int64_t bytes;
		int64_t until_ns;
	} shortages[2]; /* what did not fit a moment ago, for kept and spare content */
};

struct step_plan {
	enum step_kind kind;
	unsigned flags;
	const char *path; /* NULL for a file without a known name */
	const char *path2;
	const struct stat *status;
	int fd; /* for STEP_HAS_ATTRIBUTES */
};

/* Whether the file's latest step is one of this span and batch. */
static bool recorder_is_current(const struct recorder *recorder, const struct known_file *file)
{
	return file->span == recorder->span && file->batch == recorder->step_origin.batch;
}

/* Whether what is kept of PATH may be dropped at any time. */
static bool recorder_is_spare(const struct recorder *recorder, const char *path)
{
	return path && !recorder->step_origin.batch && budget_is_spare(path);
}

static int64_t bytes_on_disk(const struct stat *status)
{
	/* Some filesystems count blocks only once they are written. */
	return status->st_blocks ? status->st_blocks * S_BLKSIZE : MIN(status->st_size, 4096);
}

static int recorder_fail(struct recorder *recorder, int code)
{
	recorder->failure = code;
	return RECORDER_FAILED;
}

/* Takes over the journal's folder and the run. */
static int recorder_new(int *journal_fd, struct run_log **run, int64_t max_bytes,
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
	auto_run_log struct run_log *run = NULL;

	if (journal_fd < 0)
		return journal_fd;

	int r = run_log_create(journal_fd, plan, &run, error);
	if (r < 0)
		return r;

	r = recorder_new(&journal_fd, &run, max_bytes, ret_recorder);
	return r < 0 ? error_wrap(error, r, "cannot start the journal") : 0;
}

int recorder_resume(struct run_log **run, struct recorder **ret_recorder)
{
	auto_close int journal_fd = checked(fcntl((*run)->journal_fd, F_DUPFD_CLOEXEC, 0));
	if (journal_fd < 0)
		return journal_fd;

	int r = run_log_revive(*run);
	if (r == 0)
		r = recorder_new(&journal_fd, run, INT64_MAX, ret_recorder);
	if (r == 0)
		(*ret_recorder)->is_resumed = true;
	return r;
}

void recorder_close(struct recorder *recorder)
{
	if (recorder->has_marker && !recorder->run->header->open_batches)
		unlinkat(recorder->journal_fd, run_log_marker_name(recorder->run).text, 0);
	if (!recorder->is_resumed)
		run_log_finish(recorder->run);
	budget_forget_idle(recorder->journal_fd, recorder_run(recorder));
	run_log_close(recorder->run);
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
	if (S_ISLNK(plan->status->st_mode)) {
		const int r = file_read_link(plan->fd, "", link_text);
		if (r < 0)
			return r;
	}
	return xattrs_read(plan->fd, xattrs);
}

/* Appends a pending step, and gives its offset. */
static int append_step(struct recorder *recorder, const struct step_plan *plan, uint64_t *ret_step)
{
	auto_xattrs struct xattrs xattrs = { 0 };
	char link_text[PATH_MAX];
	const char *const texts[] = { plan->path ?: "", plan->path2 ?: "", link_text };
	struct journal_step *step = NULL;

	int r = read_attributes(plan, link_text, &xattrs);
	const size_t size = roundup(sizeof(*step) + strlen(texts[0]) + strlen(texts[1]) +
					    strlen(texts[2]) + COUNT_OF(texts) + xattrs.size,
				    STEP_ALIGNMENT);
	if (!recorder->step_origin.is_rollback &&
	    (int64_t)recorder->run->header->end > MAX(recorder->max_bytes, MIN_LOG_LIMIT))
		return RECORDER_FULL;
	if (r == 0)
		r = run_log_reserve(recorder->run, size, &step);
	if (r != 0)
		return recorder_fail(recorder, r);

	const struct file_image image =
		plan->status ? image_of(plan->status) : (struct file_image){ 0 };
	*step = (struct journal_step){ .size = size,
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

	run_log_publish(recorder->run, step);
	if (plan->kind >= STEP_CREATE && step->batch != recorder->lone_batch)
		recorder_interleave(recorder);
	recorder->allowance -= (int64_t)size;
	*ret_step = run_log_offset(recorder->run, step);
	return 0;
}

static void conclude_step(struct recorder *recorder, uint64_t offset, bool happened)
{
	struct journal_step *step = run_log_step(recorder->run, offset);

	/* No earlier than the time that the step gave its folder. */
	step->time_ns = next_time(recorder);
	step->state = happened ? STEP_DONE : STEP_CANCELLED;
}

int recorder_checkpoint(struct recorder *recorder, const char *name)
{
	uint64_t step;

	recorder->step_origin = (struct step_origin){ 0 };
	const int r = append_step(
		recorder, &(struct step_plan){ .kind = STEP_CHECKPOINT, .path = name }, &step);
	if (r < 0)
		return r;

	conclude_step(recorder, step, true);
	recorder->span = step;
	return 0;
}

static int compare_files(const void *a, const void *b)
{
	return file_id_compare(*(const struct file_id *)a, *(const struct file_id *)b);
}

static struct known_file *find_file(const struct recorder *recorder, struct file_id id)
{
	return tree_find(&recorder->files, &id, compare_files);
}

static void forget_file(struct recorder *recorder, struct known_file *file)
{
	tdelete(file, &recorder->files, compare_files);
	free(file);
}

static bool is_as_left(const struct recorder *recorder, const struct known_file *file,
		       const struct stat *status)
{
	const struct file_image image = image_of(status);

	return file->changes ||
	       image_matches(&run_log_step(recorder->run, file->step)->after, &image);
}

/*
 * Finds or adds a file's record, and clears the flags that no longer hold. Its step is 0 if it is
 * new.
 */
static struct known_file *track_file(struct recorder *recorder, const struct stat *status)
{
	struct known_file *file = find_file(recorder, file_id_of(status));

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
	    (run_log_step(recorder->run, file->step)->flags & STEP_CONTESTED))
		file->has_attributes = file->has_content = file->is_new = false;
	file->span = recorder->span;
	file->batch = recorder->step_origin.batch;
	return file;
}

bool recorder_covers(const struct recorder *recorder, const struct stat *status, bool content)
{
	const struct known_file *file = find_file(recorder, file_id_of(status));

	if (!file || !file->step || !recorder_is_current(recorder, file) || file->is_copying)
		return false;
	if (run_log_step(recorder->run, file->step)->flags & STEP_CONTESTED)
		return true;
	return file->has_attributes && (file->has_content || !content) &&
	       is_as_left(recorder, file, status);
}

/* 0 if the content fits the budget, RECORDER_FULL, or RECORDER_DEFERRED_IO to make room. */
static int recorder_find_room(struct recorder *recorder, const struct stat *status, bool spare,
			      struct deferred_io *io)
{
	const struct shortage *shortage = &recorder->shortages[spare];
	const int64_t bytes = bytes_on_disk(status);

	if (bytes == 0 || bytes <= recorder->allowance || recorder->step_origin.is_rollback)
		return 0;
	if (bytes >= shortage->bytes && clock_monotonic_ns() < shortage->until_ns)
		return RECORDER_FULL;

	*io = (struct deferred_io){ .from_fd = -EBADF, .bytes = bytes, .spare = spare };
	return RECORDER_DEFERRED_IO;
}

static void recorder_charge(struct recorder *recorder, int64_t bytes, bool spare)
{
	struct run_header *header = recorder->run->header;

	*(spare ? &header->spare_bytes : &header->kept_bytes) += bytes;
	recorder->allowance -= bytes;
}

/* The folder for a step's content, and its name there. */
static int open_content_folder(struct recorder *recorder, uint64_t offset,
			       struct run_name *ret_name)
{
	const bool spare = run_log_step(recorder->run, offset)->flags & STEP_SPARE;
	int *fd = &recorder->folder_fds[spare];

	snprintf(ret_name->text, sizeof(ret_name->text), "%" PRIu64, offset);
	if (*fd >= 0)
		return *fd;

	/* The process's umask is the agent's. */
	const struct run_name folder = run_log_folder_name(recorder->run, spare);
	if (mkdirat(recorder->journal_fd, folder.text, 0700) < 0 && errno != EEXIST)
		return last_error();
	if (fchmodat(recorder->journal_fd, folder.text, 0700, 0) < 0)
		return last_error();

	*fd = file_open_beneath(recorder->journal_fd, folder.text, O_PATH | O_DIRECTORY);
	return *fd;
}

void recorder_do(const struct recorder *recorder, struct deferred_io *io)
{
	if (io->from_fd < 0) {
		io->result = budget_make_room(recorder->journal_fd, recorder->max_bytes, io->bytes,
					      io->spare);
		return;
	}

	auto_close const int from_fd = io->from_fd;
	const int r = content_copy(from_fd, io->to_fd);
	const int closed = checked(close(io->to_fd));
	io->result = r < 0 ? r : closed;
}

static int settle_room(struct recorder *recorder, const struct deferred_io *io)
{
	const int64_t share = MAX(recorder->max_bytes / ALLOWANCE_SHARE, 2 * io->bytes);

	if (io->result < 0)
		return recorder_fail(recorder, (int)io->result);

	recorder->allowance = MIN(io->result, share);
	if (io->result < io->bytes)
		recorder->shortages[io->spare] =
			(struct shortage){ io->bytes, clock_monotonic_ns() + SHORTAGE_NS };
	return 0;
}

int recorder_settle(struct recorder *recorder, const struct deferred_io *io)
{
	if (io->from_fd < 0)
		return settle_room(recorder, io);

	struct known_file *file = find_file(recorder, io->file);
	struct journal_step *step = run_log_step(recorder->run, io->step);

	file->is_copying = false;
	if (io->result == 0) {
		step->flags |= STEP_HAS_CONTENT;
		return 0;
	}

	unlinkat(recorder->journal_fd, run_log_content_name(recorder->run, step).text, 0);
	recorder_charge(recorder, -io->bytes, io->spare);
	if (io->spare)
		return 0;
	file->has_content = false;
	return recorder_fail(recorder, (int)io->result);
}

static int create_content_file(struct recorder *recorder, uint64_t step)
{
	struct run_name name;

	const int folder_fd = open_content_folder(recorder, step, &name);
	if (folder_fd < 0)
		return folder_fd;
	return checked(
		openat(folder_fd, name.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
}

static int start_copy(struct recorder *recorder, struct known_file *file, int fd,
		      const struct stat *status, struct deferred_io *io)
{
	const bool spare = run_log_step(recorder->run, file->step)->flags & STEP_SPARE;

	auto_close int from_fd = content_open(fd, O_RDONLY);
	const int to_fd = from_fd < 0 ? from_fd : create_content_file(recorder, file->step);
	file->has_content = to_fd >= 0 || spare;
	if (to_fd < 0)
		return spare ? 0 : recorder_fail(recorder, to_fd);

	*io = (struct deferred_io){ .from_fd = take_fd(&from_fd),
				    .to_fd = to_fd,
				    .step = file->step,
				    .file = file->id,
				    .bytes = bytes_on_disk(status),
				    .spare = spare };
	recorder_charge(recorder, io->bytes, spare);
	file->is_copying = true;
	if (status->st_size > QUICK_COPY_BYTES)
		return RECORDER_DEFERRED_IO;

	recorder_do(recorder, io);
	return recorder_settle(recorder, io);
}

/*
 * A log that two parties append to would be copied at every turn. A few turns are; then the run
 * gives up on telling its own part, and an undo leaves the file alone.
 */
static bool mark_if_contested(struct recorder *recorder, const struct known_file *file,
			      const struct stat *status)
{
	if (file->has_content ||
	    file->recopied_bytes <=
		    MAX(MAX_RECOPIED_BYTES, 2 * MIN(status->st_size, INT64_MAX / 2)))
		return false;

	run_log_step(recorder->run, file->step)->flags |= STEP_CONTESTED;
	return true;
}

int recorder_keep(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  bool content, struct deferred_io *io)
{
	struct known_file *file = track_file(recorder, status);
	if (!file)
		return recorder_fail(recorder, -ENOMEM);
	if (file->is_copying)
		return RECORDER_WAIT;

	const bool copies = content && S_ISREG(status->st_mode) && !file->has_content;
	if ((file->has_attributes && !copies) || mark_if_contested(recorder, file, status))
		return 0;

	const bool spare = recorder_is_spare(recorder, path);
	const int room = copies ? recorder_find_room(recorder, status, spare, io) : 0;
	if (room < 0 && !(room == RECORDER_FULL && spare))
		return room;

	const struct step_plan plan = { .kind = STEP_CHANGE,
					.flags = STEP_HAS_ATTRIBUTES | (spare ? STEP_SPARE : 0),
					.path = path,
					.status = status,
					.fd = fd };
	const int r = append_step(recorder, &plan, &file->step);
	if (r < 0)
		return r;

	conclude_step(recorder, file->step, true);
	if (!file->has_attributes)
		file->kept_ns = recorder->time_ns;
	file->has_attributes = true;
	if (copies && room == 0)
		return start_copy(recorder, file, fd, status, io);
	file->has_content |= content;
	return 0;
}

void recorder_changing(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = find_file(recorder, file_id_of(status));
	if (!file || !file->step)
		return;

	struct journal_step *step = run_log_step(recorder->run, file->step);
	step->changing_ns = clock_wall_ns();
	step->flags |= flags;
	file->changes++;
}

void recorder_changed(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = find_file(recorder, file_id_of(status));
	if (!file || !file->changes)
		return;

	struct journal_step *step = run_log_step(recorder->run, file->step);
	step->after = image_of(status);
	step->flags |= flags;
	step->changing_ns = --file->changes ? clock_wall_ns() : 0;
}

/* A step that only tells what is there. */
static int append_description(struct recorder *recorder, const char *path,
			      const struct stat *status)
{
	const struct step_plan plan = { .kind = STEP_CHANGE, .path = path, .status = status };
	struct known_file *file = track_file(recorder, status);

	const int r =
		file ? append_step(recorder, &plan, &file->step) : recorder_fail(recorder, -ENOMEM);
	if (r == 0)
		conclude_step(recorder, file->step, true);
	return r;
}

/* A change of names moves the folder's time, so that is noted before the first. */
static int note_folder(struct recorder *recorder, const struct journal_name *entry)
{
	const struct known_file *folder = find_file(recorder, entry->folder);
	char path[PATH_MAX];
	struct stat status;

	if (folder && folder->step > recorder->span &&
	    run_log_step(recorder->run, folder->step)->batch == recorder->step_origin.batch)
		return 0;

	text_copy(path, sizeof(path), entry->path);
	path_pop(path);
	const int r = checked(fstat(entry->folder_fd, &status));
	if (r < 0)
		return r;
	return append_description(recorder, path, &status);
}

int recorder_creating(struct recorder *recorder, const struct journal_name *entry)
{
	const struct step_plan plan = { .kind = STEP_CREATE, .path = entry->path };

	const int r = note_folder(recorder, entry);
	if (r < 0)
		return r;
	return append_step(recorder, &plan, &recorder->creating);
}

void recorder_created(struct recorder *recorder, const struct stat *status)
{
	const uint64_t offset = recorder->creating;
	if (!offset)
		return;

	/* Without memory for its record it will merely be kept, like a file that was there. */
	struct known_file *file = status ? track_file(recorder, status) : NULL;
	if (file)
		*file = (struct known_file){ .id = file->id,
					     .step = offset,
					     .span = recorder->span,
					     .batch = recorder->step_origin.batch,
					     .is_new = true,
					     .has_attributes = true,
					     .has_content = true };
	if (status) {
		struct journal_step *step = run_log_step(recorder->run, offset);

		step->before = step->after = image_of(status);
	}
	conclude_step(recorder, offset, status);
	recorder->creating = 0;
}

void recorder_succeed(struct recorder *recorder, const struct stat *status, struct file_id earlier)
{
	const struct known_file *file = find_file(recorder, file_id_of(status));

	if (file)
		run_log_step(recorder->run, file->step)->before.inode = earlier.inode;
}

void recorder_replaced(struct recorder *recorder, const char *path, const struct stat *original,
		       const struct stat *copy)
{
	const struct known_file *file = find_file(recorder, file_id_of(original));

	/* The step joins what is known under either inode number. Without it an undo goes by name.
	 */
	if (file && append_description(recorder, path, original) == 0)
		run_log_step(recorder->run, file->step)->after = image_of(copy);
}

/* A name that is about to go. */
struct name_removal {
	const struct journal_name *entry;
	struct known_file *file;
	uint64_t step;
	bool is_taken;
};

static int keep_by_copy(struct recorder *recorder, const struct journal_name *entry,
			struct deferred_io *io)
{
	auto_close const int fd =
		file_open_beneath(entry->folder_fd, path_name(entry->path), O_PATH | O_NOFOLLOW);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return last_error();
	if (!file_id_matches(file_id_of(entry->status), &status))
		return -ESTALE;
	return recorder_keep(recorder, fd, entry->path, &status, true, io);
}

/* Moves the file itself into the journal. If it is to be REPLACED, its name must not lapse. */
static int move_into_journal(struct recorder *recorder, struct name_removal *removal, bool spare,
			     bool replaced)
{
	const struct journal_name *entry = removal->entry;
	const char *from = path_name(entry->path);
	const struct step_plan plan = {
		.kind = STEP_REMOVE,
		.flags = STEP_HAS_CONTENT | STEP_TAKEN | (spare ? STEP_SPARE : 0),
		.path = entry->path,
		.status = entry->status,
	};
	struct run_name name;

	const int r = append_step(recorder, &plan, &removal->step);
	if (r < 0)
		return r;

	const int fd = open_content_folder(recorder, removal->step, &name);
	removal->is_taken =
		fd >= 0 && (replaced ? linkat(entry->folder_fd, from, fd, name.text, 0)
				     : renameat(entry->folder_fd, from, fd, name.text)) == 0;
	if (removal->is_taken)
		recorder_charge(recorder, bytes_on_disk(entry->status), spare);
	else
		conclude_step(recorder, removal->step, false);
	return 0;
}

static int try_moving_into_journal(struct recorder *recorder, struct name_removal *removal,
				   bool replaced, struct deferred_io *io)
{
	const struct stat *status = removal->entry->status;

	if (!S_ISREG(status->st_mode) || status->st_nlink != 1 || removal->entry->in_use ||
	    status->st_dev != recorder->device)
		return 0;

	const bool spare = recorder_is_spare(recorder, removal->entry->path);
	const int room = recorder_find_room(recorder, status, spare, io);
	if (room == RECORDER_FULL && spare)
		return 0;
	if (room < 0)
		return room;
	return move_into_journal(recorder, removal, spare, replaced);
}

static int begin_removal(struct recorder *recorder, struct name_removal *removal, bool replaced,
			 struct deferred_io *io)
{
	const struct journal_name *entry = removal->entry;
	const struct step_plan plan = { .kind = STEP_REMOVE,
					.path = entry->path,
					.status = entry->status };

	struct known_file *file = removal->file = track_file(recorder, entry->status);
	if (!file)
		return recorder_fail(recorder, -ENOMEM);
	if (file->is_copying)
		return RECORDER_WAIT;

	/* The other party's latest work is worth one more copy. */
	if (file->step && (run_log_step(recorder->run, file->step)->flags & STEP_WRITTEN))
		file->recopied_bytes = 0;

	int r = file->has_content ? 0 : try_moving_into_journal(recorder, removal, replaced, io);
	if (r < 0 || removal->is_taken)
		return r;
	r = file->has_content ? 0 : keep_by_copy(recorder, entry, io);
	if (r < 0)
		return r;
	return append_step(recorder, &plan, &removal->step);
}

static void end_removal(struct recorder *recorder, const struct name_removal *removal,
			bool happened)
{
	const struct stat *status = removal->entry->status;
	struct journal_step *step = run_log_step(recorder->run, removal->step);

	if (!happened && removal->is_taken) {
		unlinkat(recorder->journal_fd, run_log_content_name(recorder->run, step).text, 0);
		recorder_charge(recorder, -bytes_on_disk(status), step->flags & STEP_SPARE);
	}
	conclude_step(recorder, removal->step, happened);
	if (happened && (S_ISDIR(status->st_mode) || status->st_nlink == 1))
		forget_file(recorder, removal->file);
	else if (happened)
		removal->file->step = removal->step;
}

int recorder_remove(struct recorder *recorder, const struct journal_name *entry,
		    struct deferred_io *io)
{
	struct name_removal removal = { .entry = entry };

	int r = note_folder(recorder, entry);
	if (r < 0)
		return r;

	r = begin_removal(recorder, &removal, false, io);
	if (r != 0)
		return r;

	if (!removal.is_taken)
		r = checked(unlinkat(entry->folder_fd, path_name(entry->path),
				     S_ISDIR(entry->status->st_mode) ? AT_REMOVEDIR : 0));
	end_removal(recorder, &removal, r == 0);
	return r < 0 ? r : removal.is_taken;
}

/* A step that gives a file another name. */
struct name_addition {
	struct known_file *file;
	uint64_t step;
};

static int begin_new_name(struct recorder *recorder, const struct step_plan *plan,
			  struct name_addition *new_name)
{
	new_name->file = track_file(recorder, plan->status);
	return new_name->file ? append_step(recorder, plan, &new_name->step)
			      : recorder_fail(recorder, -ENOMEM);
}

static void end_new_name(struct recorder *recorder, const struct name_addition *new_name,
			 bool happened)
{
	if (new_name->step)
		conclude_step(recorder, new_name->step, happened);
	if (happened)
		new_name->file->step = new_name->step;
}

static int rename_entry(const struct journal_name *from, const struct journal_name *to,
			unsigned flags)
{
	return checked(renameat2(from->folder_fd, path_name(from->path), to->folder_fd,
				 path_name(to->path), flags));
}

int recorder_move(struct recorder *recorder, const struct journal_name *from,
		  const struct journal_name *to, unsigned flags, struct deferred_io *io)
{
	const bool exchanges = flags & RENAME_EXCHANGE;
	const struct step_plan plan = { .kind = exchanges ? STEP_EXCHANGE : STEP_MOVE,
					.path = from->path,
					.path2 = to->path,
					.status = from->status };
	struct name_removal removal = { .entry = to };
	struct name_addition new_name = { 0 };

	/* Between two names of one file, rename does nothing. */
	if (to->status &&
	    ((flags & RENAME_NOREPLACE) || file_id_matches(file_id_of(from->status), to->status)))
		return rename_entry(from, to, flags);

	int r = note_folder(recorder, from);
	if (r == 0)
		r = note_folder(recorder, to);
	if (r == 0 && to->status)
		r = exchanges ? append_description(recorder, to->path, to->status)
			      : begin_removal(recorder, &removal, true, io);
	if (r != 0)
		return r;

	r = begin_new_name(recorder, &plan, &new_name);
	if (r == 0)
		r = rename_entry(from, to, flags);
	if (to->status && !exchanges)
		end_removal(recorder, &removal, r == 0);
	end_new_name(recorder, &new_name, r == 0);
	return r < 0 ? r : removal.is_taken;
}

int recorder_expel(struct recorder *recorder, const struct journal_name *from,
		   const struct journal_name *to, unsigned flags, struct deferred_io *io)
{
	struct journal_name leaving = *from;
	struct name_removal removal = { .entry = &leaving };

	leaving.in_use = true;
	int r = note_folder(recorder, from);
	if (r < 0)
		return r;

	r = begin_removal(recorder, &removal, false, io);
	if (r != 0)
		return r;

	r = rename_entry(from, to, flags);
	end_removal(recorder, &removal, r == 0);
	return r;
}

int recorder_link(struct recorder *recorder, int fd, const char *path, const struct stat *status,
		  const struct journal_name *to)
{
	const struct step_plan plan = {
		.kind = STEP_LINK, .path = path, .path2 = to->path, .status = status
	};
	struct name_addition new_name = { 0 };

	int r = note_folder(recorder, to);
	if (r == 0)
		r = begin_new_name(recorder, &plan, &new_name);
	if (r == 0)
		r = checked(linkat(AT_FDCWD, file_path_of(fd).text, to->folder_fd,
				   path_name(to->path), AT_SYMLINK_FOLLOW));
	end_new_name(recorder, &new_name, r == 0);
	return r;
}

/*
 * Marks the run as one with batches, so that recovery need not read every run. Modes are set
 * outright, since the process's umask is the agent's.
 */
static int leave_marker(struct recorder *recorder)
{
	const int folder_fd = recorder->journal_fd;
	const struct run_name name = run_log_marker_name(recorder->run);

	if (recorder->has_marker)
		return 0;
	if ((mkdirat(folder_fd, JOURNAL_BATCHES, 0700) < 0 && errno != EEXIST) ||
	    fchmodat(folder_fd, JOURNAL_BATCHES, 0700, 0) < 0)
		return recorder_fail(recorder, last_error());

	auto_close const int fd =
		checked(openat(folder_fd, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	if (fd < 0)
		return recorder_fail(recorder, fd);
	if (fchmod(fd, 0600) < 0)
		return recorder_fail(recorder, last_error());

	recorder->has_marker = true;
	return 0;
}

int recorder_begin_batch(struct recorder *recorder, uint64_t *ret_batch)
{
	const struct step_plan plan = { .kind = STEP_BATCH, .path = "" };

	recorder->step_origin = (struct step_origin){ 0 };
	recorder_interleave(recorder);
	int r = leave_marker(recorder);
	if (r < 0)
		return r;

	r = append_step(recorder, &plan, ret_batch);
	if (r < 0)
		return r;

	run_log_step(recorder->run, *ret_batch)->batch = recorder->lone_batch = *ret_batch;
	recorder->run->header->open_batches++;
	return 0;
}

void recorder_end_batch(struct recorder *recorder, uint64_t batch, bool committed)
{
	struct run_header *header = recorder->run->header;

	run_log_step(recorder->run, batch)->state = committed ? STEP_DONE : STEP_CANCELLED;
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
	return !(run_log_step(recorder->run, batch)->flags & STEP_INTERLEAVED);
}

void recorder_interleave(struct recorder *recorder)
{
	if (recorder->lone_batch)
		run_log_step(recorder->run, recorder->lone_batch)->flags |= STEP_INTERLEAVED;
	recorder->lone_batch = 0;
}

bool recorder_has_made(const struct recorder *recorder, const struct stat *status)
{
	const struct known_file *file = find_file(recorder, file_id_of(status));

	return file && file->is_new && recorder_is_current(recorder, file);
}

int recorder_restoring(struct recorder *recorder, const struct stat *status, unsigned flags)
{
	struct known_file *file = find_file(recorder, file_id_of(status));

	if (!file || file->changes)
		return -ESTALE;

	recorder_changing(recorder, status, flags);
	file->is_copying = true;
	return 0;
}

void recorder_restored(struct recorder *recorder, const struct stat *status,
		       const struct kept_version *from)
{
	struct known_file *file = find_file(recorder, file_id_of(status));
	if (!file)
		return;

	struct journal_step *step = run_log_step(recorder->run, file->step);
	file->is_copying = false;
	if (from) {
		step->restored = (struct kept_version){ from->attributes_ns ?: file->kept_ns,
							from->content_ns };
		/* It counts as untouched again, so its next change has to keep it. */
		file->has_attributes = file->has_content = file->is_new = false;
	}
	recorder_changed(recorder, status, from ? STEP_RESTORED : 0);
}

int recorder_open_with_audit(const char *state_folder, const struct run_plan *plan,
			     struct recorder **ret_recorder, struct audit_log **ret_audit,
			     struct error *error)
{
	/* An undo is never refused for the budget's sake. The next run makes room. */
	const int r = recorder_open(state_folder, plan, INT64_MAX, ret_recorder, error);
	if (r < 0 || !ret_audit)
		return r;

	const struct audit_run run = {
		.state_folder = state_folder,
		.workspace = plan->workspace,
		.agent = plan->agent,
		.command = plan->command,
		.number = recorder_run(*ret_recorder),
	};
	return audit_log_open(&run, ret_audit, error);
}
