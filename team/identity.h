/* Who is asking, and whether they may go by that name. */
#pragma once

#include "team/actions.h"
#include "team/agent.h"

/* Sets the errand's "me", to the request's claim if ACTION lets a nameless agent take one. */
int identity_resolve(struct team_transaction *team_transaction, const struct team_agent *agent,
		     const struct action *action);

/* In the transaction: checks the name against the store, and has the handle show it as online. */
int identity_present(struct team_transaction *team_transaction, struct team_agent *agent);
