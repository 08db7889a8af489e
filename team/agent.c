#include "team/agent.h"

#include "shared/text/text.h"
#include "team/identity.h"

struct task {
	const struct action *action;
	struct team_agent *agent;
};

static bool add_wait(const struct team_transaction *team_transaction)
{
	const struct team_request *request = team_transaction->request;

	return request->patience == TEAM_WILL_NOT_WAIT ||
	       cJSON_AddNumberToObject(team_transaction->result, "waited_ms",
				       (double)request->waited_ms);
}

/* The result is printed before the commit, so that nothing is done that cannot be told. */
static int carry_out(struct team_transaction *team_transaction, void *context)
{
	const struct task *task = context;

	const int r = identity_present(team_transaction, task->agent)
			      ?: action_run(task->action, team_transaction);
	if (r < 0 || team_transaction->is_unfinished || team_transaction->answer->wakeup_fd >= 0)
		return r;

	team_transaction->answer->result =
		add_wait(team_transaction) ? cJSON_PrintUnformatted(team_transaction->result)
					   : NULL;
	return team_transaction->answer->result ? 0 : -ENOMEM;
}

/* A name that arrived with a transaction goes with it. */
static int transact(struct team_transaction *team_transaction, struct task *task)
{
	struct team *team = team_transaction->team;
	const bool had_arrived = team->agent_byte;

	const int r = team_transaction_transact(team_transaction, carry_out, task);
	if (r < 0 && !had_arrived) {
		presence_drop(&team->presence, team->agent_byte);
		team->agent_byte = 0;
		close_scoped(&task->agent->claim_fd);
		task->agent->claim_fd = -EBADF;
	}
	return r;
}

bool team_has_action(const char *name)
{
	return action_find(name);
}

int team_perform(struct team *team, struct team_agent *agent, const struct team_request *request,
		 struct team_answer *answer, struct error *error)
{
	struct task task = { action_find(request->action), agent };
	auto_json cJSON *result = cJSON_CreateObject();
	struct team_transaction team_transaction = {
		.team = team, .request = request, .answer = answer, .error = error, .result = result
	};

	if (!task.action)
		return error_set(error, -EOPNOTSUPP, "the team has no such action");
	if (!result)
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	const int r = team_check_request(request, &answer->failure)
			      ?: identity_resolve(&team_transaction, agent, task.action)
			      ?: action_tidy(&team_transaction) ?: transact(&team_transaction, &task);
	if (r < 0)
		return *answer->failure.code ? 0 : r;

	if (!*agent->name && team_transaction.me)
		text_copy(agent->name, sizeof(agent->name), team_transaction.me);
	return 0;
}
