/* What can be asked of the team: one action for each tool. */
#pragma once

#include "shared/team/rows.h"

struct action {
	const char *name;
	bool is_for_anyone;	 /* even for an agent without a name */
	const char *claim;	 /* the argument by which such an agent takes one */
	const char *required[3]; /* arguments, or "body" */

	/* In this order. Whatever refuses the request also undoes all that came before. */
	const char *const *steps; /* statements, whose rows join the result */
	bool grows;		  /* so the project must still fit afterwards */
	const char *page;	  /* a statement, whose rows are listed under its name */
	int (*finish)(struct errand *errand);

	/* Which of the project's waiters it wakes; all of that kind, unless the argument is given.
	 */
	enum bell_kind wakes;
	const char *wakes_only;
};

/* NULL if there is none. */
const struct action *action_find(const char *name);

int action_run(const struct action *action, struct errand *errand);

/* Drops what has expired, at a handle's first request and then at most once a minute. */
int action_tidy(struct errand *errand);
