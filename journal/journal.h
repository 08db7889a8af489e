/*
 * A workspace's journal: one log for each run, and the content that its steps kept. format.h has
 * the layout on disk, and recorder.h the writing of steps.
 */
#pragma once

#include <limits.h>

#include "journal/format.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/folder.h"

/*
 * One run's log, mapped. Whoever has it open holds a shared flock, which keeps it from being
 * pruned. The run itself also holds a record lock, by which others see that it lives.
 */
struct run_log {
	int journal_fd; /* not owned */
	int fd;
	bool is_live; /* when it was opened */
	struct run_header *header;
	size_t mapped_bytes;
};

/* What a new run's header says of it. */
struct run_plan {
	const char *workspace;
	const char *agent;
	const char *command;
	uint64_t undoes;
};

struct run_numbers {
	uint64_t *items; /* oldest first */
	size_t count;
};

/* A name in the journal's folder. */
struct run_name {
	char text[56];
};

/* Returns the journal's folder; without CREATE, -ENOENT if there is none. */
int journal_open(const char *state_folder, bool create, struct error *error);

int journal_list(int journal_fd, struct run_numbers *ret_numbers, struct error *error);
void run_numbers_release(struct run_numbers *numbers);
#define auto_run_numbers scoped(run_numbers_release)

/* Starts a run under the workspace's next number. */
int run_log_create(int journal_fd, const struct run_plan *plan, struct run_log **ret_run,
		   struct error *error);

/* Fails with -ENOENT, -EBADMSG if it is damaged, or -EPROTO if a newer wardfs wrote it. */
int run_log_open(int journal_fd, uint64_t number, struct run_log **ret_run, struct error *error);

/* Makes a killed run live again, so that steps can be added. */
int run_log_revive(struct run_log *run);

void run_log_close(struct run_log *run);
DEFINE_SCOPED(struct run_log, run_log_close)
#define auto_run_log scoped(run_log_close_scoped)

/* Makes room for a step at the end, which counts once it is published. May move the mapping. */
int run_log_reserve(struct run_log *run, size_t size, struct journal_step **ret_step);
void run_log_publish(struct run_log *run, const struct journal_step *step);
void run_log_finish(struct run_log *run);

/* The step after PREVIOUS, or the first for NULL. NULL at the end, or where the log is torn. */
struct journal_step *run_log_next(const struct run_log *run, const struct journal_step *previous);

/* Deletes a run that nobody else has open, or gives -EWOULDBLOCK. */
int run_log_delete(struct run_log *run);
void run_log_drop_spare(struct run_log *run);

struct run_name run_log_marker_name(const struct run_log *run);
struct run_name run_log_folder_name(const struct run_log *run, bool spare);
struct run_name run_log_content_name(const struct run_log *run, const struct journal_step *step);

static inline uint64_t run_log_offset(const struct run_log *run, const struct journal_step *step)
{
	return (uint64_t)((const char *)step - (const char *)run->header);
}

static inline struct journal_step *run_log_step(const struct run_log *run, uint64_t offset)
{
	return (struct journal_step *)((char *)run->header + offset);
}

/* A journal that is open for reading, with its workspace. */
struct journal {
	int fd;
	int root_fd;
	struct run_numbers runs;
	char state_folder[PATH_MAX];
	char workspace[PATH_MAX];
};

#define JOURNAL_INIT                            \
	{                                       \
		.fd = -EBADF, .root_fd = -EBADF \
	}

/* -ENODATA if no run was ever recorded. */
int journal_load(struct journal *journal, const char *state_folder, struct error *error);

/* Lists the runs again. */
int journal_refresh(struct journal *journal, struct error *error);

void journal_release(struct journal *journal);
#define auto_journal scoped(journal_release)

/* Opens a run, and if it was killed in the middle of a step, settles whether that happened. */
int journal_open_run(const struct journal *journal, uint64_t number, struct run_log **ret_run,
		     struct error *error);

/* Opens the one live run of a view, or run WANTED if that is not 0. Else -ENOENT. */
int journal_find_live(const struct journal *journal, uint64_t wanted, struct run_log **ret_run,
		      struct error *error);

/* The time of the run's latest checkpoint called NAME, or 0. */
int64_t run_log_find_checkpoint(const struct run_log *run, const char *name);

#define CHECKPOINT_NAME_BYTES 100

/* TYPED if it is fit (-EINVAL) and free (-EEXIST). For NULL, STEM and the first free number. */
int run_log_name_checkpoint(const struct run_log *run, const char *typed, const char *stem,
			    char ret_name[static CHECKPOINT_NAME_BYTES + 1], struct error *error);

/* Whether IMAGE can be the outcome of a change that began at BEGAN_NS, and was cut short. */
bool image_is_outcome(const struct file_image *image, int64_t began_ns);

/*
 * Walks the workspace as folder_walk does. It passes over a folder that is closed to this user, has
 * just been replaced, or is a dead mount. Any other failure, such as EMFILE or EIO, ends the walk:
 * such a folder must not pass for an empty one.
 */
int journal_walk(int root_fd, const char *path,
		 int (*visit)(const struct walk_entry *entry, void *context), void *context);
