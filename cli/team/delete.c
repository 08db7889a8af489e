#include "cli/team/record.h"

static enum exit_code run(const struct invocation *invocation)
{
	const char *project = invocation->operands[0];
	auto_desk struct desk desk = DESK_INIT;
	auto_json cJSON *members = NULL;
	struct error error;

	const enum exit_code code = desk_open(invocation, &desk) ?: desk_require_team(&desk);
	if (code != EXIT_OK)
		return code;

	const int r = team_list_members(desk.team, project, &members, &error)
			      ?: team_remove_project(desk.team, project, &error);
	if (r < 0)
		return desk_fail(r, &error);

	record_for_project(
		&desk, members,
		(struct audit_event){ .op = "team:delete_project", .path = project, .bytes = -1 });
	if (!invocation->json) {
		printf("Deleted the project %s.\n", project);
		return EXIT_OK;
	}

	auto_json cJSON *answer = cJSON_CreateObject();
	return desk_print_json(cJSON_AddStringToObject(answer, "deleted", project) ? answer : NULL);
}

const struct command command_team_delete = {
	.name = "team delete",
	.operands = "PROJECT",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Delete a project for good, with its messages and resources",
	.example = "wardfs team delete parser",
	.run = run,
};
