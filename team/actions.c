#include "team/actions.h"

#include "shared/base/clock.h"
#include "shared/text/text.h"
#include "team/reading.h"

#define STEPS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MEMBERS_ONLY "refuse_missing_project", "refuse_outsider", "note_activity"
#define CREATOR_ONLY "refuse_missing_project", "refuse_ownerless_project", "refuse_foreign_project"
#define DELETION                                            \
	.slices = STEPS("shed_messages", "shed_resources"), \
	.last_steps = STEPS("success", "delete_project"), .wakes = WAKEUP_ANY

const struct action action_remove_project = { .steps = STEPS("close_project"), DELETION };

static const struct action actions[] = {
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
		.finish = reading_project,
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
		.finish = reading_status,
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
		.finish = reading_messages,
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
		.finish = reading_resource,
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

const struct action *action_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (text_equal(actions[i].name, name))
			return &actions[i];
	return NULL;
}

static int check_required(const struct action *action,
			  const struct team_transaction *team_transaction)
{
	const struct team_request *request = team_transaction->request;

	for (size_t i = 0; i < COUNT_OF(action->required) && action->required[i]; i++) {
		const char *name = action->required[i];

		if (text_equal(name, "body") ? !request->body
					     : !json_member(request->arguments, name))
			return team_fail(&team_transaction->answer->failure, "VALIDATION_ERROR",
					 "correct the arguments; tools/list has the tool's schema",
					 "\"%s\" is required", name);
	}
	return 0;
}

static int drop_slice(const struct action *action, struct team_transaction *team_transaction)
{
	int r = 0;

	for (const char *const *name = action->slices; name && *name && r == 0; name++)
		r = team_transaction_change(team_transaction, SQL(*name));
	team_transaction->is_unfinished = r > 0;
	return r;
}

static void ring(const struct action *action, const struct team_transaction *team_transaction)
{
	const struct wakeup_topic topic = {
		.project = team_transaction_string(team_transaction, "project_id"),
		.kind = action->wakes,
		.key = action->wakes_only
			       ? team_transaction_string(team_transaction, action->wakes_only)
			       : NULL,
	};

	wakeups_ring(team_transaction->team->wakeups_fd, &topic);
}

int action_run(const struct action *action, struct team_transaction *team_transaction)
{
	int r = check_required(action, team_transaction) ?: rows_merge_all(team_transaction, action->steps)
		?: drop_slice(action, team_transaction) ?: rows_merge_all(team_transaction, action->last_steps);

	if (r == 0 && action->grows)
		r = rows_merge_all(team_transaction,
				   STEPS("make_room", "refuse_full_project", "refuse_full_store"));
	if (r == 0 && action->wakes != WAKEUP_NONE)
		ring(action, team_transaction);
	if (r == 0 && action->page)
		r = rows_page(team_transaction, action->page, SQL(action->page));
	if (r == 0 && action->finish)
		r = action->finish(team_transaction);
	return MIN(r, 0);
}

static int tidy(struct team_transaction *team_transaction, UNUSED void *context)
{
	const int r = team_transaction_change(team_transaction, SQL("expire_messages"));
	if (r != 0)
		return MIN(r, 0);

	team_transaction->team->next_tidying_ns = clock_monotonic_ns() + NS_PER_MINUTE;
	wakeups_sweep(team_transaction->team->wakeups_fd);
	return rows_merge_all(team_transaction, STEPS("expire_channels", "expire_names"));
}

int action_tidy(struct team_transaction *team_transaction)
{
	const bool is_due = clock_monotonic_ns() >= team_transaction->team->next_tidying_ns;

	return is_due ? team_transaction_transact(team_transaction, tidy, NULL) : 0;
}
