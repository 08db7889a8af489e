#include <unistr.h>

#include "cli/team/record.h"
#include "shared/text/log.h"

static int find_only_project(struct team *team, cJSON **ret_projects, const char **ret_project,
			     struct error *error)
{
	const cJSON *project;
	int count = 0;

	const int r = team_list_projects(team, ret_projects, error);
	if (r < 0)
		return r;

	cJSON_ArrayForEach(project, *ret_projects) {
		if (!cJSON_IsTrue(json_member(project, "archived"))) {
			*ret_project = json_string(project, "project_id");
			count++;
		}
	}
	return count == 1
		       ? 0
		       : error_set(error, -EINVAL,
				   "there are %d open projects; name one with --project, as wardfs "
				   "team lists them",
				   count);
}

static const char *find_problem(const struct team_note *note)
{
	if (note->to_agent && note->channel)
		return "give --to or --channel, not both";
	if (!*note->text)
		return "the message is empty";
	if (u8_check((const uint8_t *)note->text, strlen(note->text)))
		return "the message is not UTF-8; convert it with iconv";
	return NULL;
}

static enum exit_code print_sent(const struct team_note *note, int recipients, bool json)
{
	if (!json) {
		printf("Sent to %d %s in %s.\n", recipients, recipients == 1 ? "agent" : "agents",
		       note->project);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_whole = cJSON_AddStringToObject(answer, "project_id", note->project) &&
			      cJSON_AddNumberToObject(answer, "recipients", recipients);
	return desk_print_json(is_whole ? answer : NULL);
}

static enum exit_code run(const struct invocation *invocation)
{
	struct team_note note = { .project = invocation_option(invocation, "project"),
				  .to_agent = invocation_option(invocation, "to"),
				  .channel = invocation_option(invocation, "channel"),
				  .text = invocation->operands[0] };
	const char *problem = find_problem(&note);
	auto_desk struct desk desk = DESK_INIT;
	auto_json cJSON *projects = NULL;
	auto_json cJSON *members = NULL;
	struct error error;

	if (problem) {
		log_line("%s", problem);
		return EXIT_USAGE;
	}

	const enum exit_code code = desk_open(invocation, &desk) ?: desk_require_team(&desk);
	if (code != EXIT_OK)
		return code;

	int r = note.project ? 0 : find_only_project(desk.team, &projects, &note.project, &error);
	r = r ?: team_list_members(desk.team, note.project, &members, &error);
	r = r ?: team_send_note(desk.team, &note, &error);
	if (r < 0)
		return desk_fail(r, &error);

	record_for_project(&desk, members,
			   (struct audit_event){ .op = "team:send_message",
						 .path = note.project,
						 .path2 = note.to_agent ?: note.channel,
						 .bytes = (int64_t)strlen(note.text) });
	return print_sent(&note, r, invocation->json);
}

const struct command command_team_send = {
	.name = "team send",
	.operands = "TEXT",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Send a message, as \"" TEAM_PERSON "\", to a project's agents",
	.example = "wardfs team send --to alice 'Stop after this test.'",
	.options =
		(const struct command_option[]){
			{ "project", 0, "ID", "Which project, if there are several." },
			{ "to", 0, "NAME", "To that agent alone." },
			{ "channel", 0, "NAME", "To that channel's members." },
			{ 0 },
		},
	.run = run,
};
