/* The person's undo is not held back by reservations, but says which it goes against. */
#pragma once

#include "journal/plan.h"

/* A line on stderr for each reservation that covers something which PLAN changes. */
void warn_of_reserved_paths(const char *state_folder, const struct undo_plan *plan);
