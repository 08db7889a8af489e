/* A run that no guard serves, such as an undo. The journal numbers it like any other. */
#pragma once

#include "audit/log.h"
#include "journal/recorder.h"

/* RET_AUDIT is NULL for a run that is not audited. RET_RECORDER may be set on failure too. */
int own_run_open(const char *state_folder, const struct run_plan *plan,
		 struct recorder **ret_recorder, struct audit_log **ret_audit, struct error *error);
