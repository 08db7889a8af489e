/* Open files. Guarded by guard->lock, but for FD's number and FLAGS, which never change. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>

#include "fuse/core/callers.h"
#include "fuse/core/hook_rewrites.h"
#include "fuse/core/nodes.h"

struct request;
struct guard;

struct handle {
	int fd;
	int flags;
	struct node *node;
	LIST_ENTRY(handle) in_node;
	LIST_ENTRY(handle) in_mappable;
	struct caller opener; /* the kernel names nobody at release or write-back */
	int64_t written;      /* negative while the file has not been changed through it */
	enum hook_rewrite hook_rewrite;

	/* Its verdict stands until a path or a link changes, unless that is provisional. */
	unsigned judged_epoch;
	const struct rule *provisional;
	nlink_t links_within; /* its file's link count when all were last found in the workspace */
	unsigned free_epoch;  /* the reserved_epoch in which its file was last found unreserved */
};

static inline struct handle *handle_of(const struct fuse_file_info *info)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a handle's number is its address */
	return (struct handle *)(uintptr_t)info->fh;
}

/*
 * Whether its writes go past the kernel's page cache, which spares a copy and the kernel's question
 * about file capabilities before each. What cannot be read cannot be mapped, so nothing is lost.
 */
static inline bool handle_is_direct(const struct handle *handle)
{
	return (handle->flags & O_ACCMODE) == O_WRONLY;
}

/* Opens the request's node: takes over *FD, and sets the request's handle. */
int handle_open(struct request *rq, int *fd, int flags, const struct rule *provisional);

/* Returns the handle's descriptor, to be closed once the guard is unlocked. */
int handle_close(struct guard *guard, struct handle *handle);

/* Closes, and records, what the kernel never released. */
void handles_close_all(struct guard *guard);

static inline void handle_count_written(struct handle *handle, int64_t bytes)
{
	handle->written = MAX(handle->written, 0) + bytes;
}

/*
 * The flusher is a thread for the open files that allow a shared, writable mapping. A store into
 * one is no request, and reaches us only when the kernel writes its page back. If another agent has
 * reserved the file by then, it is refused. So that nothing from before is lost that way, a new
 * reservation waits while the flusher has the kernel write those pages back. It starts with the
 * first such file.
 */
struct flusher {
	pthread_t thread;
	bool has_started;
	bool is_stopped;
};

/* Ends the flusher. The guard must be unlocked, and still be serving requests. */
void mappings_stop(struct guard *guard);
