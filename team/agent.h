/* An agent's requests to the team, as its guard carries them out. */
#pragma once

#include "team/limits.h"
#include "team/request.h"
#include "team/team.h"

struct team_agent {
	char name[TEAM_MAX_ID_BYTES + 1]; /* "" until it joins */
	bool is_given;			  /* by the person, so no join can change it */
	bool is_jailed;
	const char *workspace;
	int claim_fd; /* from the join that named it; while open, no other can take the name */
};

bool team_has_action(const char *name);

/*
 * Fills ANSWER, also when the request is refused. A join gives its name to an AGENT that has none.
 * Fails only if the store does. A handle serves one agent.
 */
int team_perform(struct team *team, struct team_agent *agent, const struct team_request *request,
		 struct team_answer *answer, struct error *error);

/*
 * Messages that were handed out stay the handle's until their receipt is settled, and are unread
 * again if it ends first. Unless WERE_TAKEN they are unread again at once; that may also be said
 * later, and through another handle.
 */
int team_settle(struct team *team, const struct team_agent *agent, int64_t receipt, bool were_taken,
		struct error *error);

/* Before closing: gives back what is unsettled, and wakes whoever waits for it. */
void team_depart(struct team *team);
