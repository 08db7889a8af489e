/* What can be asked of the team: one action for each tool. */
#pragma once

#include "team/transaction.h"

struct team_action {
	const char *name;
	const char *required[3]; /* arguments, or "body" */
	const char *claim;	 /* the argument by which an agent without a name takes one */
	bool is_for_anyone;	 /* even for an agent that stays without */
	bool grows;		 /* so the project must still fit after the steps */

	/* Which of the project's waiters it wakes: all of a kind, or those an argument names. */
	enum wakeup_kind wakes;
	const char *wakes_only;

	/* In this order. Whatever refuses the request also undoes all that came before. */
	const char *const *steps;  /* statements, whose rows join the result */
	const char *const *slices; /* if one drops rows, that is committed and all starts over */
	const char *const *last_steps;
	const char *page; /* a statement, whose rows are listed under its name */
	int (*finish)(struct team_transaction *transaction);
};

/* The person's, which asks for no right. */
extern const struct team_action action_remove_project;

/* NULL if there is none. */
const struct team_action *action_find(const char *name);

int action_run(const struct team_action *action, struct team_transaction *transaction);

/*
 * Drops a slice of what has expired, in a transaction of its own: at a handle's first request, at
 * each one while there is more, and then once a minute.
 */
int action_expire_old(struct team_transaction *transaction);
