/*
 * The single changes of an undo. Each looks at the disk again (-ESTALE if that is no longer as
 * planned), follows no link, records itself, and brings the history's present tree up to date.
 */
#pragma once

#include "audit/log.h"
#include "journal/host.h"
#include "journal/plan.h"
#include "journal/recorder.h"

struct hands {
	struct history *history;
	struct recorder *recorder;
	struct audit_log *audit; /* may be NULL */
	struct host *host;	 /* NULL for the person */
	uint64_t call;		 /* for the audit */
	int64_t grown_bytes;
};

int hands_remove(struct hands *hands, struct slot *slot);

/* TO, and the slot of hands_create, must be empty. */
int hands_move(struct hands *hands, struct slot *from, struct slot *to);
int hands_link(struct hands *hands, struct slot *from, struct slot *to);

/* Makes anew what the slot held. A folder gets its attributes when it is finished. */
int hands_create(struct hands *hands, struct slot *slot);

/*
 * In place, so that its other names, and whoever has it open, see it too. Its hard links with files
 * outside the workspace are broken first.
 */
int hands_rewrite(struct hands *hands, struct slot *slot);

int hands_finish_folder(struct hands *hands, struct item *folder);

/* Records that a batch was rolled back by PLAN, with a row for each path that it left. */
int hands_note_rollback(struct hands *hands, const struct plan *plan);
