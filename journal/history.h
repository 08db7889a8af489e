/*
 * What a run did, as two trees that share their parts: how the workspace was, and how the run left
 * it. Only what the run had to do with is in them.
 *
 * An item is a file or folder, whatever it is called. A slot is a name in a folder, and holds one
 * item in each tree, or none. So moving a folder changes two slots, however much is in it.
 *
 * Where someone else changed a file between two of the run's own changes, their version becomes
 * how it was: going back any further would lose their work.
 */
#pragma once

#include "journal/hard_links.h"
#include "journal/journal.h"

/* A step, with the run whose log holds it. */
struct step_ref {
	const struct run_log *run;
	const struct journal_step *step;
};

struct history_item {
	struct file_id id;
	struct file_image was;
	struct file_image now;
	struct step_ref attributes;
	struct step_ref content;
	int64_t unsettled_ns; /* when a change began that NOW may not show */
	int64_t touched_ns;   /* when a folder's names last changed */
	unsigned links;

	bool is_described; /* false for a folder that only lay on the way */
	bool is_created;
	bool is_written;
	bool is_altered;
	bool is_contested;
	bool is_overtaken;	  /* the rest of the run changed it after the batch did */
	bool has_others_time;	  /* someone else changed this folder's names too */
	bool is_partial;	  /* WAS is someone else's version, from the middle of the run */
	bool content_has_changed; /* so what is kept from here on is not how it was */

	struct history_slot *origin; /* one of the slots that it was in */
	struct history_slot *names;  /* those that it is in now */
	void *children;		     /* a folder's slots, by name */
	struct history_item *next;
	struct plan_node *node; /* for the plan of an undo */
};

struct history_slot {
	const char *name;
	struct history_item *folder;
	struct history_item *was;
	struct history_item *now;
	struct history_item *gone; /* the last that was removed from it */
	int64_t seen_ns;	   /* when the run first came to it */
	bool is_partial;
	struct history_slot *next_name; /* of NOW */
	struct history_slot *next;
};

struct history {
	const struct journal *journal;
	struct run_log **runs; /* the run itself, then its undos, and theirs */
	size_t run_count;
	int64_t since_ns;
	uint64_t batch;
	struct history_item *root;
	struct history_item *items;
	size_t item_count;
	struct history_slot *slots; /* oldest first */
	struct history_slot **last_slot;
	void *by_id;
	struct link_index link_index; /* made when an undo first rewrites a hard-linked file */
};

struct history_query {
	uint64_t run;
	const char *checkpoint; /* NULL for the run's start */
	uint64_t batch;		/* if set, the rest of the run counts as someone else */
	bool with_undos;	/* NOW is then what the run and its undos have left */
};

int history_load(const struct journal *journal, const struct history_query *query,
		 struct history **ret_history, struct error *error);
void history_free(struct history *history);
DEFINE_SCOPED(struct history, history_free)
#define auto_history scoped(history_free_scoped)

/* Adds what moved folders hold, as it is on disk, which the journal need not know. */
int history_explore_moved(struct history *history);

/* Finds the other names of changed files that have some. That takes a walk of the workspace. */
int history_find_links(struct history *history);

/* Finds changed files that someone else renamed before the run was done with them. Walks too. */
int history_follow_renames(struct history *history);

struct history_slot *history_add_slot(struct history *history, struct history_item *folder,
				      const char *name);

/* Both add nothing, and give NULL for a name that the run did not touch. */
struct history_slot *history_find(const struct history *history, const char *path);
struct history_slot *slot_find(const struct history_item *folder, const char *name);

/* Puts ITEM, which may be NULL, into the slot in the present tree. */
void slot_fill(struct history_slot *slot, struct history_item *item);

enum history_time {
	HISTORY_WAS,
	HISTORY_NOW,
};

/* The workspace path in that tree. -ENOENT if the tree lacks a folder on the way. */
int slot_path(const struct history_slot *slot, enum history_time when,
	      char ret_path[static PATH_MAX]);
int item_path(const struct history *history, const struct history_item *item,
	      enum history_time when, char ret_path[static PATH_MAX]);

/* Whether the time in IMAGE is the run's doing, and nobody else's. */
bool folder_has_own_time(const struct history_item *folder, const struct file_image *image);

/* Whether each name in the folder leads to the same item in both trees. */
bool folder_is_as_it_was(const struct history_item *folder);

/* Whether IMAGE shows the item as the run left it. */
bool item_is_as_left(const struct history_item *item, const struct file_image *image);

/* The steps that hold how the item was. WITH_CONTENT is false where only attributes matter. */
struct kept_version item_kept_version(const struct history_item *item, bool with_content);

/* The content that the step kept, as an O_PATH descriptor, or -ENOENT if the journal lacks it. */
int step_ref_open_kept(const struct step_ref *source);

/* Git rewrites its index merely to refresh it, which is nobody's work. */
bool slot_is_git_index(const struct history_slot *slot);
bool path_is_git_index(const char *path);

static inline bool item_is_folder(const struct history_item *item)
{
	return item && S_ISDIR(item->now.mode);
}

/* Whether the item itself, which is still there, is not as it was. */
static inline bool item_is_changed(const struct history_item *item)
{
	return !item->is_created && item->names && (item->is_written || item->is_altered);
}

/* The folder that the slot held, if that was deleted and nothing took its place; or NULL. */
static inline struct history_item *slot_lost_folder(const struct history_slot *slot)
{
	return !slot->now && item_is_folder(slot->was) && !slot->was->names ? slot->was : NULL;
}
