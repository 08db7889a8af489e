/* What would stop a change. Each function fails the call with that, and changes nothing. */
#pragma once

#include "mcp/files/batch/sketch.h"

int foresee_reading(struct call *call, const struct entry *entry);

/* That an entry like MODEL is made at PATH, or replaces what is there. */
int foresee_creation(struct call *call, const char *path, const struct entry *model);

int foresee_deletion(struct call *call, const struct entry *entry);
int foresee_move(struct call *call, const struct entry *entry, const char *to);

/* That names change in the folder above SPOT, and that folder is made if it is missing. */
int foresee_parents(struct call *call, const struct spot *spot);
