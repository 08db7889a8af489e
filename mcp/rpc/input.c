#include "mcp/rpc/input.h"

#define READ_BYTES (64 * KIB)

void input_line_clear(struct input_line *line)
{
	free(line->text);
	*line = (struct input_line){ 0 };
}

struct rpc_id input_line_id(const struct input_line *line)
{
	const struct rpc_token *token = &line->scan.fields[SCAN_ID];
	const bool may_be_cut = token->length == SCAN_MAX_TOKEN - 1;
	auto_free char *text = strndup(token->text, token->length);
	auto_json cJSON *value = NULL;
	struct rpc_id id = RPC_ID_NULL;
	struct error ignored;

	if (text && !may_be_cut && line->scan.depth == 0 && !line->scan.has_batch &&
	    rpc_parse(text, strlen(text), &value, &ignored) == 0)
		rpc_id_read(value, &id);
	return id;
}

static int line_keep(struct input_line *line, const char *bytes, size_t count)
{
	const size_t length = line->length + count;

	if (length > INPUT_MAX_LINE_BYTES)
		return -EMSGSIZE;
	if (line->scan.value_count > INPUT_MAX_VALUES)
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
	rpc_scan_feed(&line->scan, bytes, count);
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
