/* Flattening YAML into dotted keys, with libyaml. */
#include "launcher/yaml.h"

#include <fcntl.h>
#include <yaml.h>

#include "launcher/failure.h"
#include "shared/base/library.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

#define MAX_FILE_BYTES MIB
#define MAX_DEPTH 16
#define ABOUT_ALIASES "aliases are not supported; put quotes around a value that begins with *"

#define FUNCTIONS(each)                                                                         \
	each(yaml_parser_initialize) each(yaml_parser_set_input_string) each(yaml_parser_parse) \
		each(yaml_event_delete) each(yaml_parser_delete)

DEFINE_LIBRARY(yaml, "libyaml-0.so.2", FUNCTIONS, NULL);

struct yaml_reader {
	yaml_parser_t parser;
	yaml_event_t event;
	char key[256];
	void (*visit)(const struct yaml_value *value, void *context);
	void *context;
	struct error *error;
};

static int refuse(const struct yaml_reader *reader, const char *problem)
{
	return error_set(reader->error, FAILURE_USAGE, "line %zu: %s",
			 reader->event.start_mark.line + 1, problem);
}

static int advance(struct yaml_reader *reader)
{
	yaml.yaml_event_delete(&reader->event);
	if (yaml.yaml_parser_parse(&reader->parser, &reader->event))
		return 0;

	reader->event.start_mark = reader->parser.problem_mark;
	if (reader->parser.error == YAML_READER_ERROR)
		return error_set(reader->error, FAILURE_USAGE, "byte %zu: %s; save it as UTF-8",
				 reader->parser.problem_offset, reader->parser.problem);
	if (strstr(reader->parser.context ?: "", "alias"))
		return refuse(reader, ABOUT_ALIASES);
	if (strstr(reader->parser.problem ?: "", "cannot start"))
		return refuse(reader, "indent with spaces, not tabs; and quote a value that begins "
				      "with @, % or `");
	return refuse(reader, reader->parser.problem ?: "out of memory");
}

static const char *scalar_of(const struct yaml_reader *reader)
{
	return (const char *)reader->event.data.scalar.value;
}

static bool is_null(const struct yaml_reader *reader)
{
	const char *text = scalar_of(reader);

	return reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0);
}

static void hand_over(const struct yaml_reader *reader, const char *text, bool is_item)
{
	const struct yaml_value value = { reader->key, text, is_item,
					  reader->event.start_mark.line + 1 };

	reader->visit(&value, reader->context);
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
static int read_node(struct yaml_reader *reader, int depth, bool is_item);

static int read_list(struct yaml_reader *reader, int depth)
{
	int r;

	hand_over(reader, NULL, false);
	while ((r = advance(reader)) == 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
		r = read_node(reader, depth, true);
		if (r < 0)
			break;
	}
	return r;
}

static int read_map(struct yaml_reader *reader, int depth)
{
	const size_t length = strlen(reader->key);
	int r;

	while ((r = advance(reader)) == 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
		if (reader->event.type != YAML_SCALAR_EVENT)
			return refuse(reader, "a key must be a plain word");

		snprintf(reader->key + length, sizeof(reader->key) - length, "%s%s",
			 length ? "." : "", scalar_of(reader));
		r = advance(reader);
		if (r == 0)
			r = read_node(reader, depth, false);
		if (r < 0)
			break;
	}
	reader->key[length] = '\0';
	return r;
}

static int read_node(struct yaml_reader *reader, int depth, bool is_item)
{
	const yaml_event_type_t type = reader->event.type;

	if (depth > MAX_DEPTH)
		return refuse(reader, "this is nested too deeply");
	if (type == YAML_MAPPING_START_EVENT)
		return read_map(reader, depth + 1);
	if (type == YAML_ALIAS_EVENT)
		return refuse(reader, ABOUT_ALIASES);
	if (type == YAML_SCALAR_EVENT && is_null(reader))
		return 0;
	if (depth == 0)
		return refuse(reader, "settings are written as \"key: value\"");
	if (type == YAML_SEQUENCE_START_EVENT)
		return read_list(reader, depth + 1);
	if (strlen(scalar_of(reader)) != reader->event.data.scalar.length)
		return refuse(reader, "a value cannot hold a NUL");

	hand_over(reader, scalar_of(reader), is_item);
	return 0;
}
/* NOLINTEND(misc-no-recursion) */

ssize_t yaml_load(const char *path, char **ret_text, struct error *error)
{
	auto_close const int fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (fd == -ENOENT || fd == -ENOTDIR)
		return 0;

	const ssize_t length = fd < 0 ? fd : file_read_all(fd, MAX_FILE_BYTES, ret_text);

	return length < 0 ? error_wrap(error, (int)length, "cannot read it") : length;
}

int yaml_read(const char *text, size_t length,
	      void (*visit)(const struct yaml_value *value, void *context), void *context,
	      struct error *error)
{
	struct yaml_reader reader = { .visit = visit, .context = context, .error = error };

	int r = library_load(&yaml_library, error);
	if (r < 0)
		return r;
	if (!yaml.yaml_parser_initialize(&reader.parser))
		return error_set(error, -ENOMEM, "out of memory");

	yaml.yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
	while (r == 0 && reader.event.type != YAML_STREAM_END_EVENT) {
		r = advance(&reader);
		if (r < 0 || reader.event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		r = advance(&reader);
		if (r == 0)
			r = read_node(&reader, 0, false);
	}
	yaml.yaml_event_delete(&reader.event);
	yaml.yaml_parser_delete(&reader.parser);
	return r;
}
