/* The table of the team's actions, each a list of statements from sql/, and how one is run. */
#include "team/actions.h"

#include "shared/base/clock.h"
#include "shared/text/text.h"

/* The last steps of the actions whose results have parts, or that can wait. */

/* What was asked for is missing: waits for it if the request does, and else runs REFUSAL. */
static int await_or_refuse(struct team_transaction *transaction, enum wakeup_kind kind,
			   const char *key, const char *refusal)
{
	const int r = transaction_await(transaction, kind, key);
	if (r != 0)
		return r;
	return transaction_ask(transaction, SQL(refusal));
}

static int finish_project_info(struct team_transaction *transaction)
{
	cJSON *result = transaction->result;

	int r = transaction_ask(transaction, SQL("project_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return await_or_refuse(transaction, WAKEUP_PROJECT, NULL, "refuse_missing_project");

	r = transaction_merge_row(transaction, cJSON_AddObjectToObject(result, "project"),
				  SQL("project"));
	if (r != 0)
		return r;

	r = transaction_append_rows(transaction, cJSON_AddArrayToObject(result, "members"),
				    SQL("members"));
	if (r != 0)
		return r;
	return transaction_merge_row(transaction, result, SQL("coordinator"));
}

static int finish_status(struct team_transaction *transaction)
{
	cJSON *projects = cJSON_AddArrayToObject(transaction->result, "projects");

	return transaction_append_rows(transaction, projects, SQL("my_projects"));
}

static int finish_get_resource(struct team_transaction *transaction)
{
	const char *id = transaction_argument(transaction, "resource_id");
	cJSON *result = transaction->result;

	int r = transaction_ask(transaction, SQL("resource_exists"));
	if (r < 0)
		return r;
	if (r == 0)
		return await_or_refuse(transaction, WAKEUP_RESOURCE, id, "refuse_missing_resource");

	r = transaction_merge_row(transaction, cJSON_AddObjectToObject(result, "manifest"),
				  SQL("manifest"));
	if (r != 0)
		return r;
	return transaction_merge_row(transaction, result, SQL("content"));
}

static int finish_receive(struct team_transaction *transaction)
{
	const int count = transaction_add_page(transaction, "messages", SQL("unread"));
	if (count < 0)
		return count;
	if (count == 0)
		return transaction_await(transaction, WAKEUP_INBOX, transaction->me);

	transaction->answer->receipt = team_random_number();

	const struct store_value receipt = store_integer(transaction->answer->receipt);
	const int r = transaction_ask(transaction, SQL("hand_out", receipt, store_integer(count)));
	if (r != 0)
		return r;
	return transaction_merge_row(transaction, transaction->result, SQL("alerts", receipt));
}

#define STEPS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MEMBERS_ONLY "refuse_missing_project", "refuse_outsider", "note_activity"
#define CREATOR_ONLY "refuse_missing_project", "refuse_ownerless_project", "refuse_foreign_project"
#define DELETION                                            \
	.slices = STEPS("shed_messages", "shed_resources"), \
	.last_steps = STEPS("success", "delete_project"), .wakes = WAKEUP_ANY

const struct team_action action_remove_project = { .steps = STEPS("close_project"), DELETION };

static const struct team_action actions[] = {
	{
		.name = "create_project",
		.is_for_anyone = true,
		.claim = "created_by",
		.required = { "project_id", "name" },
		.steps = STEPS("refuse_loose_json", "refuse_existing_project",
			       "refuse_too_many_projects", "success", "add_project", "add_context",
			       "enrol", "take_vacant_role"),
		.grows = true,
		.wakes = WAKEUP_PROJECT,
	},
	{
		.name = "get_project_info",
		.is_for_anyone = true,
		.required = { "project_id" },
		.finish = finish_project_info,
	},
	{
		.name = "list_projects",
		.is_for_anyone = true,
		.page = "projects",
	},
	{
		.name = "archive_project",
		.required = { "project_id" },
		.steps = STEPS(CREATOR_ONLY, "success", "archive_project"),
	},
	{
		.name = "delete_project",
		.required = { "project_id" },
		.steps = STEPS(CREATOR_ONLY, "close_project"),
		DELETION,
	},
	{
		.name = "join_project",
		.claim = "agent_name",
		.required = { "project_id" },
		.steps = STEPS("refuse_loose_json", "refuse_missing_project",
			       "refuse_late_newcomer", "refuse_too_many_members", "enrol",
			       "take_vacant_role", "note_activity", "success", "welcome"),
	},
	{
		.name = "leave_project",
		.required = { "project_id" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_deserting_coordinator"),
		.slices = STEPS("shed_deliveries"),
		.last_steps = STEPS("success", "leave_project", "vacate_role"),
		.wakes = WAKEUP_ANY,
	},
	{
		.name = "heartbeat",
		.required = { "project_id" },
		.steps = STEPS(MEMBERS_ONLY, "success", "heartbeat"),
	},
	{
		.name = "handover_coordinator",
		.required = { "project_id", "to_agent" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_contributor", "refuse_missing_successor",
			       "success", "hand_over"),
	},
	{
		.name = "status",
		.is_for_anyone = true,
		.steps = STEPS("recover_messages", "my_totals"),
		.finish = finish_status,
	},
	{
		.name = "send_message",
		.required = { "project_id", "body" },
		.steps = STEPS("refuse_loose_json", "refuse_unclear_address",
			       "refuse_unclear_expectation", "refuse_missing_project",
			       "refuse_outside_sender", "refuse_if_archived",
			       "refuse_missing_recipient", "refuse_missing_channel",
			       "refuse_full_inbox", "note_activity", "success", "post",
			       "refuse_wrong_role", "refuse_silent_handoff", "deliver",
			       "name_full_inboxes", "pass_full_inboxes", "acknowledge"),
		.grows = true,
		.wakes = WAKEUP_INBOX,
		.wakes_only = "to_agent",
	},
	{
		.name = "receive_messages",
		.required = { "project_id" },
		.steps = STEPS(MEMBERS_ONLY, "recover_messages"),
		.finish = finish_receive,
	},
	{
		.name = "join_channel",
		.required = { "project_id", "channel" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_too_many_channels", "success", "add_channel",
			       "report_channel", "listen", "deliver_backlog", "report_listeners"),
		.wakes = WAKEUP_INBOX,
	},
	{
		.name = "leave_channel",
		.required = { "project_id", "channel" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_missing_channel", "success", "stop_listening"),
	},
	{
		.name = "list_channels",
		.required = { "project_id" },
		.steps = STEPS(MEMBERS_ONLY),
		.page = "channels",
	},
	{
		.name = "store_resource",
		.required = { "project_id", "resource_id", "name" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_if_archived", "refuse_two_sources",
			       "refuse_update_of_nothing", "refuse_missing_permissions",
			       "refuse_too_many_resources", "refuse_writer", "refuse_stale_etag",
			       "success", "add_resource", "set_content", "set_manifest",
			       "report_stored"),
		.grows = true,
		.wakes = WAKEUP_RESOURCE,
		.wakes_only = "resource_id",
	},
	{
		.name = "get_resource",
		.required = { "project_id", "resource_id" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_reader"),
		.finish = finish_get_resource,
	},
	{
		.name = "list_resources",
		.required = { "project_id" },
		.steps = STEPS(MEMBERS_ONLY),
		.page = "resources",
	},
	{
		.name = "delete_resource",
		.required = { "project_id", "resource_id" },
		.steps = STEPS(MEMBERS_ONLY, "refuse_missing_resource", "refuse_foreign_resource",
			       "success", "delete_resource"),
	},
};

const struct team_action *action_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (text_equal(actions[i].name, name))
			return &actions[i];
	return NULL;
}

static int check_required(const struct team_action *action,
			  const struct team_transaction *transaction)
{
	const struct team_request *request = transaction->request;

	for (size_t i = 0; i < COUNT_OF(action->required) && action->required[i]; i++) {
		const char *name = action->required[i];

		if (text_equal(name, "body") ? !request->body
					     : !json_member(request->arguments, name))
			return team_fail(&transaction->answer->failure, "VALIDATION_ERROR",
					 "correct the arguments; tools/list has the tool's schema",
					 "\"%s\" is required", name);
	}
	return 0;
}

static int drop_slice(const struct team_action *action, struct team_transaction *transaction)
{
	int r = 0;

	for (const char *const *name = action->slices; name && *name && r == 0; name++)
		r = transaction_change(transaction, SQL(*name));
	transaction->is_unfinished = r > 0;
	return r;
}

static void wake_waiters(const struct team_action *action,
			 const struct team_transaction *transaction)
{
	const struct wakeup_topic topic = {
		.project = transaction_argument(transaction, "project_id"),
		.kind = action->wakes,
		.key = action->wakes_only ? transaction_argument(transaction, action->wakes_only)
					  : NULL,
	};

	wakeups_signal(transaction->team->wakeups_fd, &topic);
}

int action_run(const struct team_action *action, struct team_transaction *transaction)
{
	int r = check_required(action, transaction);

	/* A slice that dropped rows gives a positive result, which ends this transaction early. */
	if (r == 0)
		r = transaction_merge_all(transaction, action->steps);
	if (r == 0)
		r = drop_slice(action, transaction);
	if (r == 0)
		r = transaction_merge_all(transaction, action->last_steps);
	if (r == 0 && action->grows)
		r = transaction_merge_all(transaction, STEPS("make_room", "refuse_full_project",
							     "refuse_full_store"));
	if (r == 0 && action->wakes != WAKEUP_NONE)
		wake_waiters(action, transaction);
	if (r == 0 && action->page)
		r = transaction_add_page(transaction, action->page, SQL(action->page));
	if (r == 0 && action->finish)
		r = action->finish(transaction);
	return MIN(r, 0);
}

static int expire_slice(struct team_transaction *transaction, UNUSED void *context)
{
	const int r = transaction_change(transaction, SQL("expire_messages"));
	if (r != 0)
		return MIN(r, 0);

	transaction->team->next_expiry_ns = clock_monotonic_ns() + NS_PER_MINUTE;
	wakeups_sweep(transaction->team->wakeups_fd);
	return transaction_merge_all(transaction, STEPS("expire_channels", "expire_names"));
}

int action_expire_old(struct team_transaction *transaction)
{
	const bool is_due = clock_monotonic_ns() >= transaction->team->next_expiry_ns;

	return is_due ? transaction_run(transaction, expire_slice, NULL) : 0;
}
