/* The groups of a plan, and what speaks against undoing each. */
#pragma once

#include "journal/plan.h"

#define LEFT_CHANGED "someone else has changed it since"
#define LEFT_DELETED "someone else has deleted it since"
#define LEFT_TAKEN "someone else has put something there since"
#define LEFT_CONTESTED "someone else was writing to it during the run"
#define LEFT_REPLACED "someone else has taken its former place"
#define LEFT_NOT_KEPT "its former content is not in the journal"
#define LEFT_HOLDS "it holds files that stay"
#define LEFT_FORBIDDEN "policy does not allow that change, or another agent has reserved it"
#define LEFT_NO_FOLDER "its folder is gone"

struct part *group_of(const struct item *item);
void group_join(const struct item *a, const struct item *b);

/* Both tell whether that is news. */
bool group_choose(const struct item *item);
bool group_leave(const struct item *item, const char *reason, const struct slot *culprit);

/* The outermost .git that the slot is, or lies in; or NULL. */
const struct slot *slot_git_root(const struct slot *slot);

/* Compares the history with the disk, and leaves the groups that differ. */
int conflicts_find(struct history *history);

static inline struct item *slot_item(const struct slot *slot)
{
	return slot->was ?: slot->now;
}

static inline bool slot_is_changed(const struct slot *slot)
{
	return slot->was != slot->now || (slot->now && item_is_changed(slot->now));
}
