/*
 * One run's log, mapped. Whoever has it open holds a shared flock, which keeps it from being
 * pruned. The run itself also holds a record lock, by which others see that it lives.
 */
#pragma once

#include "journal/format.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

struct run {
	int journal_fd; /* not owned */
	int fd;
	bool is_live; /* when it was opened */
	struct run_header *header;
	size_t mapped_bytes;
};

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
int run_create(int journal_fd, const struct run_plan *plan, struct run **ret_run,
	       struct error *error);

/* Fails with -ENOENT, -EBADMSG if it is damaged, or -EPROTO if a newer wardfs wrote it. */
int run_open(int journal_fd, uint64_t number, struct run **ret_run, struct error *error);

/* Makes a killed run live again, so that steps can be added. */
int run_revive(struct run *run);

void run_close(struct run *run);
DEFINE_SCOPED(struct run, run_close)
#define auto_run scoped(run_close_scoped)

/* Room for a step at the end, which counts once it is published. Moves the mapping. */
int run_reserve(struct run *run, size_t size, struct step **ret_step);
void run_publish(struct run *run, const struct step *step);
void run_finish(struct run *run);

/* The step after PREVIOUS, or the first for NULL. NULL at the end, or where the log is torn. */
struct step *run_next(const struct run *run, const struct step *previous);

/* Deletes a run that nobody else has open, or gives -EWOULDBLOCK. */
int run_delete(struct run *run);
void run_drop_spare(struct run *run);

struct run_name run_marker_name(const struct run *run);
struct run_name run_folder_name(const struct run *run, bool spare);
struct run_name run_content_name(const struct run *run, const struct step *step);

static inline uint64_t run_offset(const struct run *run, const struct step *step)
{
	return (uint64_t)((const char *)step - (const char *)run->header);
}

static inline struct step *run_step(const struct run *run, uint64_t offset)
{
	return (struct step *)((char *)run->header + offset);
}
