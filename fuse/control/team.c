/* Control requests for the team. The guard supplies the agent's name, as a jail can send any. */
#include <assert.h>

#include "fuse/control/exchange.h"
#include "shared/config/setting.h"
#include "shared/text/text.h"
#include "team/agent.h"

static_assert(SETTING_MAX_NAME_BYTES <= TEAM_MAX_ID_BYTES, "a given name is never cut");

/* Describes the agent of this guard. False if it has yet to take a name by joining. */
static bool identify(const struct control_exchange *exchange, struct team_agent *ret_agent)
{
	struct guard *guard = exchange->guard;
	const struct config *config = guard->config;

	*ret_agent = (struct team_agent){
		.is_given = !text_equal(config->sources[SETTING_AGENT], CONFIG_SOURCE_DEFAULT),
		.is_jailed = exchange->connection->of_agent,
		.workspace = config->workspace_root,
		.claim_fd = -EBADF,
	};
	if (!ret_agent->is_given && !guard->claim.is_made)
		return false;

	text_copy(ret_agent->name, sizeof(ret_agent->name),
		  ret_agent->is_given ? config->agent : guard->claim.name);
	return true;
}

static int open_team(struct control_connection *connection, struct error *error)
{
	const char *state_dir = connection->watcher->guard->config->state_dir;

	return connection->team ? 0 : team_open(state_dir, &connection->team, error);
}

/* If the person has removed the store, a new one is started. */
static int perform_as(struct control_connection *connection, struct team_agent *agent,
		      const struct team_request *request, struct team_answer *answer,
		      struct error *error)
{
	int r = -ESTALE;

	for (int attempt = 0; attempt < 2 && r == -ESTALE; attempt++) {
		r = open_team(connection, error);
		if (r == 0)
			r = team_perform(connection->team, agent, request, answer, error);
		if (r == -ESTALE && connection->team)
			team_close(take_ptr(&connection->team));
	}
	return r;
}

/* While the agent has no name its requests take turns, so that it cannot come to have two. */
static int perform(struct control_exchange *exchange, const struct team_request *request,
		   struct team_answer *answer, struct error *error)
{
	struct name_claim *claim = &exchange->guard->claim;
	struct team_agent agent;

	if (identify(exchange, &agent))
		return perform_as(exchange->connection, &agent, request, answer, error);

	HOLD(&claim->lock);
	const bool had_name = identify(exchange, &agent);
	const int r = perform_as(exchange->connection, &agent, request, answer, error);

	if (!had_name && *agent.name) {
		text_copy(claim->name, sizeof(claim->name), agent.name);
		claim->fd = agent.claim_fd;
		claim->is_made = true;
		guard_lock(exchange->guard);
		enforcer_show_as(exchange->guard->enforcer, agent.name);
		guard_unlock(exchange->guard);
	}
	return r;
}

/* Makes ERROR the answer, but without the path of the state folder. */
static void describe_store_failure(const struct config *config, const struct error *error,
				   struct team_answer *answer)
{
	static const char code[] = "STORE_UNAVAILABLE";
	static const char remedy[] =
		"nothing was done; try again, and if it persists show this to the user";
	const char *folder = strstr(error->message, config->state_dir);

	team_answer_clear(answer);
	if (folder)
		team_fail(&answer->failure, code, remedy, "%.*s<state folder>%s",
			  (int)(folder - error->message), error->message,
			  folder + strlen(config->state_dir));
	else
		team_fail(&answer->failure, code, remedy, "%s", error->message);
}

static const char *identifier(const struct team_request *request, const char *name)
{
	const char *id = json_string(request->arguments, name);
	struct denial ignored;

	return id && team_check_id(name, id, &ignored) == 0 ? id : NULL;
}

static const char *subject_of(const struct team_request *request)
{
	static const char *const names[] = { "to_agent", "channel", "resource_id", "agent_name",
					     "created_by" };
	const char *subject = NULL;

	for (size_t i = 0; i < COUNT_OF(names) && !subject; i++)
		subject = identifier(request, names[i]);
	return subject;
}

/* Only identifiers and a size reach the audit. */
static int record(const struct control_exchange *exchange, const struct team_request *request,
		  const struct denial *failure)
{
	struct guard *guard = exchange->guard;
	struct caller caller;
	char op[48];

	guard_lock(guard);
	callers_identify(&guard->callers, exchange->connection->peer, clock_monotonic_ns(),
			 &caller);
	guard_unlock(guard);

	snprintf(op, sizeof(op), "team:%s", request->action);
	struct audit_event event = {
		.op = op,
		.path = identifier(request, "project_id"),
		.path2 = subject_of(request),
		.result = *failure->code ? AUDIT_ERROR : AUDIT_OK,
		.bytes = request->body ? (int64_t)strlen(request->body) : -1,
		.pid = caller.pid,
		.program = *caller.program ? caller.program : NULL,
		.call = exchange->connection->call.number,
	};
	if (*failure->rule) {
		event.result = AUDIT_DENIED;
		event.errno_value = EACCES;
		event.rule = failure->rule;
	}
	return audit_log_event(guard->audit, &event);
}

static int reply_with(struct control_exchange *exchange, struct team_answer *answer)
{
	if (*answer->failure.code)
		return exchange_reply(exchange,
				      REPLY(.is_denied = true, .denial = answer->failure));

	exchange->connection->to_send =
		(struct attachment){ take_ptr(&answer->result), take_fd(&answer->wakeup_fd) };
	return exchange_reply(exchange, REPLY(.team_receipt = answer->receipt));
}

int handle_team(struct control_exchange *exchange)
{
	const struct config *config = exchange->guard->config;
	struct audit_log *audit = exchange->guard->audit;
	struct team_request request = exchange->request->team;
	auto_team_answer struct team_answer answer = TEAM_NO_ANSWER;
	struct error error;

	request.body = exchange->connection->received.text;
	if (!request.action || !team_has_action(request.action))
		return -EOPNOTSUPP;
	if (audit && audit_log_check_room(audit) < 0) {
		refuse(&exchange->refusal, RULE_AUDIT_FULL);
		return 0;
	}

	if (!config->enable_team)
		refusal_describe(&(struct refusal){ .rule = rule_of(RULE_TEAM_DISABLED) }, config,
				 &answer.failure);
	else if (perform(exchange, &request, &answer, &error) < 0)
		describe_store_failure(config, &error, &answer);

	/* A failure to record must not hide what was done; there was room a moment ago. */
	if (audit && answer.wakeup_fd < 0)
		record(exchange, &request, &answer.failure);
	return reply_with(exchange, &answer);
}

int handle_team_settle(struct control_exchange *exchange)
{
	const struct control_request *request = exchange->request;
	struct control_connection *connection = exchange->connection;
	struct team_agent agent;
	struct error error;

	if (!exchange->guard->config->enable_team)
		return -EACCES;
	if (!identify(exchange, &agent))
		return -EINVAL;

	const int r = open_team(connection, &error);
	if (r < 0)
		return r;
	return team_settle(connection->team, &agent, request->settle.receipt,
			   request->settle.were_taken, &error);
}

void connection_leave_team(struct control_connection *connection)
{
	if (!connection->team)
		return;
	team_depart(connection->team);
	team_close(take_ptr(&connection->team));
}
