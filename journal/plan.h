/*
 * What an undo will do, decided without changing anything.
 *
 * Items that cannot be put back apart form a group: those that took each other's place, and all
 * that is in a .git. A group is undone whole, or left whole.
 */
#pragma once

#include "journal/changes.h"

/* Why a path is left as it is. */
#define LEFT_CHANGED "someone else has changed it since"
#define LEFT_DELETED "someone else has deleted it since"
#define LEFT_TAKEN "someone else has put something there since"
#define LEFT_CONTESTED "someone else was writing to it during the run"
#define LEFT_REPLACED "someone else has taken its former place"
#define LEFT_NOT_KEPT "its former content is not in the journal"
#define LEFT_HOLDS "it holds files that stay"
#define LEFT_FORBIDDEN "policy does not allow that change, or another agent has reserved it"
#define LEFT_NO_FOLDER "its folder is gone"

enum action_kind {
	ACTION_RESTORE,
	ACTION_REMOVE,
	ACTION_MOVE,
	ACTION_PARTIAL, /* goes back only to someone else's version */
	ACTION_LEAVE,
	ACTION_FAILED,
	ACTION_KINDS,
};

extern const char *const action_names[ACTION_KINDS];

struct undo_action {
	enum action_kind kind;
	char *path;	    /* a folder's ends with a slash */
	char *other;	    /* where it is moved from, or the path that REASON is about; or NULL */
	const char *reason; /* static; NULL for the first three kinds */
};

/* What the plan knows of an item. The nodes form a union-find structure of groups. */
struct plan_node {
	struct plan_node *leader; /* of its group; the next three fields count only in the leader */
	bool is_chosen;
	const char *left_because;
	const struct history_slot *culprit;

	bool may_retime;    /* a folder whose time nobody else has moved */
	bool is_entered;    /* a folder in which the undo has worked */
	mode_t relock_mode; /* of a folder that the undo had to open up; else 0 */
};

struct undo_plan {
	struct history *history;
	struct plan_node *nodes;
	struct undo_action *actions; /* by kind, then by path */
	size_t action_count;
	size_t counts[ACTION_KINDS];
	size_t retimed_folders;
	_Atomic uint64_t *steps_taken; /* counts for a thread that shows progress; may be NULL */
	bool is_incomplete;	       /* memory ran out */
};

int plan_make(const struct journal *journal, const struct history_query *query,
	      const struct path_filter *filter, struct undo_plan *ret_plan, struct error *error);
void plan_release(struct undo_plan *plan);
#define auto_plan scoped(plan_release)

/* Whether both do the same to the same paths. */
bool plan_equal(const struct undo_plan *a, const struct undo_plan *b);

void plan_add_action(struct undo_plan *plan, enum action_kind kind, const char *path,
		     const char *other, const char *reason);

/* Logs what was left or failed. It follows a line that says what was done. */
void plan_log_exceptions(const struct undo_plan *plan);

/* Whether the item's group is to be undone. */
bool plan_includes(const struct history_item *item);

/* A name that the item has now, and did not have; or NULL. */
struct history_slot *item_stray_name(const struct history_item *item);

static inline bool plan_has_work(const struct undo_plan *plan)
{
	return plan->counts[ACTION_RESTORE] || plan->counts[ACTION_REMOVE] ||
	       plan->counts[ACTION_MOVE] || plan->retimed_folders;
}
