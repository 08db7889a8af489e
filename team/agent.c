#include "team/agent.h"

#include "shared/text/text.h"
#include "team/identity.h"

struct task {
	const struct action *action;
	struct team_agent *agent;
};

static bool add_wait(const struct errand *errand)
{
	const struct team_request *request = errand->request;

	return request->patience == TEAM_WILL_NOT_WAIT ||
	       cJSON_AddNumberToObject(errand->result, "waited_ms", (double)request->waited_ms);
}

/* The result is printed before the commit, so that nothing is done that cannot be told. */
static int carry_out(struct errand *errand, void *context)
{
	const struct task *task = context;

	const int r = identity_present(errand, task->agent) ?: action_run(task->action, errand);
	if (r < 0 || errand->is_unfinished || errand->answer->bell_fd >= 0)
		return r;

	errand->answer->result = add_wait(errand) ? cJSON_PrintUnformatted(errand->result) : NULL;
	return errand->answer->result ? 0 : -ENOMEM;
}

/* A name that arrived with a transaction goes with it. */
static int transact(struct errand *errand, struct task *task)
{
	struct team *team = errand->team;
	const bool had_arrived = team->agent_byte;

	const int r = errand_transact(errand, carry_out, task);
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
	struct errand errand = {
		.team = team, .request = request, .answer = answer, .error = error, .result = result
	};

	if (!task.action)
		return error_set(error, -EOPNOTSUPP, "the team has no such action");
	if (!result)
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	const int r = team_check_request(request, &answer->failure)
			      ?: identity_resolve(&errand, agent, task.action)
			      ?: action_tidy(&errand) ?: transact(&errand, &task);
	if (r < 0)
		return *answer->failure.code ? 0 : r;

	if (!*agent->name && errand.me)
		text_copy(agent->name, sizeof(agent->name), errand.me);
	return 0;
}
