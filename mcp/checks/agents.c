/* These tools call a checker an agent. */
#include "checks/checkers.h"
#include "mcp/checks/toolset.h"
#include "mcp/workspace.h"

static bool add_text(cJSON *array, const char *text)
{
	return array && cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

static bool add_file_types(cJSON *types, const struct checker *checker)
{
	bool built = true;

	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		const char *const *extension = languages[language].extensions;

		for (; *extension && (checker->languages & LANGUAGE_BIT(language)); extension++)
			built &= add_text(types, *extension);
	}
	if (checker->languages & LANGUAGE_BIT(LANGUAGE_TEXT))
		built &= add_text(types, "*");
	return built;
}

static bool add_agent(cJSON *agents, const struct checker *checker)
{
	cJSON *agent = cJSON_CreateObject();

	return cJSON_AddItemToArray(agents, agent) &&
	       cJSON_AddStringToObject(agent, "name", checker->name) &&
	       cJSON_AddStringToObject(agent, "description", checker->description) &&
	       add_file_types(cJSON_AddArrayToObject(agent, "applicableFileTypes"), checker);
}

static int list_agents(struct call *call)
{
	auto_json cJSON *reply = cJSON_CreateObject();
	cJSON *agents = cJSON_AddArrayToObject(reply, "agents");
	bool built = agents;

	for (size_t i = 0; built && i < CHECKER_COUNT; i++) {
		if (!check_name_is_disabled(call->config, checkers[i].name))
			built = add_agent(agents, &checkers[i]);
	}
	built = built && cJSON_AddNumberToObject(reply, "totalAgents", cJSON_GetArraySize(agents));
	return built ? call_add_json(call, reply) : -ENOMEM;
}

const struct tool tool_list_agents = {
	.name = "list-agents",
	.description = "List the checkers that enforce-file has, and the file types of each.",
	.effect = TOOL_READS,
	.run = list_agents,
};

static int get_applicable_agents(struct call *call)
{
	auto_json cJSON *reply = cJSON_CreateObject();
	char path[PATH_MAX];

	const int r = workspace_path(call, "filePath", path);
	if (r < 0)
		return r;

	bool built = cJSON_AddStringToObject(reply, "filePath", workspace_show(call, path).text);
	cJSON *names = cJSON_AddArrayToObject(reply, "applicableAgents");

	for (size_t i = 0; built && i < CHECKER_COUNT; i++) {
		if (checker_applies(&checkers[i], call->config, language_of(path)))
			built = add_text(names, checkers[i].name);
	}
	built = built && cJSON_AddNumberToObject(reply, "count", cJSON_GetArraySize(names));
	return built ? call_add_json(call, reply) : -ENOMEM;
}

const struct tool tool_get_applicable_agents = {
	.name = "get-applicable-agents",
	.description =
		"Name the checkers that enforce-file would run on a file, which need not exist.",
	.effect = TOOL_READS,
	.path_argument = "filePath",
	.run = get_applicable_agents,
};
