/* Enough of a file's status to tell that it is the same file, unchanged. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "shared/base/clock.h"
#include "shared/base/tree.h"

struct file_id {
	dev_t device;
	ino_t inode;
};

struct stamp {
	int64_t size;
	int64_t modified_ns;
	int64_t changed_ns;
};

static inline struct file_id file_id_of(const struct stat *status)
{
	return (struct file_id){ status->st_dev, status->st_ino };
}

static inline int file_id_compare(struct file_id a, struct file_id b)
{
	return TREE_COMPARE(a.inode, b.inode) ?: TREE_COMPARE(a.device, b.device);
}

static inline bool file_id_matches(struct file_id id, const struct stat *status)
{
	return file_id_compare(id, file_id_of(status)) == 0;
}

static inline struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){ status->st_size, timespec_to_ns(status->st_mtim),
			       timespec_to_ns(status->st_ctim) };
}

static inline bool stamp_matches(struct stamp stamp, const struct stat *status)
{
	const struct stamp now = stamp_of(status);

	return stamp.size == now.size && stamp.modified_ns == now.modified_ns &&
	       stamp.changed_ns == now.changed_ns;
}
