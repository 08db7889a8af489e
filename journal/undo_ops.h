/*
 * The single changes of an undo. Each looks at the disk again (-ESTALE if that is no longer as
 * planned), follows no link, records itself, and brings the history's present tree up to date.
 */
#pragma once

#include "audit/log.h"
#include "journal/format.h"
#include "journal/plan.h"
#include "journal/recorder.h"

#define UNDO_REFUSED (-EKEYREJECTED)

/*
 * How a guard, or its policy, limits an undo that the person did not ask for. All but permit may be
 * NULL.
 */
struct undo_hooks {
	/* Take and drop the guard's lock. Slow work is done without it. */
	void (*enter)(struct undo_hooks *hooks);
	void (*leave)(struct undo_hooks *hooks);

	/* 0 or UNDO_REFUSED. */
	int (*permit)(struct undo_hooks *hooks, const struct fs_change *fs_change);
	bool (*is_open)(struct undo_hooks *hooks, const struct stat *status);
};

/* The audit had no room for the record of a change, which was therefore not made. */
#define UNDO_AUDIT_FULL (-EXFULL)

struct undo_context {
	struct history *history;
	struct recorder *recorder;
	struct audit_log *audit;  /* may be NULL */
	struct undo_hooks *hooks; /* NULL when the person asked for the undo */
	uint64_t call;		  /* for the audit */
	int64_t grown_bytes;
	bool audit_is_stuck; /* a wait for room in the audit has run out */
};

int undo_remove_entry(struct undo_context *undo, struct history_slot *slot);

/* TO, and the slot of undo_create_entry, must be empty. */
int undo_move_entry(struct undo_context *undo, struct history_slot *from, struct history_slot *to);
int undo_link_entry(struct undo_context *undo, struct history_slot *from, struct history_slot *to);

/* Makes anew what the slot held. A folder gets its attributes when it is finished. */
int undo_create_entry(struct undo_context *undo, struct history_slot *slot);

/*
 * Restores a file in place, so that its other names, and whoever has it open, see it too. Its hard
 * links with files outside the workspace are broken first.
 */
int undo_rewrite_file(struct undo_context *undo, struct history_slot *slot);

/* Restores a folder's attributes and times, once all work in it is done. */
int undo_finish_folder(struct undo_context *undo, struct history_item *folder);

/* Records that a batch was rolled back by PLAN, with a row for each path that it left. */
int undo_audit_rollback(struct undo_context *undo, const struct undo_plan *plan);
