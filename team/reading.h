/* The ends of the actions whose results have parts, or that can wait. Each fails with an errno. */
#pragma once

#include "team/transaction.h"

int reading_project(struct team_transaction *team_transaction);
int reading_status(struct team_transaction *team_transaction);
int reading_resource(struct team_transaction *team_transaction);
int reading_messages(struct team_transaction *team_transaction);
