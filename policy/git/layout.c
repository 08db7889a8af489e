#include "policy/git/layout.h"

#include <fcntl.h>
#include <string.h>

#include "policy/git/files.h"
#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static bool read_file(const char *folder, const char *name, struct content *ret_content)
{
	char path[PATH_MAX];

	return path_join(path, folder, name) == 0 &&
	       git_file_read(AT_FDCWD, path, ret_content) == 0;
}

/* The path that the file NAME in FOLDER holds after PREFIX. */
static bool read_path(const char *folder, const char *name, const char *prefix,
		      char ret_path[static PATH_MAX])
{
	auto_content struct content content = { 0 };

	if (!read_file(folder, name, &content))
		return false;

	git_trim_line_ends(content.bytes);
	const char *target = text_after(content.bytes, prefix);
	return target && path_from(ret_path, folder, target) == 0;
}

bool git_layout_read_pointer(const char *checkout, char ret_path[static PATH_MAX])
{
	char link[PATH_MAX];
	char text[PATH_MAX];

	if (read_path(checkout, ".git", GIT_POINTER_PREFIX, ret_path))
		return true;
	return path_join(link, checkout, ".git") == 0 &&
	       file_read_link(AT_FDCWD, link, text) == 0 &&
	       path_from(ret_path, checkout, text) == 0;
}

bool git_layout_directory(const char *checkout, char ret_directory[static PATH_MAX])
{
	char path[PATH_MAX];

	if (!git_layout_read_pointer(checkout, path) && path_join(path, checkout, ".git") < 0)
		return false;
	return realpath(path, ret_directory) && git_layout_is_directory(ret_directory);
}

void git_layout_common(const char *directory, char ret_common[static PATH_MAX])
{
	char path[PATH_MAX];

	if (!read_path(directory, "commondir", "", path) || !realpath(path, ret_common))
		text_copy(ret_common, PATH_MAX, directory);
}

/* Only a line as git writes it is understood, which spares every run a call of git. */
static bool read_worktree_key(const char *directory, const char *name,
			      char ret_path[static PATH_MAX])
{
	static const char key[] = "\n\tworktree = ";
	auto_content struct content config = { 0 };

	if (!read_file(directory, name, &config))
		return false;

	char *value = strstr(config.bytes, key);
	if (!value)
		return false;

	value += strlen(key);
	value += *value == '"';
	value[strcspn(value, "\"\n")] = '\0';
	return path_from(ret_path, directory, value) == 0;
}

bool git_layout_checkout(const char *directory, char ret_checkout[static PATH_MAX])
{
	char path[PATH_MAX];

	/* A sparse checkout moves the key to config.worktree. */
	if (read_worktree_key(directory, "config.worktree", path) ||
	    read_worktree_key(directory, "config", path))
		return realpath(path, ret_checkout);
	if (!read_path(directory, "gitdir", "", path) || !text_equal(path_name(path), ".git"))
		return false;

	path_pop(path);
	return realpath(path, ret_checkout);
}

bool git_layout_confirm(const char *checkout, char ret_common[static PATH_MAX])
{
	char directory[PATH_MAX];
	char named[PATH_MAX];

	if (!git_layout_directory(checkout, directory) || !git_layout_checkout(directory, named) ||
	    !text_equal(named, checkout))
		return false;

	git_layout_common(directory, ret_common);
	if (text_equal(directory, ret_common))
		return !path_below(directory, checkout);

	/* A commondir is believed only where git puts a record: in worktrees/NAME. */
	path_pop(directory);
	return text_equal(path_below(directory, ret_common) ?: "", "worktrees") &&
	       !path_below(ret_common, checkout) && git_layout_is_directory(ret_common);
}

static bool holds(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return path_join(path, folder, name) == 0 && access(path, F_OK) == 0;
}

bool git_layout_is_directory(const char *folder)
{
	return holds(folder, "HEAD") &&
	       (holds(folder, "commondir") || (holds(folder, "objects") && holds(folder, "refs")));
}

#define GIT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define MAX_OUTPUT_BYTES GIB

struct capturing git_command_start(const struct git_command *command)
{
	static const char *const head[] = { "git", "-c", "core.fsmonitor=false", "-c",
					    "core.hooksPath=/dev/null" };
	const char *arguments[COUNT_OF(head) + GIT_MAX_ARGUMENTS + 1] = { 0 };
	char home[PATH_MAX];

	memcpy(arguments, head, sizeof(head));
	memcpy(arguments + COUNT_OF(head), command->arguments, sizeof(command->arguments));
	/* The person's own config may vouch for a repository that someone else owns. */
	snprintf(home, sizeof(home), "HOME=%s", getenv("HOME") ?: "/");

	const struct capture capture = {
		.program = command->program,
		.arguments = arguments,
		.environment = (const char *[]){ home, "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1",
						 command->variable, NULL },
		.folder_fd = command->folder_fd,
		.input_fd = command->input_fd,
		.stream = STDOUT_FILENO,
		.timeout_ns = GIT_TIMEOUT_NS,
		.max_bytes = MAX_OUTPUT_BYTES,
	};
	return process_capture_start(&capture);
}
