/*
 * The journal's folder and the runs' logs in it: creating, opening, appending to and deleting them.
 */
#include "journal/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define COUNTER "../" STATE_LAST_RUN
#define DRAFT "log.new"
#define LOG_SUFFIX ".log"
#define MIN_GROWTH (64 * KIB)
#define MAX_GROWTH (4 * MIB)

#define CHANGE_NS NS_PER_SECOND
#define CHANGE_NS_PER_BYTE 100

static struct run_name log_name(uint64_t number)
{
	struct run_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64 LOG_SUFFIX, number);
	return name;
}

struct run_name run_log_marker_name(const struct run_log *run)
{
	struct run_name name;

	snprintf(name.text, sizeof(name.text), JOURNAL_BATCHES "/%" PRIu64, run->header->number);
	return name;
}

struct run_name run_log_folder_name(const struct run_log *run, bool spare)
{
	struct run_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64 ".%s", run->header->number,
		 spare ? "spare" : "kept");
	return name;
}

struct run_name run_log_content_name(const struct run_log *run, const struct journal_step *step)
{
	struct run_name name;

	snprintf(name.text, sizeof(name.text), "%s/%" PRIu64,
		 run_log_folder_name(run, step->flags & STEP_SPARE).text,
		 run_log_offset(run, step));
	return name;
}

int journal_open(const char *state_folder, bool create, struct error *error)
{
	char path[PATH_MAX];

	int r = path_join(path, state_folder, JOURNAL_FOLDER);
	if (r == 0 && create && mkdir(path, 0700) < 0 && errno != EEXIST)
		r = last_error();
	if (r == 0)
		r = checked(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	return r < 0 ? error_wrap(error, r, "cannot open the journal in %s", state_folder) : r;
}

static int compare_numbers(const void *a, const void *b)
{
	return TREE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int journal_list(int journal_fd, struct run_numbers *ret_numbers, struct error *error)
{
	auto_listing struct listing listing = { 0 };

	const int r = listing_read(journal_fd, "", &listing);
	if (r < 0)
		return error_wrap(error, r, "cannot list the journal");

	uint64_t *items = calloc((size_t)listing.count + 1, sizeof(*items));
	if (!items)
		return error_wrap(error, -ENOMEM, "cannot list the journal");

	size_t count = 0;
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		items[count] = strtoull(name, NULL, 10);
		count += text_equal(name, log_name(items[count]).text);
	}
	qsort(items, count, sizeof(*items), compare_numbers);
	*ret_numbers = (struct run_numbers){ items, count };
	return 0;
}

void run_numbers_release(struct run_numbers *numbers)
{
	free(numbers->items);
}

/* Maps a log. On success the run owns *FD. */
static int map_log(int journal_fd, int *fd, size_t size, struct run_log **ret_run)
{
	auto_free struct run_log *run = malloc(sizeof(*run));
	if (!run)
		return -ENOMEM;

	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (bytes == MAP_FAILED)
		return last_error();

	*run = (struct run_log){ journal_fd, take_fd(fd), true, bytes, size };
	*ret_run = take_ptr(&run);
	return 0;
}

static int take_live_lock(int fd)
{
	return checked(fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }));
}

int run_log_revive(struct run_log *run)
{
	return take_live_lock(run->fd);
}

static int create_draft(int journal_fd, const struct run_plan *plan, struct run_log **ret_run)
{
	struct run_header header = {
		.version = JOURNAL_VERSION,
		.started_ns = clock_wall_ns(),
		.undoes = plan->undoes,
		.end = sizeof(header),
	};
	auto_close int fd =
		checked(openat(journal_fd, DRAFT, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;

	/* Btrfs keeps reserved blocks only for a file without copy-on-write. Others refuse this. */
	ioctl(fd, FS_IOC_SETFLAGS, &(int){ FS_NOCOW_FL });
	memcpy(header.magic, JOURNAL_MAGIC, sizeof(header.magic));
	text_copy(header.command, sizeof(header.command), plan->command);
	text_copy(header.agent, sizeof(header.agent), plan->agent);
	int r = checked(flock(fd, LOCK_SH));
	if (r < 0)
		return r;

	r = take_live_lock(fd);
	if (r < 0)
		return r;

	r = file_write_all(fd, &header, sizeof(header));
	if (r < 0)
		return r;

	return map_log(journal_fd, &fd, sizeof(header), ret_run);
}

/* A log gets its name only once it is locked and whole. Runs take turns at the counter. */
static int create_numbered(int journal_fd, const struct run_plan *plan, struct run_log **ret_run)
{
	auto_run_log struct run_log *run = NULL;
	char text[32] = "";
	auto_close const int counter =
		checked(openat(journal_fd, COUNTER, O_RDWR | O_CREAT | O_CLOEXEC, 0600));

	if (counter < 0)
		return counter;
	if (TEMP_FAILURE_RETRY(flock(counter, LOCK_EX)) < 0 ||
	    pread(counter, text, sizeof(text) - 1, 0) < 0)
		return last_error();

	int r = create_draft(journal_fd, plan, &run);
	if (r != 0)
		return r;
	if (symlinkat(plan->workspace, journal_fd, JOURNAL_WORKSPACE) < 0 && errno != EEXIST)
		return last_error();

	/* A power failure can leave the counter behind. */
	uint64_t number = strtoull(text, NULL, 10) + 1;
	while (faccessat(journal_fd, log_name(number).text, F_OK, 0) == 0)
		number++;
	run->header->number = number;

	snprintf(text, sizeof(text), "%" PRIu64 "\n", number);
	r = file_write_all(counter, text, strlen(text));
	if (r == 0)
		r = checked(renameat(journal_fd, DRAFT, journal_fd, log_name(number).text));
	if (r == 0)
		*ret_run = take_ptr(&run);
	return r;
}

int run_log_create(int journal_fd, const struct run_plan *plan, struct run_log **ret_run,
		   struct error *error)
{
	const int r = create_numbered(journal_fd, plan, ret_run);

	if (r == -ENOSPC || r == -EDQUOT)
		return error_set(error, r,
				 "cannot start a journal: the state folder's disk is full; free "
				 "some space there");
	return r < 0 ? error_wrap(error, r, "cannot start a journal in the state folder") : 0;
}

static int open_checked(int journal_fd, uint64_t number, struct run_log **ret_run)
{
	struct run_header header = { 0 };
	struct flock lock = { .l_type = F_RDLCK };
	struct stat status = { 0 };
	auto_close int fd = checked(openat(journal_fd, log_name(number).text, O_RDWR | O_CLOEXEC));

	if (fd < 0)
		return fd;
	if (TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) < 0 || fcntl(fd, F_OFD_GETLK, &lock) < 0 ||
	    read(fd, &header, sizeof(header)) < 0 || fstat(fd, &status) < 0)
		return last_error();
	if (status.st_nlink == 0)
		return -ENOENT;
	if (memcmp(header.magic, JOURNAL_MAGIC, sizeof(header.magic)) != 0)
		return -EBADMSG;
	if (header.version > JOURNAL_VERSION)
		return -EPROTO;

	const size_t size = MIN(header.end, (uint64_t)status.st_size);
	if (size < sizeof(header) || header.number != number ||
	    header.command[sizeof(header.command) - 1] || header.agent[sizeof(header.agent) - 1])
		return -EBADMSG;

	const int r = map_log(journal_fd, &fd, size, ret_run);
	if (r == 0)
		(*ret_run)->is_live = lock.l_type != F_UNLCK;
	return r;
}

int run_log_open(int journal_fd, uint64_t number, struct run_log **ret_run, struct error *error)
{
	const int r = open_checked(journal_fd, number, ret_run);

	if (r == -ENOENT)
		return error_set(error, r, "the journal holds no run %" PRIu64 "; see wardfs runs",
				 number);
	if (r == -EPROTO)
		return error_set(error, r,
				 "run %" PRIu64 " was recorded by a newer wardfs; use that version",
				 number);
	if (r == -EBADMSG)
		return error_set(error, r, "the journal of run %" PRIu64 " is damaged", number);
	return r < 0 ? error_wrap(error, r, "cannot read the journal of run %" PRIu64, number) : 0;
}

void run_log_close(struct run_log *run)
{
	munmap(run->header, run->mapped_bytes);
	close(run->fd);
	free(run);
}

/* Without its blocks, a store into a full disk's page would be a SIGBUS. */
static int grow(struct run_log *run, size_t needed)
{
	const size_t size = needed + MIN(MAX(needed, MIN_GROWTH), MAX_GROWTH);

	const int r = -posix_fallocate(run->fd, (off_t)run->mapped_bytes,
				       (off_t)(size - run->mapped_bytes));
	if (r < 0)
		return r;

	void *bytes = mremap(run->header, run->mapped_bytes, size, MREMAP_MAYMOVE);
	if (bytes == MAP_FAILED)
		return last_error();

	/* Else each fault would read zeros ahead. */
	madvise(bytes, size, MADV_RANDOM);
	run->header = bytes;
	run->mapped_bytes = size;
	return 0;
}

int run_log_reserve(struct run_log *run, size_t size, struct journal_step **ret_step)
{
	const uint64_t end = run->header->end;

	const int r = end + size > run->mapped_bytes ? grow(run, end + size) : 0;
	if (r == 0)
		*ret_step = run_log_step(run, end);
	return r;
}

void run_log_publish(struct run_log *run, const struct journal_step *step)
{
	atomic_store_explicit(&run->header->end, run_log_offset(run, step) + step->size,
			      memory_order_release);
}

void run_log_finish(struct run_log *run)
{
	run->header->ended_ns = clock_wall_ns();
	if (run->mapped_bytes > run->header->end && ftruncate(run->fd, (off_t)run->header->end) < 0)
		log_line("cannot trim the journal: %s", strerror(errno));
}

static bool is_valid_step(const struct journal_step *step, size_t room)
{
	if (room < sizeof(*step) || step->size < sizeof(*step) || step->size > room ||
	    step->size % STEP_ALIGNMENT || step->kind >= STEP_KINDS)
		return false;

	const char *end = (const char *)step + step->size;
	const char *at = step->text;
	for (int strings = 0; strings < 3; strings++) {
		at = memchr(at, '\0', MIN((size_t)(end - at), PATH_MAX));
		if (!at++)
			return false;
	}
	return step->xattrs_size <= (size_t)(end - at);
}

struct journal_step *run_log_next(const struct run_log *run, const struct journal_step *previous)
{
	const uint64_t offset =
		previous ? run_log_offset(run, previous) + previous->size : sizeof(*run->header);
	struct journal_step *step = run_log_step(run, offset);

	return is_valid_step(step, run->mapped_bytes - offset) ? step : NULL;
}

void run_log_drop_spare(struct run_log *run)
{
	const int64_t bytes = run->header->spare_bytes;
	auto_close const int fd = file_open_beneath(
		run->journal_fd, run_log_folder_name(run, true).text, O_PATH | O_DIRECTORY);

	/* The folder stays: a live run holds it open. */
	if (fd >= 0)
		folder_prune(fd, "", NULL, NULL);
	run->header->spare_bytes -= MIN(bytes, run->header->spare_bytes);
}

int run_log_delete(struct run_log *run)
{
	if (flock(run->fd, LOCK_EX | LOCK_NB) < 0)
		return last_error();

	/* The log goes last, so that what a kill leaves is still counted and found. */
	for (int spare = 0; spare < 2; spare++)
		folder_remove_all(run->journal_fd, run_log_folder_name(run, spare).text);
	return checked(unlinkat(run->journal_fd, log_name(run->header->number).text, 0));
}

int journal_load(struct journal *journal, const char *state_folder, struct error *error)
{
	text_copy(journal->state_folder, PATH_MAX, state_folder);
	journal->fd = journal_open(state_folder, false, error);
	if (journal->fd < 0)
		return journal->fd == -ENOENT ? -ENODATA : journal->fd;

	const int r = file_read_link(journal->fd, JOURNAL_WORKSPACE, journal->workspace);
	if (r < 0)
		return error_wrap(error, r == -ENOENT ? -ENODATA : r,
				  "cannot read the journal in %s", state_folder);

	journal->root_fd = checked(open(journal->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (journal->root_fd < 0)
		return error_wrap(error, journal->root_fd, "cannot open %s", journal->workspace);
	return journal_refresh(journal, error);
}

int journal_refresh(struct journal *journal, struct error *error)
{
	run_numbers_release(&journal->runs);
	journal->runs = (struct run_numbers){ 0 };
	return journal_list(journal->fd, &journal->runs, error);
}

void journal_release(struct journal *journal)
{
	close_scoped(&journal->fd);
	close_scoped(&journal->root_fd);
	run_numbers_release(&journal->runs);
}

bool image_is_outcome(const struct file_image *image, int64_t began_ns)
{
	return began_ns &&
	       (image->changed_ns - began_ns - CHANGE_NS) / CHANGE_NS_PER_BYTE <= image->size;
}

static bool has_happened(const struct journal *journal, struct journal_step *step)
{
	const bool names = step->kind >= STEP_MOVE;
	struct stat status;

	if (file_stat_beneath(journal->root_fd, names ? step_path2(step) : step->text, &status) < 0)
		return step->kind == STEP_REMOVE;
	if (step->kind != STEP_CREATE)
		return (status.st_ino == step->before.inode) == names;

	step->before = step->after = image_of(&status);
	return image_is_outcome(&step->after, step->time_ns);
}

static void settle_pending_step(const struct journal *journal, const struct run_log *run,
				struct journal_step *step)
{
	const struct run_name content = run_log_content_name(run, step);
	struct stat status;

	const bool is_there = (step->flags & STEP_TAKEN) &&
			      fstatat(journal->fd, content.text, &status, AT_SYMLINK_NOFOLLOW) == 0;
	const bool happened = step->flags & STEP_TAKEN ? is_there && status.st_nlink == 1
						       : has_happened(journal, step);

	/* The file was linked into the journal for a rename over it, which never happened. */
	if (is_there && !happened)
		unlinkat(journal->fd, content.text, 0);
	step->state = happened ? STEP_DONE : STEP_CANCELLED;
}

int journal_open_run(const struct journal *journal, uint64_t number, struct run_log **ret_run,
		     struct error *error)
{
	const int r = run_log_open(journal->fd, number, ret_run, error);
	if (r < 0 || (*ret_run)->is_live || (*ret_run)->header->ended_ns)
		return r;

	for (struct journal_step *step = NULL; (step = run_log_next(*ret_run, step));)
		if (step->state == STEP_PENDING && step->kind != STEP_BATCH)
			settle_pending_step(journal, *ret_run, step);
	return 0;
}

int64_t run_log_find_checkpoint(const struct run_log *run, const char *name)
{
	int64_t time_ns = 0;

	for (const struct journal_step *step = NULL; *name && (step = run_log_next(run, step));)
		if (step->kind == STEP_CHECKPOINT && text_equal(step->text, name))
			time_ns = step->time_ns;
	return time_ns;
}

int run_log_name_checkpoint(const struct run_log *run, const char *typed, const char *stem,
			    char ret_name[static CHECKPOINT_NAME_BYTES + 1], struct error *error)
{
	if (typed && (!*typed || strlen(typed) > CHECKPOINT_NAME_BYTES))
		return error_set(error, -EINVAL, "a checkpoint's name takes 1 to %d bytes",
				 CHECKPOINT_NAME_BYTES);
	if (typed && run_log_find_checkpoint(run, typed))
		return error_set(error, -EEXIST,
				 "run %" PRIu64
				 " has a checkpoint \"%s\" already; choose another name",
				 run->header->number, typed);
	if (typed) {
		strcpy(ret_name, typed);
		return 0;
	}

	unsigned number = 0;
	do
		snprintf(ret_name, CHECKPOINT_NAME_BYTES + 1, "%s-%u", stem, ++number);
	while (run_log_find_checkpoint(run, ret_name));
	return 0;
}

static int pass_over_closed(UNUSED const char *path, int code, UNUSED void *context)
{
	const bool is_closed =
		code == -EACCES || code == -EPERM || code == -ENOTCONN || code == -ENAMETOOLONG;
	const bool is_replaced = code == -ENOTDIR || code == -ELOOP;

	return is_closed || is_replaced ? 0 : code;
}

int journal_walk(int root_fd, const char *path,
		 int (*visit)(const struct walk_entry *entry, void *context), void *context)
{
	const struct folder_visitor visitor = { .visit = visit,
						.fail = pass_over_closed,
						.context = context };

	return folder_walk(root_fd, path, &visitor);
}

int journal_find_live(const struct journal *journal, uint64_t wanted, struct run_log **ret_run,
		      struct error *error)
{
	for (size_t i = 0; i < journal->runs.count; i++) {
		auto_run_log struct run_log *run = NULL;

		if ((wanted && journal->runs.items[i] != wanted) ||
		    run_log_open(journal->fd, journal->runs.items[i], &run, error) < 0 ||
		    !run->is_live || run->header->undoes)
			continue;
		if (*ret_run)
			return error_set(error, -ENOENT,
					 "runs %" PRIu64 " and %" PRIu64
					 " are both live; choose one with --run",
					 (*ret_run)->header->number, run->header->number);
		*ret_run = take_ptr(&run);
	}
	if (*ret_run)
		return 0;
	return error_set(error, -ENOENT, "a checkpoint needs a live run, and %s; see wardfs runs",
			 wanted ? "that is not one" : "there is none");
}
