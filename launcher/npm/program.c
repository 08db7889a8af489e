#include "launcher/npm/program.h"

#include "run/home/toolchains.h"
#include "shared/config/load.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"

static void distrust(struct layout *layout, const char *folder)
{
	char path[PATH_MAX];
	struct error ignored;

	if (places_locate(folder, NULL, path, &ignored) == 0)
		layout_guard(layout, path, "an agent's folder");
}

/* A client starts its servers in the project, or else in a folder such as the home or the root. */
static bool stands_in_project(void)
{
	char current[PATH_MAX];
	char home[PATH_MAX];
	struct error ignored;

	return getcwd(current, sizeof(current)) && !workspace_is_system_directory(current) &&
	       (places_resolve("~", NULL, home, &ignored) < 0 || !path_below(home, current));
}

static void distrust_agents_folders(struct layout *layout, const struct npm_order *order)
{
	const struct word_list *writable = &order->settings->policy.allow_write;
	auto_free char *folders = strdup(getenv("PATH") ?: "");

	if (!folders)
		layout->failure = -ENOMEM;
	if (order->workspace)
		distrust(layout, order->workspace);
	if (stands_in_project())
		distrust(layout, ".");
	for (size_t i = 0; i < writable->count; i++)
		distrust(layout, writable->items[i]);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (strstr(folder, "/node_modules/.bin"))
			distrust(layout, folder);
	}
}

static bool search(struct layout *layout, struct npm_program *program)
{
	auto_free char *folders = strdup(program->search_path);
	char real[PATH_MAX];

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (path_join(program->file, folder, "npm") == 0 &&
		    access(program->file, X_OK) == 0 &&
		    layout_follow(layout, program->file, real) == 0)
			return true;
	}
	return false;
}

int npm_program_find(const struct npm_order *order, struct npm_program *program,
		     struct error *error)
{
	scoped(layout_release) struct layout layout = { 0 };

	distrust_agents_folders(&layout, order);
	program->search_path = toolchains_trusted_path(&layout);
	if (!program->search_path || layout.failure)
		return error_wrap(error, layout.failure ?: -ENOMEM, "cannot look for npm");
	if (search(&layout, program))
		return 0;

	if (process_find_program("npm", NULL, program->file) == 0)
		return error_set(error, -ENOPKG,
				 "%s is an npm package, and an agent could have written %s; put an "
				 "npm on PATH that is outside the workspace and the current folder",
				 order->name, program->file);
	return error_set(error, -ENOPKG, "%s is an npm package; install Node.js and npm",
			 order->name);
}
