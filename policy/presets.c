#include "policy/presets.h"

#include <strings.h>

#include "policy/names.h"
#include "shared/fs/path.h"

#define PRESET(path)                 \
	{                            \
		(char *)(path), NULL \
	}

static const struct config_item presets[] = {
	PRESET(".wardfs.json"),
	PRESET("mcp-filesystem-config.json"),
	PRESET(".mcp.json"),
	PRESET(".envrc"),
	PRESET(".husky"),

	/* Agents. Their commands and skills can carry hooks too. */
	PRESET(".claude/settings.json"),
	PRESET(".claude/settings.local.json"),
	PRESET(".claude/agents"),
	PRESET(".claude/commands"),
	PRESET(".claude/hooks"),
	PRESET(".claude/skills"),
	PRESET(".codex"),
	PRESET(".gemini/settings.json"),
	PRESET(".gemini/commands"),
	PRESET(".gemini/extensions"),
	PRESET(".gemini/hooks"),
	PRESET(".cursor/cli.json"),
	PRESET(".cursor/hooks"),
	PRESET(".cursor/hooks.json"),
	PRESET(".cursor/mcp.json"),
	PRESET(".windsurf/hooks.json"),
	PRESET(".aider.conf.yml"),
	PRESET(".opencode"),
	PRESET("opencode.json"),
	PRESET("opencode.jsonc"),

	/* Editors. */
	PRESET(".vscode/launch.json"),
	PRESET(".vscode/mcp.json"),
	PRESET(".vscode/settings.json"),
	PRESET(".vscode/tasks.json"),
	PRESET(".devcontainer.json"),
	PRESET(".devcontainer/devcontainer.json"),
	PRESET(".zed/debug.json"),
	PRESET(".zed/settings.json"),
	PRESET(".zed/tasks.json"),
	PRESET(".idea/runConfigurations"),
	PRESET(".idea/watcherTasks.xml"),
	PRESET(".idea/workspace.xml"),
	PRESET(".dir-locals.el"),
	PRESET(".exrc"),
	PRESET(".nvim.lua"),
};

const struct config_list presets_that_run_code = { (struct config_item *)presets,
						   COUNT_OF(presets) };

static bool starts_with_preset(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(presets); i++) {
		const size_t length = strlen(presets[i].text);

		if (strncasecmp(path, presets[i].text, length) == 0 &&
		    (!path[length] || path[length] == '/'))
			return true;
	}
	return false;
}

bool presets_match_at_any_depth(const char *path)
{
	char name[NAME_MAX + 1];

	for (const char *rest = path; path_next(&path, name) && !names_dependency_folder(name);
	     rest = path + 1)
		if (starts_with_preset(rest))
			return true;
	return false;
}
