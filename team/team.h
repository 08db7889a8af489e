/*
 * The store in which all agents of one user meet, whatever their workspace. Only guards and the
 * person's commands open it. A handle serves one thread at a time.
 */
#pragma once

#include <stdbool.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

/* The name that the person's messages carry. No agent can have it, in any letter case. */
#define TEAM_PERSON "user"

struct team;

/* STATE_DIR is the config's. Makes the store if there is none. */
int team_open(const char *state_dir, struct team **ret_team, struct error *error);
bool team_exists(const char *state_dir);

void team_close(struct team *team);
DEFINE_SCOPED(struct team, team_close)
#define auto_team scoped(team_close_scoped)
