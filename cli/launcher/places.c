#include "cli/launcher/places.h"

#include "launcher/cache/cache.h"
#include "launcher/settings/settings.h"
#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/base/text.h"

static void append(struct launcher_places *places, const char *path)
{
	text_copy(places->buffers[places->count], PATH_MAX, path);
	places->paths[places->count] = places->buffers[places->count];
	places->paths[++places->count] = NULL;
}

/* The first place, ~/.mcp, covers what is in it, unless a link leads elsewhere. */
static void add(struct launcher_places *places, const char *path)
{
	const char *inside = path_below(path, places->paths[0]);
	char folder[PATH_MAX];
	char name[NAME_MAX + 1];
	struct stat status;

	text_copy(folder, sizeof(folder), places->paths[0]);
	while (inside && path_next(&inside, name) && !path_is_dots(name)) {
		if (path_push(folder, name) < 0 || lstat(folder, &status) < 0)
			return;
		if (S_ISLNK(status.st_mode))
			break;
		if (!*inside)
			return;
	}
	append(places, path);
}

void launcher_places_find(const struct invocation *invocation, struct launcher_places *ret_places)
{
	auto_launcher_settings struct launcher_settings *settings = launcher_settings_salvage();
	const char *flag = invocation_option(invocation, "cache-dir");
	char path[PATH_MAX];
	struct error ignored;

	ret_places->count = 0;
	ret_places->paths[0] = NULL;
	if (!settings)
		return;

	text_copy(path, sizeof(path), settings->config_file);
	path_pop(path);
	append(ret_places, path);
	add(ret_places, settings->config_file);
	add(ret_places, settings->login_file);
	if (settings->cache_dir && path_join(path, settings->cache_dir, CACHE_FOLDER) == 0)
		add(ret_places, path);
	if (flag && launcher_settings_set(settings, "cache_dir", flag, "", &ignored) == 0 &&
	    path_join(path, settings->cache_dir, CACHE_FOLDER) == 0)
		add(ret_places, path);
	if (settings->audit_log_file && !path_below(settings->audit_log_file, "/dev"))
		add(ret_places, settings->audit_log_file);
}
