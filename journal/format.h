/*
 * The journal on disk, in a workspace's state folder:
 *
 *	last-run		the latest run's number, as text
 *	journal/workspace	a symbolic link to the workspace
 *	journal/7.log		run 7: a header, then its steps in the order they were taken
 *	journal/7.kept/640	the content that the step at offset 640 kept
 *	journal/7.spare/912	the same for dependency and build folders; may go at any time
 *	journal/batches/7	empty; run 7 may have a batch that is still open
 *	journal/undoing		the undo at work: version, run, checkpoint, paths, each with a NUL
 *
 * A step is written before what it describes, into a shared mapping, so it outlives the process
 * without a system call. It tells what the file was like before, and what the run left: later
 * changes to the same file only update that second half.
 *
 * The steps after a checkpoint stand on their own: whatever they change is kept anew. So is a file
 * that is not as the run left it, or that passes between a batch and the rest of the run. A batch's
 * rollback is more steps of that batch, so one that was killed just goes on.
 *
 * Numbers are in the machine's byte order.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/fs_change.h"
#include "shared/fs/stamp.h"

#define JOURNAL_FOLDER "journal"
#define JOURNAL_WORKSPACE "workspace"
#define JOURNAL_BATCHES "batches"
#define JOURNAL_INTENT "undoing"
#define JOURNAL_MAGIC "wardfsJL"
#define JOURNAL_VERSION 1
#define STEP_ALIGNMENT 8

struct run_header {
	char magic[8];
	uint64_t version;
	uint64_t number;
	int64_t started_ns;
	int64_t ended_ns; /* 0 while it lives, and if it was killed */
	uint64_t undoes;  /* the run that this one takes back, or 0 */
	_Atomic uint64_t open_batches;
	_Atomic uint64_t end;
	_Atomic int64_t kept_bytes;
	_Atomic int64_t spare_bytes;
	char command[16];
	char agent[256];
};

struct disk_time {
	int64_t seconds;
	int64_t nanoseconds;
};

/* A file's status, as the journal stores it. */
struct file_image {
	uint64_t device;
	uint64_t inode;
	int64_t size;
	struct disk_time accessed;
	struct disk_time modified;
	int64_t changed_ns;
	uint32_t mode;
	uint32_t owner;
	uint32_t group;
	uint32_t links;
};

enum step_state {
	STEP_PENDING,
	STEP_DONE,
	STEP_CANCELLED,
};

enum step_flags {
	STEP_HAS_ATTRIBUTES = 1 << 0, /* the extended attributes, and a symbolic link's text */
	STEP_HAS_CONTENT = 1 << 1,
	STEP_TAKEN = 1 << 2, /* what is kept is the file itself, with its extended attributes */
	STEP_SPARE = 1 << 3,
	STEP_WRITTEN = 1 << 4,	   /* the content has changed since */
	STEP_ALTERED = 1 << 5,	   /* the attributes have */
	STEP_CONTESTED = 1 << 6,   /* someone else changes it too often for each state to be kept */
	STEP_NAMELESS = 1 << 7,	   /* changed through a descriptor whose name had gone */
	STEP_RESTORED = 1 << 8,	   /* an undo or rollback has put it back, whole */
	STEP_INTERLEAVED = 1 << 9, /* of a batch: the rest of the run did not stand still */
};

/* Identifies a former version of a file, by the times of the steps that kept it. */
struct kept_version {
	int64_t attributes_ns;
	int64_t content_ns; /* 0 if none was needed */
};

/* One record of a run's log: a change to a name or a file, a checkpoint, or a batch's start. */
struct journal_step {
	uint32_t size; /* with its text and padding */
	uint8_t kind;
	_Atomic uint8_t state;
	_Atomic uint16_t flags;
	int64_t time_ns;
	_Atomic int64_t changing_ns;  /* when a change began that AFTER does not show yet, or 0 */
	uint64_t batch;		      /* the offset of that batch's first step, or 0 */
	struct kept_version restored; /* with STEP_RESTORED */
	struct file_image before;
	struct file_image after;
	uint64_t xattrs_size;
	char text[]; /* the path, a second path and a link's text, each with a NUL; the xattrs */
};

static inline const char *step_path2(const struct journal_step *step)
{
	return strchr(step->text, '\0') + 1;
}

static inline const char *step_link_text(const struct journal_step *step)
{
	return strchr(step_path2(step), '\0') + 1;
}

static inline const char *step_xattrs(const struct journal_step *step)
{
	return strchr(step_link_text(step), '\0') + 1;
}

static inline bool step_is_named_checkpoint(const struct journal_step *step)
{
	return step->kind == STEP_CHECKPOINT && *step->text;
}

static inline struct timespec disk_time_to_timespec(struct disk_time time)
{
	return (struct timespec){ time.seconds, time.nanoseconds };
}

static inline bool disk_time_equal(struct disk_time a, struct disk_time b)
{
	return a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

static inline struct file_image image_of(const struct stat *status)
{
	return (struct file_image){
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.accessed = { status->st_atim.tv_sec, status->st_atim.tv_nsec },
		.modified = { status->st_mtim.tv_sec, status->st_mtim.tv_nsec },
		.changed_ns = timespec_to_ns(status->st_ctim),
		.mode = status->st_mode,
		.owner = status->st_uid,
		.group = status->st_gid,
		.links = status->st_nlink,
	};
}

static inline struct file_id image_id(const struct file_image *image)
{
	return (struct file_id){ image->device, image->inode };
}

/*
 * Whether nobody has changed the file between the two. The inode and its ctime do not count: a file
 * that an undo has put back has new ones.
 */
static inline bool image_matches(const struct file_image *a, const struct file_image *b)
{
	return a->mode == b->mode &&
	       (S_ISDIR(a->mode) ||
		(a->size == b->size && disk_time_equal(a->modified, b->modified)));
}
