/* The parser of env files, which works in place. */
#include "launcher/grants/env_file.h"

#include <fcntl.h>

#include "launcher/failure.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define BLANKS " \t"
#define NAME_CHARACTERS TEXT_ALPHANUMERIC "_.-"

struct env_cursor {
	char *at;
	int line;
};

/* Turns CRLF, and a CR alone, into LF. */
static void unify_line_ends(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		if (*from != '\r')
			*to++ = *from;
		else if (from[1] != '\n')
			*to++ = '\n';
	}
	*to = '\0';
}

static void skip_blanks(struct env_cursor *cursor)
{
	cursor->at += strspn(cursor->at, BLANKS);
}

/* Moves to the next line, if no more than a comment is left on this one. */
static bool finish_line(struct env_cursor *cursor)
{
	skip_blanks(cursor);
	if (*cursor->at == '#')
		cursor->at = strchrnul(cursor->at, '\n');
	if (*cursor->at != '\n')
		return !*cursor->at;
	cursor->at++;
	cursor->line++;
	return true;
}

/* read_bare and read_quoted leave the value where it began, and return its end. */
static char *read_bare(struct env_cursor *cursor)
{
	char *end = cursor->at;

	for (char *at = end; *at && *at != '\n'; cursor->at = ++at) {
		if (*at == '#' && strchr(BLANKS, at[-1]))
			break;
		if (!strchr(BLANKS, *at))
			end = at + 1;
	}
	return end;
}

static char *read_quoted(struct env_cursor *cursor)
{
	static const char escapes[] = "nrt\"\\$";
	static const char meanings[] = "\n\r\t\"\\$";
	char *to = cursor->at;
	const char quote = *cursor->at++;

	for (; *cursor->at != quote; cursor->at++) {
		const char *at = cursor->at;

		if (!*at)
			return NULL;

		const char *escape =
			quote == '"' && *at == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;

		cursor->line += *at == '\n';
		*to++ = *(escape ? &meanings[escape - escapes] : at);
		cursor->at += escape != NULL;
	}
	cursor->at++;
	return to;
}

/* Gives what is wrong with the line, or NULL. */
static const char *read_assignment(struct env_cursor *cursor, struct environment *environment)
{
	if (text_after(cursor->at, "export ") || text_after(cursor->at, "export\t"))
		cursor->at += strlen("export");
	skip_blanks(cursor);

	char *name = cursor->at;
	char *name_end = cursor->at += strspn(name, NAME_CHARACTERS);

	skip_blanks(cursor);
	if (name_end == name || *cursor->at != '=')
		return "is not NAME=VALUE";
	cursor->at++;
	skip_blanks(cursor);

	const char *value = cursor->at;
	char *value_end = *value == '"' || *value == '\'' ? read_quoted(cursor) : read_bare(cursor);

	if (!value_end)
		return "has a quote that is never closed";
	if (!finish_line(cursor))
		return "goes on after its closing quote";
	*name_end = *value_end = '\0';
	environment_set(environment, name, value);
	return NULL;
}

/* TEXT has LENGTH bytes and a NUL, and is overwritten. */
static int parse(char *text, size_t length, struct environment *environment, struct error *error)
{
	struct env_cursor cursor = { text, 1 };
	int count = 0;

	if (strlen(text) < length)
		return error_set(error, FAILURE_USAGE,
				 "it is UTF-16, or no text; save it as UTF-8");
	if (text_after(text, TEXT_BOM))
		cursor.at += strlen(TEXT_BOM);

	for (unify_line_ends(text); *cursor.at;) {
		const int line = cursor.line;

		if (finish_line(&cursor))
			continue;
		if (++count > ENV_FILE_MAX_VARIABLES)
			return error_set(error, FAILURE_USAGE, "it has over %d variables",
					 ENV_FILE_MAX_VARIABLES);

		const char *flaw = read_assignment(&cursor, environment);
		if (flaw)
			return error_set(error, FAILURE_USAGE, "line %d %s", line, flaw);
	}
	return 0;
}

int env_file_read(const char *path, struct environment *environment, struct error *error)
{
	auto_close const int fd = checked(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	auto_free char *text = NULL;
	struct error cause;

	const ssize_t length = fd < 0 ? fd : file_read_all(fd, ENV_FILE_MAX_BYTES, &text);
	if (length == -EFBIG)
		error_write(&cause, 0, "it is over %zu KiB", ENV_FILE_MAX_BYTES / KIB);
	else if (length < 0)
		error_write(&cause, 0, "%s", strerror((int)-length));
	else if (parse(text, (size_t)length, environment, &cause) == 0)
		return 0;
	return error_set(error, FAILURE_USAGE, "--env-file %s: %s", path, cause.message);
}
