#include "launcher/server/program.h"

#include <ctype.h>
#include <fcntl.h>

#include "run/home/toolchains.h"
#include "shared/base/clock.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define ENV_PROGRAM "/usr/bin/env"
#define MANAGER_TIMEOUT_NS (20 * NS_PER_SECOND)

static const char *const script_suffixes[] = { ".js", ".mjs", ".cjs", ".ts", ".py" };

/* A link in node_modules/.bin has no suffix, but its target has. */
static bool is_script(const char *path)
{
	char real[PATH_MAX];

	if (!realpath(path, real) || access(real, R_OK) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(script_suffixes); i++)
		if (text_ends_with(path, script_suffixes[i]) ||
		    text_ends_with(real, script_suffixes[i]))
			return true;
	return false;
}

/* One that npm installed needs the packages beside it. */
static void show_script(struct layout *layout, const char *path)
{
	char real[PATH_MAX];

	if (layout_follow(layout, path, real) < 0)
		return;

	char *packages = strstr(real, "/node_modules/");

	if (packages)
		packages[strlen("/node_modules")] = '\0';
	layout_offer(layout, real);
}

void program_show_installed(struct confinement *confinement)
{
	struct layout *layout = &confinement->spec.layout;
	char **arguments = confinement->line.arguments;
	char **script = arguments + 1;
	struct error ignored;

	if (strchr(arguments[0], '/') &&
	    places_locate(arguments[0], NULL, confinement->program, &ignored) == 0) {
		arguments[0] = confinement->program;
		toolchains_add_program(layout, arguments[0]);
	}

	while (*script && **script == '-')
		script++;
	if (*script && places_locate(*script, NULL, confinement->script, &ignored) == 0 &&
	    is_script(confinement->script)) {
		*script = confinement->script;
		show_script(layout, *script);
	}
}

/* What a server can write, in its workspace or by a grant, must never run outside its jail. */
static bool is_trusted(struct layout *layout, const char *path)
{
	char real[PATH_MAX];

	return layout_follow(layout, path, real) == 0;
}

struct manager {
	char program[PATH_MAX];
	char root_variable[NAME_MAX + sizeof("_ROOT=") + PATH_MAX]; /* as its shims set it */
};

/* ~/.pyenv/shims/python is pyenv's, and rbenv, nodenv, asdf and mise have theirs likewise. */
static int find_manager(const char *shim, struct manager *ret_manager)
{
	char *program = ret_manager->program;
	char *variable = ret_manager->root_variable;
	char root[PATH_MAX];

	text_copy(root, sizeof(root), shim);
	path_pop(root);
	if (!text_equal(path_name(root), "shims"))
		return -ENOENT;
	path_pop(root);

	const char *name = path_name(root) + (*path_name(root) == '.');

	snprintf(variable, sizeof(ret_manager->root_variable), "%s_ROOT=%s", name, root);
	for (char *at = variable; *at != '='; at++)
		*at = (char)toupper((unsigned char)*at);
	if (snprintf(program, PATH_MAX, "%s/bin/%s", root, name) < PATH_MAX &&
	    access(program, X_OK) == 0)
		return 0;
	return process_find_program(name, NULL, program);
}

/* A manager is a script, which finds even its shell along PATH. The caller frees the variable. */
static char *trusted_path_variable(struct layout *layout)
{
	auto_free char *folders = toolchains_trusted_path(layout);
	char *variable;

	return folders && asprintf(&variable, "PATH=%s", folders) >= 0 ? variable : NULL;
}

/* It is asked in the root folder, where no server can have left it a file of settings. */
static bool resolve_shim(struct layout *layout, char shim[static PATH_MAX])
{
	struct manager manager;
	auto_free char *answer = NULL;
	int status;

	if (find_manager(shim, &manager) < 0 || !is_trusted(layout, shim) ||
	    !is_trusted(layout, manager.program))
		return false;

	auto_free char *path = trusted_path_variable(layout);
	auto_close const int root_fd = open("/", O_PATH | O_CLOEXEC);
	const struct capture capture = {
		.program = ENV_PROGRAM,
		.arguments = (const char *[]){ "env", path, manager.root_variable, manager.program,
					       "which", path_name(shim), NULL },
		.environment = (const char *const *)environ,
		.folder_fd = root_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = MANAGER_TIMEOUT_NS,
		.max_bytes = PATH_MAX - 1,
	};

	if (!path || process_capture(&capture, &answer, &status) <= 0 || status != 0 ||
	    *answer != '/')
		return false;
	text_copy(shim, strcspn(answer, "\n") + 1, answer);
	return true;
}

static bool is_in_package(const struct package *package, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	return package && path_join(path, package->folder, name) == 0 && stat(path, &status) == 0 &&
	       S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

void program_settle(struct confinement *confinement, const struct package *package)
{
	char **name = &confinement->line.arguments[0];
	char *path = confinement->program;

	if (strchr(*name, '/'))
		return;
	if (is_in_package(package, *name) && path_join(path, MANIFEST_FOLDER, *name) == 0) {
		*name = path;
		return;
	}
	if (process_find_program(*name, NULL, path) < 0) {
		if (!text_equal(*name, "python") || process_find_program("python3", NULL, path) < 0)
			return;
		*name = path;
	}
	if (confinement->spec.is_alone && resolve_shim(&confinement->spec.layout, path))
		*name = path;
}
