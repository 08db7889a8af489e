/* A workspace's journal, for those who read it. */
#pragma once

#include <limits.h>

#include "journal/run.h"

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
int journal_open_run(const struct journal *journal, uint64_t number, struct run **ret_run,
		     struct error *error);

/* The time of the run's latest checkpoint called NAME, or 0. */
int64_t run_find_checkpoint(const struct run *run, const char *name);

#define CHECKPOINT_NAME_BYTES 100

/* TYPED if it is fit (-EINVAL) and free (-EEXIST). For NULL, STEM and the first free number. */
int run_name_checkpoint(const struct run *run, const char *typed, const char *stem,
			char ret_name[static CHECKPOINT_NAME_BYTES + 1], struct error *error);

/* Whether IMAGE can be the outcome of a change that began at BEGAN_NS, and was cut short. */
bool image_is_outcome(const struct image *image, int64_t began_ns);
