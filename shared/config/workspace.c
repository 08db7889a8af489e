#include "shared/config/workspace.h"

#include <sys/stat.h>

#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Projects do live below these. */
static const char *const system_folders[] = { "/", "/home", "/root", "/usr", "/var" };

static const char *const system_trees[] = {
	"/bin",	 "/boot", "/dev",     "/etc",	  "/lib",	"/lib64",    "/proc",
	"/sbin", "/sys",  "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin",
};

static const char *const credential_folders[] = { ".aws", ".gnupg", ".kube", ".ssh" };

bool workspace_is_system_directory(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
		if (text_equal(path, system_folders[i]))
			return true;
	}
	for (size_t i = 0; i < COUNT_OF(system_trees); i++) {
		if (path_below(path, system_trees[i]))
			return !path_below(path, "/dev/shm");
	}
	return false;
}

static bool is_among_credentials(const char *path)
{
	char folder[PATH_MAX];

	for (text_copy(folder, sizeof(folder), path); *path_name(folder); path_pop(folder)) {
		for (size_t i = 0; i < COUNT_OF(credential_folders); i++) {
			if (strcasecmp(path_name(folder), credential_folders[i]) == 0)
				return true;
		}
	}
	return false;
}

static const char *why_forbidden(const struct config *config)
{
	const char *root = config->workspace_root;
	char other[PATH_MAX];

	if (workspace_is_system_directory(root))
		return "is a system directory";
	if (is_among_credentials(root))
		return "is in a folder of credentials";
	if (path_below(root, config->state_dir) ||
	    (places_other_state(config->state_dir, other) && path_below(root, other)))
		return "is in wardfs's state directory";
	for (size_t i = 0; i < config->own_paths.count; i++) {
		if (path_below(root, config->own_paths.items[i].text))
			return "is in wardfs's config folder";
	}
	return NULL;
}

static int refuse(const struct config *config, int code, const char *problem, struct error *error)
{
	const char *source = config->sources[SETTING_WORKSPACE_ROOT];

	if (text_equal(source, CONFIG_SOURCE_DEFAULT))
		source = "current folder";
	return error_set(error, code, "the workspace %s (%s) %s; name a project's folder",
			 config->workspace_root, source, problem);
}

int workspace_check(const struct config *config, struct error *error)
{
	struct stat status;

	const int r = checked(stat(config->workspace_root, &status));
	if (r == -ENOENT || r == -ENOTDIR)
		return refuse(config, r, "does not exist", error);
	if (r < 0)
		return error_wrap(error, r, "cannot reach the workspace %s",
				  config->workspace_root);
	if (!S_ISDIR(status.st_mode))
		return refuse(config, -ENOTDIR, "is not a folder", error);

	const char *problem = why_forbidden(config);

	return problem ? refuse(config, -EPERM, problem, error) : 0;
}
