/*
 * What an undo will do, decided without changing anything.
 *
 * Items that cannot be put back apart form a group: those that took each other's place, and all
 * that is in a .git. A group is undone whole, or left whole.
 */
#pragma once

#include "journal/changes.h"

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

struct action {
	enum action_kind kind;
	char *path;	    /* a folder's ends with a slash */
	char *other;	    /* where it is moved from, or the path that REASON is about; or NULL */
	const char *reason; /* static; NULL for the first three kinds */
};

/* An item's part in the plan. */
struct part {
	struct part *leader; /* of its group; the next three fields count only there */
	bool is_chosen;
	const char *left_because;
	const struct slot *culprit;

	bool may_retime;    /* a folder whose time nobody else has moved */
	bool is_entered;    /* a folder in which the undo has worked */
	mode_t relock_mode; /* of a folder that the undo had to open up; else 0 */
};

struct plan {
	struct history *history;
	struct part *parts;
	struct action *actions; /* by kind, then by path */
	size_t action_count;
	size_t counts[ACTION_KINDS];
	size_t retimed_folders;
	_Atomic uint64_t *steps_taken; /* counts for a thread that shows progress; may be NULL */
	bool is_incomplete;	       /* memory ran out */
};

int plan_make(const struct journal *journal, const struct history_query *query,
	      const struct choice *choice, struct plan *ret_plan, struct error *error);
void plan_release(struct plan *plan);
#define auto_plan scoped(plan_release)

void plan_add_action(struct plan *plan, enum action_kind kind, const char *path, const char *other,
		     const char *reason);

/* Says what was left or failed, after a line that says what was done. */
void plan_log_exceptions(const struct plan *plan);

/* Whether the item's group is to be undone. */
bool plan_includes(const struct item *item);

/* A name that the item has now, and did not have; or NULL. */
struct slot *item_stray_name(const struct item *item);

static inline bool plan_has_work(const struct plan *plan)
{
	return plan->counts[ACTION_RESTORE] || plan->counts[ACTION_REMOVE] ||
	       plan->counts[ACTION_MOVE] || plan->retimed_folders;
}
