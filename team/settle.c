/* The second step of receiving (see sql/inbox.sql). */
#include "team/agent.h"
#include "team/errand.h"

static int confirm(struct errand *errand, void *sql)
{
	return errand_ask(errand, sql);
}

/* This is rare, so it wakes everyone rather than working out whom. */
static int give_back(struct errand *errand, void *sql)
{
	const int r = errand_change(errand, sql);

	if (r > 0)
		bells_ring(errand->team->bells_fd, &(struct bell_topic){ .kind = BELL_ANY });
	return MIN(r, 0);
}

int team_settle(struct team *team, const struct team_agent *agent, int64_t receipt, bool were_taken,
		struct error *error)
{
	struct errand errand = { .team = team, .me = agent->name, .error = error };
	struct sql sql = { were_taken ? "confirm" : "give_back", { store_integer(receipt) } };

	return errand_transact(&errand, were_taken ? confirm : give_back, &sql);
}

void team_depart(struct team *team)
{
	struct error ignored; /* the next to receive will recover them */
	struct errand errand = { .team = team, .error = &ignored };
	const bool holds_some = errand_ask(&errand, SQL("holds_messages")) > 0;

	team_reset_statements(team);
	if (holds_some)
		errand_transact(&errand, give_back, &(struct sql){ .name = "give_all_back" });
}
