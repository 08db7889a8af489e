#include "shared/fs/path.h"

#include <stdlib.h>
#include <unistd.h>

#include "shared/base/error.h"
#include "shared/text/text.h"

const char *path_below(const char *path, const char *folder)
{
	const char *rest = text_after(path, folder);

	if (!rest || !*rest || !*folder || text_equal(folder, "/"))
		return rest;
	return *rest == '/' ? rest + 1 : NULL;
}

int path_push(char path[static PATH_MAX], const char *name)
{
	const size_t length = strlen(path);
	const bool separated = length > 0 && *name && path[length - 1] != '/';

	if (length + separated + strlen(name) >= PATH_MAX)
		return -ENAMETOOLONG;
	path[length] = '/';
	strcpy(path + length + separated, name);
	return (int)length;
}

void path_pop(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash)
		*path = '\0';
	else
		slash[slash == path] = '\0';
}

bool path_next(const char **cursor, char ret_name[static NAME_MAX + 1])
{
	const char *start = *cursor + strspn(*cursor, "/");
	const size_t length = strcspn(start, "/");

	text_copy(ret_name, MIN(length, NAME_MAX) + 1, start);
	*cursor = start + length;
	return length > 0;
}

int path_join(char ret_path[static PATH_MAX], const char *folder, const char *name)
{
	*ret_path = '\0';
	if (path_push(ret_path, folder) < 0 || path_push(ret_path, name) < 0)
		return -ENAMETOOLONG;
	return 0;
}

int path_from(char ret_path[static PATH_MAX], const char *folder, const char *path)
{
	return path_join(ret_path, *path == '/' ? "" : folder, path);
}

int path_resolve(const char *path, char ret_path[static PATH_MAX])
{
	char components[PATH_MAX];
	char real[PATH_MAX];

	if (realpath(path, real)) {
		strcpy(ret_path, real);
		return 0;
	}
	if (path_join(components, path, "") < 0)
		return -ENAMETOOLONG;
	if (*path == '/')
		strcpy(ret_path, "/");
	else if (!getcwd(ret_path, PATH_MAX))
		return last_error();

	for (char *rest = components, *name; (name = strsep(&rest, "/"));) {
		if (text_equal(name, "..")) {
			path_pop(ret_path);
		} else if (*name && !text_equal(name, ".")) {
			if (path_push(ret_path, name) < 0)
				return -ENAMETOOLONG;
			if (realpath(ret_path, real))
				strcpy(ret_path, real);
		}
	}
	return 0;
}

static int enter_component(char path[static PATH_MAX], const char *name)
{
	if (text_equal(name, "."))
		return 0;
	if (!text_equal(name, ".."))
		return path_push(path, name) < 0 ? -ENAMETOOLONG : 0;
	if (!*path)
		return -EXDEV;
	path_pop(path);
	return 0;
}

int path_follow(char path[static PATH_MAX], const char *way, path_step *step, void *context)
{
	char pending[PATH_MAX];
	char name[PATH_MAX];
	char text[PATH_MAX];
	int links = 0;

	text_copy(pending, sizeof(pending), way);
	for (const char *rest = pending; *(rest += strspn(rest, "/"));) {
		const size_t length = strcspn(rest, "/");

		text_copy(name, length + 1, rest);
		rest += length;

		int r = enter_component(path, name);
		if (r == 0)
			r = step(name, rest, text, context);
		if (r < 0)
			return r;
		if (r == 0)
			continue;

		if (++links > PATH_MAX_LINKS)
			return -ELOOP;
		if (strlen(text) + strlen(rest) >= PATH_MAX)
			return -ENAMETOOLONG;
		path_pop(path);
		if (*text == '/')
			strcpy(path, "/");
		rest = strcpy(pending, strcat(text, rest));
	}
	return 0;
}
