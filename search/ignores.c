/* Parses and applies .gitignore and the other ignore files. */
#include "search/ignores.h"

#include <fcntl.h>

#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_FILE_BYTES MIB /* a larger one ignores nothing */
#define MAX_LINE_BYTES 1024
#define BYTES_PER_WEIGHT 64

static const struct {
	const char *path;
	bool is_gits;
} kinds[IGNORE_KINDS] = {
	{ ".rgignore", false },
	{ ".ignore", false },
	{ ".gitignore", true },
	{ ".git/info/exclude", true },
};

struct ignore_file {
	char *text;
	size_t weight;
	size_t count;
	struct ignore_rule {
		struct glob glob;
		bool is_exception;
	} rules[];
};

bool ignores_depend_on(const char *name)
{
	for (size_t i = 0; i < IGNORE_KINDS; i++)
		if (text_equal(name, kinds[i].path))
			return true;
	return false;
}

static void free_file(struct ignore_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->count; i++)
		glob_release(&file->rules[i].glob);
	free(file->text);
	free(file);
}

/* A glob would pass over such a component, where git matches nothing. */
static bool has_void_component(const char *pattern)
{
	char name[NAME_MAX + 1];

	for (const char *rest = pattern; path_next(&rest, name);)
		if (text_equal(name, "."))
			return true;
	return !*pattern || text_equal(pattern, "/") || strstr(pattern, "//");
}

static size_t trimmed_length(const char *line)
{
	size_t length = strcspn(line, "\n");

	if (length > 0 && line[length - 1] == '\r')
		length--;
	while (length > 0 && line[length - 1] == ' ' && (length < 2 || line[length - 2] != '\\'))
		length--;
	return length;
}

static int add_rule(struct ignore_file *file, const char *line)
{
	struct ignore_rule *rule = &file->rules[file->count];
	char pattern[MAX_LINE_BYTES + sizeof("/*")];
	struct error ignored;

	if (*line == '#')
		return 0;
	rule->is_exception = *line == '!';
	line += rule->is_exception;

	const size_t length = trimmed_length(line);
	if (length >= MAX_LINE_BYTES)
		return 0;
	text_copy(pattern, length + 1, line);
	if (has_void_component(pattern))
		return 0;

	/* To git a final ** matches at every depth, which an exception can tell from the first. */
	if (text_ends_with(pattern, "/**"))
		stpcpy(pattern + length, "/*");
	else if (text_ends_with(pattern, "/**/"))
		stpcpy(pattern + length, "*/");

	const int r = glob_compile(&rule->glob, pattern, GLOB_AS_WRITTEN, &ignored);
	file->count += r == 0;
	return r == -ENOMEM ? r : 0;
}

/* Takes over *TEXT. */
static int parse_file(char **text, struct ignore_file **ret_file)
{
	size_t lines = 1;

	for (const char *at = *text; (at = strchr(at, '\n')); at++)
		lines++;

	struct ignore_file *file = calloc(1, sizeof(*file) + lines * sizeof(*file->rules));
	if (!file)
		return -ENOMEM;
	file->text = take_ptr(text);
	file->weight = lines + strlen(file->text) / BYTES_PER_WEIGHT;

	for (const char *line = text_after(file->text, TEXT_BOM) ?: file->text; *line;) {
		const int r = add_rule(file, line);
		if (r < 0) {
			free_file(file);
			return r;
		}
		line = strchrnul(line, '\n');
		line += *line != '\0';
	}
	*ret_file = file;
	return 0;
}

static int read_file(struct ignore_file **file, int folder_fd, const char *path,
		     const struct ignores_gate *gate)
{
	auto_free char *text = NULL;
	struct stat status;

	auto_close const int fd =
		file_open_beneath(folder_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    (!gate || gate->admits(path, &status, gate->context)) &&
	    file_read_all(fd, MAX_FILE_BYTES, &text) == -ENOMEM)
		return -ENOMEM;
	if (*file && text ? text_equal(text, (*file)->text) : !*file && !text)
		return 0;

	free_file(take_ptr(file));
	const int r = text ? parse_file(&text, file) : 0;
	return r < 0 ? r : 1;
}

static bool is_repository(int folder_fd)
{
	struct stat status;

	return fstatat(folder_fd, ".git", &status, AT_SYMLINK_NOFOLLOW) == 0;
}

int ignores_read(struct ignores *ignores, int folder_fd, const struct ignores_gate *gate)
{
	const bool was_repository = ignores->is_repository;

	ignores->is_repository = is_repository(folder_fd);
	bool differs = ignores->is_repository != was_repository;

	for (size_t i = 0; i < IGNORE_KINDS; i++) {
		const int r = read_file(&ignores->files[i], folder_fd, kinds[i].path, gate);
		if (r < 0)
			return r;
		differs = differs || r > 0;
	}
	return differs;
}

size_t ignores_weight(const struct ignores *ignores)
{
	size_t weight = 0;

	for (size_t i = 0; i < IGNORE_KINDS; i++)
		weight += ignores->files[i] ? ignores->files[i]->weight : 0;
	return weight;
}

static const struct ignore_rule *find_rule(const struct ignores *ignores, size_t kind,
					   const char *path, bool is_folder)
{
	const uint64_t name_bytes = glob_bytes_of(path_name(path));

	for (; ignores; ignores = ignores->outer) {
		const struct ignore_file *file = ignores->files[kind];

		for (size_t i = file ? file->count : 0; i-- > 0;)
			if (glob_is_possible(&file->rules[i].glob, name_bytes) &&
			    glob_matches(&file->rules[i].glob, path + ignores->offset, is_folder))
				return &file->rules[i];
		if (kinds[kind].is_gits && ignores->is_repository)
			break;
	}
	return NULL;
}

bool ignores_match(const struct ignores *ignores, const char *path, bool is_folder)
{
	const struct ignores *repository = ignores;

	if (text_equal(path_name(path), ".git"))
		return true;
	while (repository && !repository->is_repository)
		repository = repository->outer;

	for (size_t i = 0; i < IGNORE_KINDS && (repository || !kinds[i].is_gits); i++) {
		const struct ignore_rule *rule = find_rule(ignores, i, path, is_folder);

		if (rule)
			return !rule->is_exception;
	}
	return false;
}

void ignores_release(struct ignores *ignores)
{
	for (size_t i = 0; i < IGNORE_KINDS; i++)
		free_file(take_ptr(&ignores->files[i]));
}

static int open_folder(const char *path)
{
	return checked(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* How many folders up the repository's root is; 0 also for none. */
static size_t height_of_repository(const char *workspace)
{
	char path[PATH_MAX];

	text_copy(path, sizeof(path), workspace);
	for (size_t height = 0;; height++) {
		auto_close const int fd = open_folder(path);

		if (is_repository(fd))
			return height;
		if (text_equal(path, "/"))
			return 0;
		path_pop(path);
	}
}

int outer_ignores_read(struct outer_ignores *outer, const char *workspace)
{
	const size_t count = height_of_repository(workspace);
	bool differs = count != outer->count;
	char path[PATH_MAX];

	if (differs) {
		outer_ignores_release(outer);
		if (count > 0 && !(outer->folders = calloc(count, sizeof(*outer->folders))))
			return -ENOMEM;
		outer->count = count;
	}

	text_copy(path, sizeof(path), workspace);
	for (size_t i = count; i-- > 0;) {
		struct ignores *ignores = &outer->folders[i];

		path_pop(path);
		ignores->outer = i > 0 ? ignores - 1 : NULL;
		ignores->offset = strlen(path) + !text_equal(path, "/");

		auto_close const int fd = open_folder(path);
		const int r = ignores_read(ignores, fd, NULL);
		if (r < 0)
			return r;
		differs = differs || r > 0;
	}
	return differs;
}

void outer_ignores_release(struct outer_ignores *outer)
{
	for (size_t i = 0; i < outer->count; i++)
		ignores_release(&outer->folders[i]);
	free(outer->folders);
	*outer = (struct outer_ignores){ 0 };
}
