#include "team/actions.h"

#include "shared/base/clock.h"
#include "shared/text/text.h"
#include "team/reading.h"

#define STEPS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MEMBERS_ONLY "refuse_missing_project", "refuse_outsider", "note_activity"
#define CREATOR_ONLY "refuse_missing_project", "refuse_ownerless_project", "refuse_foreign_project"
#define DELETION                                            \
	.slices = STEPS("shed_messages", "shed_resources"), \
	.last_steps = STEPS("success", "delete_project"), .wakes = BELL_ANY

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
		.wakes = BELL_PROJECT,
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
		.wakes = BELL_ANY,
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
		.wakes = BELL_INBOX,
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
		.wakes = BELL_INBOX,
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
		.wakes = BELL_RESOURCE,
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

static int check_required(const struct action *action, const struct errand *errand)
{
	const struct team_request *request = errand->request;

	for (size_t i = 0; i < COUNT_OF(action->required) && action->required[i]; i++) {
		const char *name = action->required[i];

		if (text_equal(name, "body") ? !request->body
					     : !json_member(request->arguments, name))
			return team_fail(&errand->answer->failure, "VALIDATION_ERROR",
					 "correct the arguments; tools/list has the tool's schema",
					 "\"%s\" is required", name);
	}
	return 0;
}

static int drop_slice(const struct action *action, struct errand *errand)
{
	int r = 0;

	for (const char *const *name = action->slices; name && *name && r == 0; name++)
		r = errand_change(errand, SQL(*name));
	errand->is_unfinished = r > 0;
	return r;
}

static void ring(const struct action *action, const struct errand *errand)
{
	const struct bell_topic topic = {
		.project = errand_string(errand, "project_id"),
		.kind = action->wakes,
		.key = action->wakes_only ? errand_string(errand, action->wakes_only) : NULL,
	};

	bells_ring(errand->team->bells_fd, &topic);
}

int action_run(const struct action *action, struct errand *errand)
{
	int r = check_required(action, errand) ?: rows_merge_all(errand, action->steps)
		?: drop_slice(action, errand) ?: rows_merge_all(errand, action->last_steps);

	if (r == 0 && action->grows)
		r = rows_merge_all(errand,
				   STEPS("make_room", "refuse_full_project", "refuse_full_store"));
	if (r == 0 && action->wakes != BELL_NONE)
		ring(action, errand);
	if (r == 0 && action->page)
		r = rows_page(errand, action->page, SQL(action->page));
	if (r == 0 && action->finish)
		r = action->finish(errand);
	return MIN(r, 0);
}

static int tidy(struct errand *errand, UNUSED void *context)
{
	const int r = errand_change(errand, SQL("expire_messages"));
	if (r != 0)
		return MIN(r, 0);

	errand->team->next_tidying_ns = clock_monotonic_ns() + NS_PER_MINUTE;
	bells_sweep(errand->team->bells_fd);
	return rows_merge_all(errand, STEPS("expire_channels", "expire_names"));
}

int action_tidy(struct errand *errand)
{
	const bool is_due = clock_monotonic_ns() >= errand->team->next_tidying_ns;

	return is_due ? errand_transact(errand, tidy, NULL) : 0;
}
