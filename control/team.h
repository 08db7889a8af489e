/* An agent reaches the team through its guard, which knows its name. */
#pragma once

#include "team/request.h"

/* Fills ANSWER, also when the request is refused. */
int control_team_ask(int connection, const struct team_request *request,
		     struct team_answer *answer);

/* These settle a receipt, as team_settle does. The first needs the connection that got it. */
int control_team_confirm(int connection, int64_t receipt);
int control_team_give_back(int connection, int64_t receipt);
