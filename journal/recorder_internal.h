/* What the recorder's parts share: its log of steps, the files that it keeps, and their names. */
#pragma once

#include "journal/budget.h"
#include "journal/recorder.h"

/* A file that the run has had to do with. */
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
	struct run *run;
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

/* Appends a pending step, and gives its offset. */
int recorder_append(struct recorder *recorder, const struct step_plan *plan, uint64_t *ret_step);
void recorder_conclude(struct recorder *recorder, uint64_t offset, bool happened);

/* The record of a file, without what no longer holds of it. Its step is 0 if it is new. */
struct known_file *recorder_meet(struct recorder *recorder, const struct stat *status);
struct known_file *recorder_find(const struct recorder *recorder, struct file_id id);
void recorder_forget(struct recorder *recorder, struct known_file *file);

/* Whether the file's latest step is one of this span and errand. */
static inline bool recorder_is_current(const struct recorder *recorder,
				       const struct known_file *file)
{
	return file->span == recorder->span && file->batch == recorder->step_origin.batch;
}

/* Whether what is kept of PATH may be dropped at any time. */
static inline bool recorder_is_spare(const struct recorder *recorder, const char *path)
{
	return path && !recorder->step_origin.batch && budget_is_spare(path);
}

/* 0 if the content fits the budget, RECORDER_FULL, or a chore that makes room. */
int recorder_find_room(struct recorder *recorder, const struct stat *status, bool spare,
		       struct deferred_io *deferred_io);
void recorder_charge(struct recorder *recorder, int64_t bytes, bool spare);

/* The folder for a step's content, and its name there. */
int recorder_place(struct recorder *recorder, uint64_t offset, struct run_name *ret_name);

static inline int64_t bytes_on_disk(const struct stat *status)
{
	/* Some filesystems count blocks only once they are written. */
	return status->st_blocks ? status->st_blocks * S_BLKSIZE : MIN(status->st_size, 4096);
}

static inline int recorder_fail(struct recorder *recorder, int code)
{
	recorder->failure = code;
	return RECORDER_FAILED;
}
