#include "shared/config/places.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The XDG specification has relative values ignored. */
static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value == '/' ? value : NULL;
}

static const char *home_folder(void)
{
	const char *home = absolute_variable("HOME");
	if (home)
		return home;

	const struct passwd *user = getpwuid(getuid());

	return user && *user->pw_dir == '/' ? user->pw_dir : NULL;
}

static int xdg_folder(const char *variable, const char *in_home, char ret_path[static PATH_MAX])
{
	const char *base = absolute_variable(variable);
	if (base)
		return path_join(ret_path, base, "wardfs");

	const char *home = home_folder();

	return home ? path_join(ret_path, home, in_home) : -ENOENT;
}

int places_config_folder(char ret_path[static PATH_MAX])
{
	return xdg_folder("XDG_CONFIG_HOME", ".config/wardfs", ret_path);
}

int places_state_folder(char ret_path[static PATH_MAX])
{
	return xdg_folder("XDG_STATE_HOME", ".local/state/wardfs", ret_path);
}

bool places_other_state(const char *state_dir, char ret_path[static PATH_MAX])
{
	char usual[PATH_MAX];

	return places_state_folder(usual) == 0 && !text_equal(usual, state_dir) &&
	       path_resolve(usual, ret_path) >= 0 && !text_equal(ret_path, state_dir);
}

/* Leaves ".." in: only the filesystem knows where it leads after a link. */
static int push_components(char path[static PATH_MAX], const char *components)
{
	char copy[PATH_MAX];

	if (path_join(copy, components, "") < 0)
		return -ENAMETOOLONG;
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		if (!text_equal(name, ".") && path_push(path, name) < 0)
			return -ENAMETOOLONG;
	}
	return 0;
}

int places_locate(const char *path, const char *folder, char ret_path[static PATH_MAX],
		  struct error *error)
{
	char current[PATH_MAX];
	const char *rest = path;

	if (*path == '/') {
		folder = "";
	} else if (text_equal(path, "~") || text_after(path, "~/")) {
		folder = home_folder();
		if (!folder)
			return error_set(error, -ENOENT, "cannot expand %s; set HOME", path);
		rest++;
	} else if (!folder) {
		folder = getcwd(current, sizeof(current));
		if (!folder)
			return error_wrap(error, last_error(), "cannot find the current folder");
	}

	strcpy(ret_path, "/");
	if (push_components(ret_path, folder) < 0 || push_components(ret_path, rest) < 0)
		return error_wrap(error, -ENAMETOOLONG, "cannot use %.200s", path);
	return 0;
}

int places_resolve(const char *path, const char *folder, char ret_path[static PATH_MAX],
		   struct error *error)
{
	char located[PATH_MAX];

	int r = places_locate(path, folder, located, error);
	if (r < 0)
		return r;

	r = path_resolve(located, ret_path);
	return r < 0 ? error_wrap(error, r, "cannot use %.200s", path) : 0;
}
