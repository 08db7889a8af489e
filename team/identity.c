#include "team/identity.h"

#include <limits.h>
#include <strings.h>

#include "shared/text/text.h"

static int check_claims(const struct team_transaction *team_transaction)
{
	static const char *const claims[] = { "agent_name", "from_agent", "created_by" };
	struct denial *failure = &team_transaction->answer->failure;

	for (size_t i = 0; i < COUNT_OF(claims); i++) {
		const char *claim = team_transaction_string(team_transaction, claims[i]);

		if (!claim || text_equal(claim, team_transaction->me))
			continue;

		team_fail(failure, "AGENT_NAME_MISMATCH",
			  "leave the name out, or give your own; another agent needs a server or "
			  "run of its own, with --agent",
			  "you are \"%s\", and cannot act as \"%s\"", team_transaction->me, claim);
		text_copy(failure->rule, sizeof(failure->rule), "team-identity");
		return -EINVAL;
	}
	return 0;
}

static int check_name(const char *name, struct denial *ret_failure)
{
	if (strcasecmp(name, TEAM_PERSON) == 0)
		return team_fail(ret_failure, "AGENT_NAME_TAKEN", "choose another name",
				 "the name \"%s\" is kept for the person", name);
	return team_check_id("the name given by --agent", name, ret_failure);
}

int identity_resolve(struct team_transaction *team_transaction, const struct team_agent *agent,
		     const struct action *action)
{
	struct denial *failure = &team_transaction->answer->failure;

	if (*agent->name)
		team_transaction->me = agent->name;
	else if (action->claim)
		team_transaction->me = team_transaction_string(team_transaction, action->claim);

	if (team_transaction->me)
		return check_name(team_transaction->me, failure) ?: check_claims(team_transaction);
	if (action->is_for_anyone)
		return 0;
	return team_fail(failure, "SESSION_NOT_INITIALIZED",
			 "call join_project with agent_name, or have the user give --agent",
			 "this server has no agent name yet");
}

static int arrive(struct team_transaction *team_transaction, struct team_agent *agent)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	const struct store_value workspace =
		store_text(text_escape(agent->workspace, escaped, sizeof(escaped)));
	const struct store_value is_jailed = store_integer(agent->is_jailed);
	const bool is_claim = !*agent->name;
	struct team *team = team_transaction->team;
	sqlite3_stmt *row;

	int r = is_claim ? team_transaction_ask(team_transaction,
						SQL("refuse_taken_name", is_jailed, workspace))
			 : 0;
	if (r < 0)
		return r;

	r = team_transaction_query(
		team_transaction,
		SQL("arrive", store_integer(agent->is_given), is_jailed, workspace), &row);
	if (r < 0)
		return r;

	team->agent_byte = sqlite3_column_int64(row, 0);
	sqlite3_reset(row);
	r = presence_hold(&team->presence, team->agent_byte);
	if (r == 0 && is_claim)
		r = agent->claim_fd =
			presence_hold_apart(&team->presence, TEAM_CLAIM_BYTES + team->agent_byte);
	return r < 0 ? error_wrap(team_transaction->error, r,
				  "cannot lock the team's presence file")
		     : 0;
}

int identity_present(struct team_transaction *team_transaction, struct team_agent *agent)
{
	const bool has_claimed = !agent->is_given && *agent->name;

	const int r =
		has_claimed ? team_transaction_ask(team_transaction, SQL("refuse_lost_name")) : 0;
	if (r < 0)
		return r;
	return team_transaction->me && !team_transaction->team->agent_byte
		       ? arrive(team_transaction, agent)
		       : 0;
}
