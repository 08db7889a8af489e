/* An agent's requests to the team: checks its name, runs the action, and settles receipts. */
#include "team/agent.h"

#include <limits.h>
#include <strings.h>

#include "shared/text/text.h"
#include "team/actions.h"
#include "team/transaction.h"

static int check_claims(const struct team_transaction *transaction)
{
	static const char *const claims[] = { "agent_name", "from_agent", "created_by" };
	struct denial *failure = &transaction->answer->failure;

	for (size_t i = 0; i < COUNT_OF(claims); i++) {
		const char *claim = transaction_argument(transaction, claims[i]);

		if (!claim || text_equal(claim, transaction->me))
			continue;

		team_fail(failure, "AGENT_NAME_MISMATCH",
			  "leave the name out, or give your own; another agent needs a server or "
			  "run of its own, with --agent",
			  "you are \"%s\", and cannot act as \"%s\"", transaction->me, claim);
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

/* Sets the transaction's "me"; for a nameless agent, to the name that ACTION lets it claim. */
static int resolve_name(struct team_transaction *transaction, const struct team_agent *agent,
			const struct team_action *action)
{
	struct denial *failure = &transaction->answer->failure;

	if (*agent->name)
		transaction->me = agent->name;
	else if (action->claim)
		transaction->me = transaction_argument(transaction, action->claim);

	if (transaction->me) {
		const int r = check_name(transaction->me, failure);
		if (r < 0)
			return r;
		return check_claims(transaction);
	}
	if (action->is_for_anyone)
		return 0;
	return team_fail(failure, "SESSION_NOT_INITIALIZED",
			 "call join_project with agent_name, or have the user give --agent",
			 "this server has no agent name yet");
}

static int go_online(struct team_transaction *transaction, struct team_agent *agent)
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	const struct store_value workspace =
		store_text(text_escape(agent->workspace, escaped, sizeof(escaped)));
	const struct store_value is_jailed = store_integer(agent->is_jailed);
	const bool is_claim = !*agent->name;
	struct team *team = transaction->team;
	sqlite3_stmt *row;

	int r = is_claim ? transaction_ask(transaction,
					   SQL("refuse_taken_name", is_jailed, workspace))
			 : 0;
	if (r < 0)
		return r;

	r = transaction_query(transaction,
			      SQL("arrive", store_integer(agent->is_given), is_jailed, workspace),
			      &row);
	if (r < 0)
		return r;

	team->agent_byte = sqlite3_column_int64(row, 0);
	sqlite3_reset(row);
	r = presence_hold(&team->presence, team->agent_byte);
	if (r == 0 && is_claim)
		r = agent->claim_fd =
			presence_hold_apart(&team->presence, TEAM_CLAIM_BYTES + team->agent_byte);
	return r < 0 ? error_wrap(transaction->error, r, "cannot lock the team's presence file")
		     : 0;
}

/* In the transaction: checks the name against the store, and shows the agent as online. */
static int confirm_name(struct team_transaction *transaction, struct team_agent *agent)
{
	const bool has_claimed = !agent->is_given && *agent->name;

	const int r = has_claimed ? transaction_ask(transaction, SQL("refuse_lost_name")) : 0;
	if (r < 0)
		return r;
	return transaction->me && !transaction->team->agent_byte ? go_online(transaction, agent)
								 : 0;
}

struct agent_task {
	const struct team_action *action;
	struct team_agent *agent;
};

static bool add_wait(const struct team_transaction *transaction)
{
	const struct team_request *request = transaction->request;

	return request->patience == TEAM_WILL_NOT_WAIT ||
	       cJSON_AddNumberToObject(transaction->result, "waited_ms",
				       (double)request->waited_ms);
}

/* The result is printed before the commit, so that whatever is committed can be reported. */
static int run_task(struct team_transaction *transaction, void *context)
{
	const struct agent_task *task = context;

	int r = confirm_name(transaction, task->agent);
	if (r == 0)
		r = action_run(task->action, transaction);
	if (r < 0 || transaction->is_unfinished || transaction->answer->wakeup_fd >= 0)
		return r;

	transaction->answer->result =
		add_wait(transaction) ? cJSON_PrintUnformatted(transaction->result) : NULL;
	return transaction->answer->result ? 0 : -ENOMEM;
}

/* If the transaction that brought the agent online fails, the agent is offline again. */
static int transact(struct team_transaction *transaction, struct agent_task *task)
{
	struct team *team = transaction->team;
	const bool was_online = team->agent_byte;

	const int r = transaction_run(transaction, run_task, task);
	if (r < 0 && !was_online) {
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
	struct agent_task task = { action_find(request->action), agent };
	auto_json cJSON *result = cJSON_CreateObject();
	struct team_transaction transaction = {
		.team = team, .request = request, .answer = answer, .error = error, .result = result
	};

	if (!task.action)
		return error_set(error, -EOPNOTSUPP, "the team has no such action");
	if (!result)
		return error_wrap(error, -ENOMEM, "cannot use the team's store");

	int r = team_check_request(request, &answer->failure);
	if (r == 0)
		r = resolve_name(&transaction, agent, task.action);
	if (r == 0)
		r = action_expire_old(&transaction);
	if (r == 0)
		r = transact(&transaction, &task);
	if (r < 0)
		return *answer->failure.code ? 0 : r;

	if (!*agent->name && transaction.me)
		text_copy(agent->name, sizeof(agent->name), transaction.me);
	return 0;
}

/* The second step of receiving (see sql/inbox.sql). */

static int confirm(struct team_transaction *transaction, void *sql)
{
	return transaction_ask(transaction, sql);
}

/* This is rare, so it wakes everyone rather than working out whom. */
static int give_back(struct team_transaction *transaction, void *sql)
{
	const int r = transaction_change(transaction, sql);

	if (r > 0)
		wakeups_signal(transaction->team->wakeups_fd,
			       &(struct wakeup_topic){ .kind = WAKEUP_ANY });
	return MIN(r, 0);
}

int team_settle(struct team *team, const struct team_agent *agent, int64_t receipt, bool were_taken,
		struct error *error)
{
	struct team_transaction transaction = { .team = team, .me = agent->name, .error = error };
	struct team_sql sql = { were_taken ? "confirm" : "give_back", { store_integer(receipt) } };

	return transaction_run(&transaction, were_taken ? confirm : give_back, &sql);
}

void team_depart(struct team *team)
{
	struct error ignored; /* the next to receive will recover them */
	struct team_transaction transaction = { .team = team, .error = &ignored };
	const bool holds_some = transaction_ask(&transaction, SQL("holds_messages")) > 0;

	team_reset_statements(team);
	if (holds_some)
		transaction_run(&transaction, give_back,
				&(struct team_sql){ .name = "give_all_back" });
}
