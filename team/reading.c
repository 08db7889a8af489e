#include "team/reading.h"

#include "team/rows.h"

int reading_project(struct errand *errand)
{
	cJSON *result = errand->result;

	const int r = errand_ask(errand, SQL("project_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return errand_await(errand, BELL_PROJECT, NULL)
			       ?: errand_ask(errand, SQL("refuse_missing_project"));

	return rows_merge(errand, cJSON_AddObjectToObject(result, "project"), SQL("project"))
		       ?: rows_append(errand, cJSON_AddArrayToObject(result, "members"), SQL("members"))
		       ?: rows_merge(errand, result, SQL("coordinator"));
}

int reading_status(struct errand *errand)
{
	return rows_append(errand, cJSON_AddArrayToObject(errand->result, "projects"),
			   SQL("my_projects"));
}

int reading_resource(struct errand *errand)
{
	cJSON *result = errand->result;

	const int r = errand_ask(errand, SQL("resource_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return errand_await(errand, BELL_RESOURCE, errand_string(errand, "resource_id"))
			       ?: errand_ask(errand, SQL("refuse_missing_resource"));

	return rows_merge(errand, cJSON_AddObjectToObject(result, "manifest"), SQL("manifest"))
		       ?: rows_merge(errand, result, SQL("content"));
}

int reading_messages(struct errand *errand)
{
	const int count = rows_page(errand, "messages", SQL("unread"));
	if (count <= 0)
		return count ?: errand_await(errand, BELL_INBOX, errand->me);

	errand->answer->receipt = team_random_number();

	const struct store_value receipt = store_integer(errand->answer->receipt);
	return errand_ask(errand, SQL("hand_out", receipt, store_integer(count)))
		       ?: rows_merge(errand, errand->result, SQL("alerts", receipt));
}
