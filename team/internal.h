/* The inside of a handle on the team's store, for the files of this folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/sqlite/store.h"
#include "team/team.h"

/*
 * The presence file shows who is alive. Each live agent and handle holds a shared lock on one byte
 * of it. The kernel drops that at a death, so no time-out or clean-up is needed.
 */
struct presence {
	int holding_fd;
	int probing_fd; /* a lock does not show through the descriptor that holds it */
};

#define PRESENCE_CLOSED ((struct presence){ -EBADF, -EBADF })

int presence_hold(const struct presence *presence, int64_t byte);
void presence_drop(const struct presence *presence, int64_t byte);

/* Returns a descriptor that holds BYTE until it is closed, whatever becomes of PRESENCE. */
int presence_hold_apart(const struct presence *presence, int64_t byte);

#define TEAM_MAX_STATEMENTS 128 /* more than sql/ has */

/* In the presence file, an agent's id shows it as online, and this plus its id as claimed. */
#define TEAM_CLAIM_BYTES (INT64_C(1) << 47)

struct team {
	struct store *store;
	struct presence presence;
	int wakeups_fd;

	int64_t agent_byte; /* held in the presence file once it acts for an agent; else 0 */
	int64_t holder;	    /* its own byte there, and its mark on the messages that it hands out */
	int64_t next_expiry_ns;

	struct prepared {
		const char *name; /* a literal */
		sqlite3_stmt *statement;
		bool is_in_use;
	} prepared[TEAM_MAX_STATEMENTS]; /* ends with one without a name */
};

/* Above any row's id, and short enough for cJSON to print exactly. */
int64_t team_random_number(void);

/* Finds a statement of sql/ by its name. It stays the handle's. */
int team_prepare(struct team *team, const char *name, sqlite3_stmt **ret_statement,
		 struct error *error);

/* Lets go of every row and bound value, as a commit requires. */
void team_reset_statements(struct team *team);
