#include "shared/team/actions.h"

#include "shared/base/clock.h"
#include "shared/base/text.h"
#include "shared/team/reading.h"

#define STEPS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MEMBERS_ONLY "refuse_missing_project", "refuse_outsider", "note_activity"
#define CREATOR_ONLY "refuse_missing_project", "refuse_ownerless_project", "refuse_foreign_project"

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
		.steps = STEPS(CREATOR_ONLY, "success", "delete_project"),
		.wakes = BELL_ANY,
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
		.steps = STEPS(MEMBERS_ONLY, "refuse_deserting_coordinator", "success",
			       "leave_project", "vacate_role"),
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
		.steps = STEPS(MEMBERS_ONLY, "refuse_contributor", "refuse_missing_recipient",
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
			       "refuse_full_inbox", "refuse_wrong_role", "note_activity", "success",
			       "post", "refuse_silent_handoff", "deliver", "name_full_inboxes",
			       "pass_full_inboxes", "acknowledge"),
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

int action_run(const struct action *action, struct errand *errand)
{
	errand->has_news = action->wakes != BELL_NONE;
	errand->news = (struct bell_topic){
		.project = errand_string(errand, "project_id"),
		.kind = action->wakes,
		.key = action->wakes_only ? errand_string(errand, action->wakes_only) : NULL,
	};

	int r = check_required(action, errand);
	if (r >= 0 && action->steps)
		r = rows_merge_all(errand, action->steps);
	if (r >= 0 && action->grows)
		r = rows_merge_all(errand,
				   STEPS("make_room", "refuse_full_project", "refuse_full_store"));
	if (r >= 0 && action->page)
		r = rows_page(errand, action->page, SQL(action->page));
	if (r >= 0 && action->finish)
		r = action->finish(errand);
	return MIN(r, 0);
}

int action_tidy(struct errand *errand)
{
	struct team *team = errand->team;
	const int64_t now_ns = clock_monotonic_ns();

	if (now_ns < team->next_tidying_ns)
		return 0;
	team->next_tidying_ns = now_ns + NS_PER_MINUTE;

	bells_sweep(team->bells_fd);
	return rows_merge_all(errand, STEPS("expire_messages", "expire_channels", "expire_names"));
}
