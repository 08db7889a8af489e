/*
 * The audit shows a draft as what it stands for: nothing while it is being filled, and a write of
 * its target once it is renamed. A refusal names the target too. Failures and what any other caller
 * does are recorded as they are, and so is a draft that is linked, moved or left behind.
 *
 * Guarded by guard->lock.
 */
#pragma once

#include "fuse/core/guard.h"

/* 1 if EVENT needs no record of its own; 0 if it does, perhaps under another path; or an errno. */
int draft_audit_take(struct guard *guard, struct audit_event *event);

struct draft;

/* Records the making of DRAFT, unless it has been removed or has become its target. */
int draft_audit_disclose(struct guard *guard, struct draft *draft);
