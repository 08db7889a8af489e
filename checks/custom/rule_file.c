#include "checks/custom/rule_file.h"

#include <ctype.h>
#include <fcntl.h>

#include "checks/checkers.h"
#include "checks/custom/nesting.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define EXTENSION ".scm"
#define PULSE_PATTERN "(_)"
#define BLANKS " \t"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

static bool is_taken(const char *name)
{
	for (size_t i = 0; i < CHECKER_COUNT; i++)
		if (text_equal(name, checkers[i].name) ||
		    text_equal(name, checkers[i].program ?: ""))
			return true;
	return check_rule_find(name);
}

static int set_name(struct rule_file *file, char *value, struct error *error)
{
	if (strlen(value) >= sizeof(file->name) || !*value || value[strspn(value, NAME_LETTERS)])
		return error_set(error, -EINVAL,
				 "a rule's name is up to 64 small letters, digits, - and _; give "
				 "one as \"; rule: no-print\"");
	if (is_taken(value))
		return error_set(error, -EINVAL, "the name %s is taken; choose another", value);
	strcpy(file->name, value);
	return 0;
}

static int set_languages(struct rule_file *file, char *value, struct error *error)
{
	char *rest = NULL;

	for (char *name; (name = strtok_r(value, BLANKS ",", &rest)); value = NULL) {
		enum language language = LANGUAGE_TEXT + 1;

		while (language < LANGUAGE_COUNT && strcasecmp(languages[language].name, name) != 0)
			language++;
		if (strcasecmp(name, "jsx") == 0)
			language = LANGUAGE_JAVASCRIPT;
		if (language == LANGUAGE_COUNT)
			return error_set(error, -EINVAL,
					 "unknown language \"%.20s\"; use python, javascript, "
					 "typescript or tsx",
					 name);
		file->languages |= LANGUAGE_BIT(language);
	}
	return 0;
}

static int set_severity(struct rule_file *file, char *value, struct error *error)
{
	for (file->rule.severity = 0; file->rule.severity < SEVERITY_COUNT; file->rule.severity++)
		if (strcasecmp(severity_names[file->rule.severity], value) == 0)
			return 0;
	return error_set(error, -EINVAL, "unknown severity \"%.20s\"; use error, warning or info",
			 value);
}

static char *trim(char *text)
{
	for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

/* A comment that starts with none of the keys is only a comment. */
static int read_comment(struct rule_file *file, char *comment, struct error *error)
{
	char *value = comment;
	const char *key = trim(strsep(&value, ":"));

	if (!value)
		return 0;
	value = trim(value);

	if (strcasecmp(key, "rule") == 0)
		return set_name(file, value, error);
	if (strcasecmp(key, "languages") == 0 || strcasecmp(key, "language") == 0)
		return set_languages(file, value, error);
	if (strcasecmp(key, "severity") == 0)
		return set_severity(file, value, error);
	if (strcasecmp(key, "message") == 0)
		file->rule.description = value;
	if (strcasecmp(key, "suggestion") == 0)
		file->suggestion = value;
	return 0;
}

static int name_after_file(struct rule_file *file, const char *path, struct error *error)
{
	char stem[NAME_MAX + 1];

	text_copy(stem, sizeof(stem), path_name(path));
	*strrchr(stem, '.') = '\0';
	return set_name(file, stem, error);
}

static int read_header(struct rule_file *file, const char *path, struct error *error)
{
	struct error cause;
	char *rest = file->header;

	for (unsigned number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");

		line += strspn(line, BLANKS);
		if (*line && *line != ';')
			break;
		if (read_comment(file, line + strspn(line, ";" BLANKS), &cause) < 0)
			return error_set(error, -EINVAL, "%s:%u: %s", path, number, cause.message);
	}
	if (!file->languages)
		return error_set(error, -EINVAL,
				 "%s names no language; start it with a line such as \"; "
				 "languages: python\"",
				 path);
	if (!file->rule.description || !*file->rule.description)
		return error_set(error, -EINVAL,
				 "%s has no message; start it with a line such as \"; message: Use "
				 "the logger.\"",
				 path);
	if (!*file->name && name_after_file(file, path, &cause) < 0)
		return error_set(error, -EINVAL, "%s: %s", path, cause.message);
	return 0;
}

/* A repository can name these files, so neither a name nor a link leads to one of another kind. */
static int open_rule_file(const char *workspace, const char *path)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	if (*path == '/')
		return checked(open(path, flags | O_NOFOLLOW));

	auto_close const int root_fd = checked(open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	return root_fd < 0 ? root_fd : file_open_beneath(root_fd, path, flags);
}

static int read_saved(const char *workspace, const char *path, struct bytes *ret_saved,
		      struct error *error)
{
	if (!text_ends_with(path, EXTENSION))
		return error_set(error, -EINVAL, "the name of the rule file %s must end in %s",
				 path, EXTENSION);

	auto_close const int fd = open_rule_file(workspace, path);
	const ssize_t length =
		fd < 0 ? fd : file_read_all(fd, RULE_FILE_MAX_BYTES, &ret_saved->data);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "the rule file %s is larger than %zu KiB; split it",
				 path, RULE_FILE_MAX_BYTES / KIB);
	if (length == -ELOOP || length == -EXDEV)
		return error_set(
			error, -EINVAL,
			"the rule file %s is behind a link or a \"..\"; give its real path", path);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read the rule file %s", path);
	ret_saved->length = (size_t)length;
	return 0;
}

int rule_file_load(const char *workspace, const char *path, struct rule_file *ret_file,
		   struct error *error)
{
	struct rule_file *file = ret_file;
	auto_bytes struct bytes saved = { 0 };
	auto_source struct source_file source = { 0 };
	struct error cause;

	*file = (struct rule_file){
		.rule = { .name = file->name,
			  .checker = CUSTOM_RULES,
			  .severity = SEVERITY_WARNING },
		.query = QUERY(path, NULL),
	};

	int r = read_saved(workspace, path, &saved, error);
	if (r < 0)
		return r;
	r = source_open(path, saved.data, saved.length, &source, &cause);
	if (r < 0)
		return error_set(error, r, "cannot read the rule file %s: %s", path, cause.message);

	/* It shares the header's first line, so a mistake's place stays the one in the file. */
	file->header = strdup(source.text);
	file->query_text = malloc(sizeof(PULSE_PATTERN) + source.length);
	if (!file->header || !file->query_text)
		return error_wrap(error, -ENOMEM, "cannot read the rule file %s", path);
	stpcpy(stpcpy(file->query_text, PULSE_PATTERN), source.text);
	file->query.text = file->query_text;
	return read_header(file, path, error) ?: nesting_check(&source, error);
}

void rule_file_release(struct rule_file *file)
{
	query_clear(&file->query);
	free(file->header);
	free(file->query_text);
}
