#include "team/reading.h"

#include "team/rows.h"

int reading_project(struct team_transaction *team_transaction)
{
	cJSON *result = team_transaction->result;

	const int r = team_transaction_ask(team_transaction, SQL("project_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return team_transaction_await(team_transaction, WAKEUP_PROJECT, NULL)
			       ?: team_transaction_ask(team_transaction,
						       SQL("refuse_missing_project"));

	return rows_merge(team_transaction, cJSON_AddObjectToObject(result, "project"), SQL("project"))
		       ?: rows_append(team_transaction, cJSON_AddArrayToObject(result, "members"), SQL("members"))
		       ?: rows_merge(team_transaction, result, SQL("coordinator"));
}

int reading_status(struct team_transaction *team_transaction)
{
	return rows_append(team_transaction,
			   cJSON_AddArrayToObject(team_transaction->result, "projects"),
			   SQL("my_projects"));
}

int reading_resource(struct team_transaction *team_transaction)
{
	cJSON *result = team_transaction->result;

	const int r = team_transaction_ask(team_transaction, SQL("resource_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return team_transaction_await(
			       team_transaction, WAKEUP_RESOURCE,
			       team_transaction_string(team_transaction, "resource_id"))
			       ?: team_transaction_ask(team_transaction,
						       SQL("refuse_missing_resource"));

	return rows_merge(team_transaction, cJSON_AddObjectToObject(result, "manifest"),
			  SQL("manifest"))
		       ?: rows_merge(team_transaction, result, SQL("content"));
}

int reading_messages(struct team_transaction *team_transaction)
{
	const int count = rows_page(team_transaction, "messages", SQL("unread"));
	if (count <= 0)
		return count
			       ?: team_transaction_await(team_transaction, WAKEUP_INBOX,
							 team_transaction->me);

	team_transaction->answer->receipt = team_random_number();

	const struct store_value receipt = store_integer(team_transaction->answer->receipt);
	return team_transaction_ask(team_transaction,
				    SQL("hand_out", receipt, store_integer(count)))
		       ?: rows_merge(team_transaction, team_transaction->result,
				     SQL("alerts", receipt));
}
