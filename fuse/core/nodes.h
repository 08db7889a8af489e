/*
 * The inodes that the kernel knows, and the names by which it knows them.
 *
 * A node holds no descriptor. It is reached by the path that its names spell, so the size of the
 * tree costs no descriptors, and the path that policy judged is the path that is opened.
 *
 * - A file has one node for each level of protection among its names, since a request on a node
 *   does not say which name was used.
 * - A node lives while the kernel counts lookups of it, or a child's name or a handle holds it.
 * - A node that loses its last name keeps it as a former name, for policy and the audit.
 * - Only a lookup or change of that very name, or the watcher, may detach a name: a name in the
 *   table is the watcher's evidence that the kernel may have it cached.
 *
 * Everything here is guarded by guard->lock.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "fuse/core/libfuse.h"
#include "policy/policy.h"
#include "shared/fs/stamp.h"

/*
 * The closer is a thread that closes the last descriptors of removed files. That is when their
 * pages and blocks are freed, which takes longer than all the rest of a removal, and which nobody
 * needs to wait for.
 */

#define CLOSER_MAX_PENDING 64

struct closer {
	pthread_t thread;
	bool is_started;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	bool is_stopping;
	int64_t busy_until_ns; /* INT64_MAX while it has work */
	unsigned count;
	int pending[CLOSER_MAX_PENDING];
};

#define CLOSER_INIT                                                                 \
	{                                                                           \
		.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER \
	}

#define MAX_PINS 64
#define MAX_SHOWN_IDS 1000000 /* past that, a private copy shows its own inode number */

struct node_name {
	struct node *parent;
	struct node *node;
	struct node_name *next; /* the node's other names, newest first */
	bool former;
	char text[];
};

struct node_folder {
	void *children; /* a tree of its names' texts */
	int watch;	/* negative when outside changes go unnoticed */
	unsigned path_class_epoch;
	struct path_class path_class;
	bool was_entered; /* so it may be a process's working directory */
};

/* There is one for every file that was ever listed, so its fields leave no gaps. */
struct node {
	struct file_id id;
	mode_t type;
	enum protection protection;
	uint64_t lookups;
	uint32_t generation; /* tells it from earlier nodes at the same address */
	uint32_t holds;
	uint32_t writers;	/* changes in progress outside the lock */
	uint32_t own_round;	/* the watcher's round that gets the events of our last change */
	uint32_t doubted_round; /* until this one ends, the kernel may reach it by a name it lost */

	uint8_t pin;	   /* 1 + its place among the pins, or 0 */
	bool outdated : 1; /* it changed from outside, and the kernel's pages are from before */
	bool pages_trusted : 1;	 /* any change since they were read would have moved the stamp */
	bool may_have_pages : 1; /* it has been open through the kernel's cache */
	bool retired : 1;	 /* its inode number may be another file's by now */
	bool kept : 1;		 /* it was removed by moving it into the journal */
	bool refunded : 1;	 /* its size no longer counts as growth */
	bool had_links : 1; /* it has had several names since they were last all accounted for */
	bool is_breaking_links : 1; /* changes to it have to wait; see hard_links.h */
	bool changed_outside : 1;   /* a request has seen that, and the watcher has not yet */
	bool awaits_close : 1; /* its watchers have heard of an outside write, but not of its end */
	uint16_t mount_point : 14; /* 1 + its slot among the guard's mount points, or 0 */

	struct node_name *names;
	struct node_folder *folder; /* NULL for other types */
	LIST_HEAD(, handle) handles;
	struct file_locks *locks;
	LIST_ENTRY(node) in_all;

	struct stamp told;  /* what the kernel was last told */
	int64_t excused_ns; /* its mtime when a provisional exemption last held, or 0 */
};

struct nodes {
	struct node *root;
	void *by_id;
	void *by_watch;
	void *shown_ids; /* of the files that the view shows under another's inode number */
	size_t shown_id_count;
	LIST_HEAD(, node) all;
	int inotify_fd;
	bool warned_unwatched;
	uint32_t generations;
	uint32_t round;
	unsigned renames; /* counts changes to any node's path */

	/* Nodes that may be asked for after losing their names. The oldest gives way. */
	struct {
		struct node *node;
		int fd;
	} pins[MAX_PINS];
	unsigned next_pin;
	struct closer closer;
};

int nodes_init(struct nodes *nodes, int root_fd);
void nodes_release(struct nodes *nodes);

struct node *nodes_get(const struct nodes *nodes, fuse_ino_t id);
fuse_ino_t nodes_id(const struct nodes *nodes, const struct node *node);

struct node *nodes_find(const struct nodes *nodes, const struct stat *status,
			enum protection protection);
struct node *nodes_find_watched(const struct nodes *nodes, int watch);

/* The new node is held for the caller. */
struct node *nodes_add(struct nodes *nodes, const struct stat *status, enum protection protection);

/* Watches the folder that FD refers to. False if that is not the one NODE has been watching. */
bool nodes_watch(struct nodes *nodes, struct node *node, int fd);

/* Makes NODE stand for another file, of the same type. */
void nodes_rebind(struct nodes *nodes, struct node *node, const struct stat *status);

/* Each of two files shows the other's inode number from now on, so all numbers stay unique. */
void nodes_swap_shown_ids(struct nodes *nodes, struct file_id a, struct file_id b);
struct file_id nodes_shown_id(const struct nodes *nodes, struct file_id id);

void nodes_retire(struct nodes *nodes, struct node *node);
void nodes_forget(struct nodes *nodes, struct node *node, uint64_t lookups);
void nodes_unhold(struct nodes *nodes, struct node *node);

/* Keeps NODE reachable without a name. Takes over FD, an O_PATH descriptor of it. */
void nodes_pin(struct nodes *nodes, struct node *node, int fd);

/* Lets go of removed files. Returns whether any may have taken up room on the disk at SINCE_NS. */
bool nodes_give_back_room(struct nodes *nodes, int64_t since_ns);

/* A descriptor of the node that needs no name, or a negative value. The caller does not own it. */
int nodes_held_fd(const struct nodes *nodes, const struct node *node);

struct node_name *name_find(const struct node *parent, const char *text);

/* Takes the name from whatever had it. A folder has one name, so it gives up its old one. */
int name_attach(struct nodes *nodes, struct node *parent, const char *text, struct node *node);
void name_detach(struct nodes *nodes, struct node_name *name);

int name_path(const struct node_name *name, char ret_path[static PATH_MAX]);
int node_path(const struct node *node, char ret_path[static PATH_MAX]);

static inline bool node_is(const struct node *node, const struct stat *status)
{
	return file_id_matches(node->id, status) && node->type == (status->st_mode & S_IFMT);
}

static inline bool node_is_watched(const struct node *node)
{
	return node->folder->watch >= 0;
}

/*
 * Notes a STATUS that is on its way to the kernel, or that precedes a change of our own. If it
 * differs from what the kernel was told, the file has changed from outside.
 */
void node_observe(struct node *node, const struct stat *status);

/* Whether the kernel's pages of the file are still good. If not, the caller has them dropped. */
bool node_keeps_pages(struct node *node, const struct stat *status);
