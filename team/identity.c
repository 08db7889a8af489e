#include "team/identity.h"

#include <limits.h>
#include <strings.h>

#include "shared/text/text.h"

static int check_claims(const struct errand *errand)
{
	static const char *const claims[] = { "agent_name", "from_agent", "created_by" };
	struct denial *failure = &errand->answer->failure;

	for (size_t i = 0; i < COUNT_OF(claims); i++) {
		const char *claim = errand_string(errand, claims[i]);

		if (!claim || text_equal(claim, errand->me))
			continue;

		team_fail(failure, "AGENT_NAME_MISMATCH",
			  "leave the name out, or give your own; another agent needs a server or "
			  "run of its own, with --agent",
			  "you are \"%s\", and cannot act as \"%s\"", errand->me, claim);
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

int identity_resolve(struct errand *errand, const struct team_agent *agent,
		     const struct action *action)
{
	struct denial *failure = &errand->answer->failure;

	if (*agent->name)
		errand->me = agent->name;
	else if (action->claim)
		errand->me = errand_string(errand, action->claim);

	if (errand->me)
		return check_name(errand->me, failure) ?: check_claims(errand);
	if (action->is_for_anyone)
		return 0;
	return team_fail(failure, "SESSION_NOT_INITIALIZED",
			 "call join_project with agent_name, or have the user give --agent",
			 "this server has no agent name yet");
}

static int arrive(struct errand *errand, struct team_agent *agent)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	const struct store_value workspace =
		store_text(text_escape(agent->workspace, escaped, sizeof(escaped)));
	const struct store_value is_jailed = store_integer(agent->is_jailed);
	const bool is_claim = !*agent->name;
	struct team *team = errand->team;
	sqlite3_stmt *row;

	int r = is_claim ? errand_ask(errand, SQL("refuse_taken_name", is_jailed, workspace)) : 0;
	if (r < 0)
		return r;

	r = errand_query(errand,
			 SQL("arrive", store_integer(agent->is_given), is_jailed, workspace), &row);
	if (r < 0)
		return r;

	team->agent_byte = sqlite3_column_int64(row, 0);
	sqlite3_reset(row);
	r = presence_hold(&team->presence, team->agent_byte);
	if (r == 0 && is_claim)
		r = agent->claim_fd =
			presence_hold_apart(&team->presence, TEAM_CLAIM_BYTES + team->agent_byte);
	return r < 0 ? error_wrap(errand->error, r, "cannot lock the team's presence file") : 0;
}

int identity_present(struct errand *errand, struct team_agent *agent)
{
	const bool has_claimed = !agent->is_given && *agent->name;

	const int r = has_claimed ? errand_ask(errand, SQL("refuse_lost_name")) : 0;
	if (r < 0)
		return r;
	return errand->me && !errand->team->agent_byte ? arrive(errand, agent) : 0;
}
