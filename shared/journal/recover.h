#pragma once

#include <stdbool.h>

#include "shared/base/error.h"

/*
 * Rolls back the batches that killed guards left open, and says so on stderr. Whoever comes while
 * another is at it waits. AGENT is for the audit.
 */
int journal_recover(const char *state_folder, const char *agent, bool audited, struct error *error);
