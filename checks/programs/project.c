#include "checks/programs/project.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

const char *project_find(int root_fd, const char *file, const char *const *marks,
			 char ret_folder[static PATH_MAX])
{
	char path[PATH_MAX];
	struct stat status;

	text_copy(ret_folder, PATH_MAX, file);
	while (*ret_folder) {
		path_pop(ret_folder);
		for (const char *const *mark = marks; *mark; mark++) {
			if (path_join(path, ret_folder, *mark) == 0 &&
			    fstatat(root_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
				return *mark;
		}
	}
	return NULL;
}

static bool find_folder_of_mark(int root_fd, const char *file, const char *const *marks,
				char ret_folder[static PATH_MAX])
{
	const char *mark = project_find(root_fd, file, marks, ret_folder);

	if (!mark || path_push(ret_folder, mark) < 0)
		return false;
	path_pop(ret_folder);
	return true;
}

bool project_find_venv_bin(int root_fd, const char *file, char ret_bin[static PATH_MAX])
{
	static const char *const marks[] = { ".venv/pyvenv.cfg", "venv/pyvenv.cfg",
					     "env/pyvenv.cfg", NULL };

	return find_folder_of_mark(root_fd, file, marks, ret_bin) && path_push(ret_bin, "bin") >= 0;
}

bool project_find_node_bin(int root_fd, const char *file, const char *program,
			   char ret_bin[static PATH_MAX])
{
	char mark[PATH_MAX];

	return path_join(mark, "node_modules/.bin", program) == 0 &&
	       find_folder_of_mark(root_fd, file, (const char *[]){ mark, NULL }, ret_bin);
}
