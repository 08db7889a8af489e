/* The second step of receiving (see sql/inbox.sql). */
#include "team/agent.h"
#include "team/transaction.h"

static int confirm(struct team_transaction *team_transaction, void *sql)
{
	return team_transaction_ask(team_transaction, sql);
}

/* This is rare, so it wakes everyone rather than working out whom. */
static int give_back(struct team_transaction *team_transaction, void *sql)
{
	const int r = team_transaction_change(team_transaction, sql);

	if (r > 0)
		wakeups_ring(team_transaction->team->wakeups_fd,
			     &(struct wakeup_topic){ .kind = WAKEUP_ANY });
	return MIN(r, 0);
}

int team_settle(struct team *team, const struct team_agent *agent, int64_t receipt, bool were_taken,
		struct error *error)
{
	struct team_transaction team_transaction = { .team = team,
						     .me = agent->name,
						     .error = error };
	struct sql sql = { were_taken ? "confirm" : "give_back", { store_integer(receipt) } };

	return team_transaction_transact(&team_transaction, were_taken ? confirm : give_back, &sql);
}

void team_depart(struct team *team)
{
	struct error ignored; /* the next to receive will recover them */
	struct team_transaction team_transaction = { .team = team, .error = &ignored };
	const bool holds_some = team_transaction_ask(&team_transaction, SQL("holds_messages")) > 0;

	team_reset_statements(team);
	if (holds_some)
		team_transaction_transact(&team_transaction, give_back,
					  &(struct sql){ .name = "give_all_back" });
}
