#include "journal/journal.h"

#include <fcntl.h>
#include <inttypes.h>

#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

#define CHANGE_NS NS_PER_SECOND
#define CHANGE_NS_PER_BYTE 100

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

bool image_is_outcome(const struct image *image, int64_t began_ns)
{
	return began_ns &&
	       (image->changed_ns - began_ns - CHANGE_NS) / CHANGE_NS_PER_BYTE <= image->size;
}

static bool has_happened(const struct journal *journal, struct step *step)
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

static void settle(const struct journal *journal, const struct run *run, struct step *step)
{
	const struct run_name content = run_content_name(run, step);
	struct stat status;

	const bool is_there = (step->flags & STEP_TAKEN) &&
			      fstatat(journal->fd, content.text, &status, AT_SYMLINK_NOFOLLOW) == 0;
	const bool happened = step->flags & STEP_TAKEN ? is_there && status.st_nlink == 1
						       : has_happened(journal, step);

	/* It was linked here to be replaced, and never was. */
	if (is_there && !happened)
		unlinkat(journal->fd, content.text, 0);
	step->state = happened ? STEP_DONE : STEP_CANCELLED;
}

int journal_open_run(const struct journal *journal, uint64_t number, struct run **ret_run,
		     struct error *error)
{
	const int r = run_open(journal->fd, number, ret_run, error);
	if (r < 0 || (*ret_run)->is_live || (*ret_run)->header->ended_ns)
		return r;

	for (struct step *step = NULL; (step = run_next(*ret_run, step));)
		if (step->state == STEP_PENDING && step->kind != STEP_BATCH)
			settle(journal, *ret_run, step);
	return 0;
}

int64_t run_find_checkpoint(const struct run *run, const char *name)
{
	int64_t time_ns = 0;

	for (const struct step *step = NULL; *name && (step = run_next(run, step));)
		if (step->kind == STEP_CHECKPOINT && text_equal(step->text, name))
			time_ns = step->time_ns;
	return time_ns;
}

int run_name_checkpoint(const struct run *run, const char *typed, const char *stem,
			char ret_name[static CHECKPOINT_NAME_BYTES + 1], struct error *error)
{
	if (typed && (!*typed || strlen(typed) > CHECKPOINT_NAME_BYTES))
		return error_set(error, -EINVAL, "a checkpoint's name takes 1 to %d bytes",
				 CHECKPOINT_NAME_BYTES);
	if (typed && run_find_checkpoint(run, typed))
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
	while (run_find_checkpoint(run, ret_name));
	return 0;
}
