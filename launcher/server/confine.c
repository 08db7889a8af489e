/* Building a server's jail, and making its first words mean there what they mean outside. */
#include "launcher/server/confine.h"

#include <ctype.h>
#include <fcntl.h>

#include "launcher/failure.h"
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

/* A script that npm installed needs the packages beside it. */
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

/* Shows the program that the person named, and the script that it is to run. */
static void show_installed_program(struct confinement *confinement)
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

struct version_manager {
	char program[PATH_MAX];
	char root_variable[NAME_MAX + sizeof("_ROOT=") + PATH_MAX]; /* as its shims set it */
};

/* ~/.pyenv/shims/python is pyenv's, and rbenv, nodenv, asdf and mise have theirs likewise. */
static int find_manager(const char *shim, struct version_manager *ret_manager)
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

/*
 * Asks a version manager for the program behind a shim. The manager runs in the root folder, where
 * no server can have left it a file of settings.
 */
static bool resolve_shim(struct layout *layout, char shim[static PATH_MAX])
{
	struct version_manager manager;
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

/*
 * Replaces a bare name that would not start: by the package's file of that name, by python3 for
 * python, or by the real program for a version manager's shim, which needs subprocesses.
 */
static void resolve_program(struct confinement *confinement, const struct package *package)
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

/* The jail's spec. */

static int grant_paths(struct layout *layout, const cJSON *paths, bool writable,
		       struct error *error)
{
	for (const cJSON *path = json_first(paths); path; path = path->next)
		if (layout_grant(layout, path->valuestring, writable, error) < 0)
			return FAILURE_USAGE;
	return 0;
}

int confine_paths(struct layout *layout, const struct grants *grants, struct error *error)
{
	/* Of a path that is given both ways, the narrower grant stays. */
	const int r = grant_paths(layout, grants->writable, true, error);
	if (r < 0)
		return r;
	return grant_paths(layout, grants->readable, false, error);
}

static void choose_folder(struct confinement *confinement, const struct manifest *manifest,
			  const char *workspace, const struct home *home)
{
	char *folder = confinement->folder;

	if (*manifest->folder)
		text_copy(folder, PATH_MAX, manifest->folder);
	else if (!workspace || !getcwd(folder, PATH_MAX) || !path_below(folder, workspace))
		text_copy(folder, PATH_MAX, workspace ?: home->place);
	confinement->spec.folder = folder;
}

int confine(struct confinement *confinement, const struct package *package,
	    const struct manifest *manifest, const struct grants *grants, struct error *error)
{
	struct jail_spec *spec = &confinement->spec;
	struct home home;

	/* Even with no host granted, the proxy is what records a refusal and names its remedy. */
	spec->network = grants->options->all_net ? JAIL_NETWORK_HOST : JAIL_NETWORK_PROXY;
	spec->proxy.allowlist = &grants->hosts;
	spec->steers_node = true;
	spec->limits = grants->limits;
	spec->is_alone = !grants->subprocess;

	int r = command_line_make(manifest, grants, &confinement->line, error);
	if (r < 0)
		return r;
	r = home_lay_out(spec, NULL, &home, error);
	if (r < 0)
		return r;
	r = command_line_make_environment(manifest, grants, &spec->environment, error);
	if (r < 0)
		return r;
	r = confine_paths(&spec->layout, grants, error);
	if (r < 0)
		return r;

	spec->command = confinement->line.arguments;
	choose_folder(confinement, manifest, grants->options->workspace, &home);
	toolchains_lay_out(&spec->layout, &home);
	if (package)
		layout_put(&spec->layout, MOUNT_READ, package->folder, MANIFEST_FOLDER);
	else
		show_installed_program(confinement);
	resolve_program(confinement, package);
	return 0;
}

void confinement_release(struct confinement *confinement)
{
	jail_spec_release(&confinement->spec);
	command_line_release(&confinement->line);
}
