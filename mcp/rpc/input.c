#include "mcp/rpc/input.h"

#define READ_BYTES (64 * KIB)

void input_line_clear(struct input_line *line)
{
	free(line->text);
	*line = (struct input_line){ 0 };
}

static int line_keep(struct input_line *line, const char *bytes, size_t count)
{
	const size_t length = line->length + count;

	if (length > INPUT_MAX_LINE_BYTES)
		return -EMSGSIZE;
	if (line->outline.value_count > INPUT_MAX_VALUES)
		return -E2BIG;

	if (length >= line->capacity) {
		const size_t capacity = MIN(2 * length, INPUT_MAX_LINE_BYTES) + 1;
		char *grown = realloc(line->text, capacity);
		if (!grown)
			return -ENOMEM;
		line->text = grown;
		line->capacity = capacity;
	}
	*(char *)mempcpy(line->text + line->length, bytes, count) = '\0';
	line->length = length;
	return 0;
}

static void line_extend(struct input_line *line, const char *bytes, size_t count)
{
	outline_feed(&line->outline, bytes, count);
	if (!line->failure)
		line->failure = line_keep(line, bytes, count);
	if (line->failure)
		free(take_ptr(&line->text));
}

static void line_end(struct input_line *line, input_handler *handle, void *context)
{
	if (line->failure || (line->text && strspn(line->text, " \t\r") < line->length))
		handle(context, line);
	input_line_clear(line);
}

int input_read(int fd, struct input_line *line, input_handler *handle, void *context)
{
	char bytes[READ_BYTES];

	const ssize_t got = read(fd, bytes, sizeof(bytes));
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 1;
	if (got < 0 && errno != ECONNRESET)
		return last_error();
	if (got <= 0) {
		line_end(line, handle, context);
		return 0;
	}

	const char *const end = bytes + got;
	const char *at = bytes;

	for (const char *stop; (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1) {
		line_extend(line, at, (size_t)(stop - at));
		line_end(line, handle, context);
	}
	line_extend(line, at, (size_t)(end - at));
	return 1;
}
