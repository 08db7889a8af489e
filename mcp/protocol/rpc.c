/* Reads lines, parses them as JSON-RPC requests, and collects and writes their answers. */
#include "mcp/protocol/rpc.h"

#include <ctype.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/json/span.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* TEXT is outside a string, in valid JSON that has a number left. */
static const char *next_number(const char *text)
{
	while (*(text += strcspn(text, "\"-0123456789")) == '"')
		text = json_span_after_string(text);
	return text;
}

/* The tree, walked depth first, has its numbers in the order of the text. */
static int keep_spellings(cJSON *value, const char *text)
{
	cJSON *parents[RPC_MAX_DEPTH];
	size_t depth = 0;

	while (value) {
		if (cJSON_IsNumber(value)) {
			const char *number = next_number(text);

			text = number + strspn(number, TEXT_DIGITS "+-.eE");
			value->valuestring = strndup(number, (size_t)(text - number));
			if (!value->valuestring)
				return -ENOMEM;
		}
		if (value->child) {
			parents[depth++] = value;
			value = value->child;
			continue;
		}
		while (!value->next && depth > 0)
			value = parents[--depth];
		value = value->next;
	}
	return 0;
}

int rpc_parse(const char *text, size_t length, cJSON **ret_value, struct error *error)
{
	auto_json cJSON *value = NULL;

	int r = json_parse_deep(text, length, RPC_MAX_DEPTH, &value, error);
	if (r < 0)
		return r;

	r = keep_spellings(value, text);
	if (r < 0)
		return error_wrap(error, r, "cannot parse JSON");

	*ret_value = take_ptr(&value);
	return 0;
}

/* cJSON also takes 01, -.5 and 1., which a client could not read back. */
static bool is_well_formed(const char *number)
{
	const char *digits = number + (*number == '-');
	const char *point = strchr(number, '.');
	const size_t count = strspn(digits, TEXT_DIGITS);

	return (count == 1 || (count > 1 && *digits != '0')) &&
	       (!point || isdigit((unsigned char)point[1]));
}

static bool read_string(const cJSON *value, struct rpc_id *ret_id)
{
	auto_free char *quoted = cJSON_PrintUnformatted(value);
	struct rpc_id id;
	char *to = id.text;

	if (!quoted)
		return false;
	for (const char *from = quoted; *from;) {
		const char *after_nul = text_after(from, JSON_NUL);

		if (to + sizeof("\\u0000") > id.text + sizeof(id.text))
			return false;
		to = after_nul ? stpcpy(to, "\\u0000") : mempcpy(to, from, 1);
		from = after_nul ?: from + 1;
	}
	*to = '\0';
	*ret_id = id;
	return true;
}

bool rpc_id_read(const cJSON *value, struct rpc_id *ret_id)
{
	if (cJSON_IsString(value))
		return read_string(value, ret_id);
	if (!cJSON_IsNumber(value) || !is_well_formed(value->valuestring))
		return false;

	text_copy(ret_id->text, sizeof(ret_id->text), value->valuestring);
	return true;
}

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

/*
 * Other programs may share the descriptor, so it stays blocking. Once it polls as writable, it
 * takes PIPE_BUF bytes without waiting.
 */
static ssize_t write_some(const struct rpc_output *output, const char *bytes, size_t length)
{
	struct pollfd ready[] = {
		{ .fd = output->fd, .events = POLLOUT },
		{ .fd = output->stop_fd, .events = POLLIN },
	};

	if (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), -1)) < 0)
		return last_error();
	if (!ready[0].revents)
		return -ECANCELED;

	const ssize_t wrote = write(output->fd, bytes, MIN(length, PIPE_BUF));
	if (wrote < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : last_error();
	return wrote;
}

/* LINE includes its newline. False unless all of it was written. */
static bool rpc_output_send(struct rpc_output *output, const char *line, size_t length)
{
	HOLD(&output->lock);

	for (size_t done = 0; done < length && !output->failure;) {
		const ssize_t wrote = write_some(output, line + done, length - done);

		if (wrote < 0)
			output->failure = (int)wrote;
		else
			done += (size_t)wrote;
	}
	return !output->failure;
}

#define NO_MEMORY "{\"code\":-32603,\"message\":\"Out of memory; try again.\"}"
#define TOO_LARGE                                                                             \
	"{\"code\":-32603,\"message\":\"The request ran, but its answer would take the line " \
	"past 8 MiB; ask for less at once.\"}"

struct rpc_exchange {
	struct rpc_output *output;
	cJSON *message;
	bool is_batch;
	atomic_int references;
	atomic_bool has_result[RPC_MAX_BATCH]; /* by place */

	pthread_mutex_t lock; /* guards the rest */
	FILE *answers;	      /* writes to text */
	char *text;
	size_t length;
	size_t written;
};

static struct rpc_exchange *exchange_new(struct rpc_output *output)
{
	auto_free struct rpc_exchange *exchange = malloc(sizeof(*exchange));
	if (!exchange)
		return NULL;

	*exchange = (struct rpc_exchange){
		.output = output,
		.references = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	exchange->answers = open_memstream(&exchange->text, &exchange->length);
	return exchange->answers ? take_ptr(&exchange) : NULL;
}

void rpc_hold(const struct rpc_request *request)
{
	request->exchange->references++;
}

bool rpc_release(const struct rpc_request *request)
{
	struct rpc_exchange *exchange = request->exchange;
	const bool has_result = exchange->has_result[request->place];

	if (--exchange->references > 0)
		return has_result;

	fputs(exchange->is_batch ? "]\n" : "\n", exchange->answers);
	const bool damaged = ferror(exchange->answers);
	bool was_written = false;

	if (fclose(exchange->answers) != 0 || damaged)
		log_line("out of memory, so a request goes unanswered");
	else if (exchange->written > 0)
		was_written = rpc_output_send(exchange->output, exchange->text, exchange->length);

	cJSON_Delete(exchange->message);
	free(exchange->text);
	free(exchange);
	return has_result && was_written;
}

static void answer(const struct rpc_request *request, const char *key, const cJSON *value)
{
	struct rpc_exchange *exchange = request->exchange;

	if (request->is_notification)
		return;

	auto_free char *text = cJSON_PrintUnformatted(value);
	HOLD(&exchange->lock);
	const bool fits = text && exchange->written + strlen(text) <= RPC_MAX_ANSWER_BYTES;
	const char *stand_in = text ? TOO_LARGE : NO_MEMORY;

	exchange->has_result[request->place] = fits && text_equal(key, "result");
	if (exchange->is_batch)
		fputc(exchange->written > 0 ? ',' : '[', exchange->answers);

	const int wrote = fprintf(exchange->answers, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"%s\":%s}",
				  request->id.text, fits ? key : "error", fits ? text : stand_in);
	exchange->written += (size_t)MAX(wrote, 0);
}

void rpc_reply(const struct rpc_request *request, const cJSON *result)
{
	answer(request, "result", result);
}

void rpc_refuse(const struct rpc_request *request, enum rpc_error_code code, const cJSON *data,
		const char *format, ...)
{
	char message[sizeof(struct error)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	auto_json cJSON *error = cJSON_CreateObject();
	const bool built = cJSON_AddNumberToObject(error, "code", code) &&
			   json_add_escaped(error, "message", message) &&
			   (!data || cJSON_AddItemReferenceToObject(error, "data", (cJSON *)data));

	answer(request, "error", built ? error : NULL);
}

/* ID_MEMBER is empty, or ends in a comma. */
static int send_message(struct rpc_output *output, const char *id_member, const char *method,
			const cJSON *params)
{
	auto_free char *text = cJSON_PrintUnformatted(params);
	char *line;

	if (!text)
		return -ENOMEM;

	const int length =
		asprintf(&line, "{\"jsonrpc\":\"2.0\",%s\"method\":\"%s\",\"params\":%s}\n",
			 id_member, method, text);
	if (length < 0)
		return -ENOMEM;
	rpc_output_send(output, line, (size_t)length);
	free(line);
	return 0;
}

void rpc_notify(const struct rpc_request *request, const char *method, const cJSON *params)
{
	send_message(request->exchange->output, "", method, params);
}

void rpc_announce(struct rpc_output *output, const char *method, const cJSON *params)
{
	send_message(output, "", method, params);
}

int rpc_ask(const struct rpc_request *request, unsigned id, const char *method, const cJSON *params)
{
	char id_member[32];

	snprintf(id_member, sizeof(id_member), "\"id\":%u,", id);
	return send_message(request->exchange->output, id_member, method, params);
}

/* Fills REQUEST. Returns what is wrong with MESSAGE, or NULL. */
static const char *request_read(const cJSON *message, struct rpc_request *request)
{
	const cJSON *id = json_member(message, "id");

	if (!cJSON_IsObject(message))
		return "A message must be a JSON object.";
	if (id && !rpc_id_read(id, &request->id))
		return "\"id\" must be a number, or a string of at most 1000 bytes.";
	if (!text_equal(json_string(message, "jsonrpc") ?: "", "2.0"))
		return "\"jsonrpc\" must be \"2.0\".";

	request->method = json_string(message, "method");
	if (!request->method)
		return "\"method\" must be a string.";
	request->is_notification = !id;

	cJSON *params = cJSON_GetObjectItemCaseSensitive(message, "params");
	if (cJSON_IsObject(params))
		request->params = params;
	else if (params && !cJSON_IsNull(params))
		return "\"params\" must be an object.";
	return NULL;
}

static bool is_response(const cJSON *message)
{
	return !json_member(message, "method") &&
	       (json_member(message, "result") || json_member(message, "error"));
}

static void receive_message(const struct rpc_receiver *receiver, struct rpc_exchange *exchange,
			    const cJSON *message, const char *text, size_t bytes, size_t place)
{
	struct rpc_request request = {
		.exchange = exchange,
		.id = RPC_ID_NULL,
		.bytes = bytes,
		.place = place,
		.message = message,
		.text = text,
	};

	if (is_response(message)) {
		receiver->handle_response(receiver->context, message);
		return;
	}

	const char *problem = request_read(message, &request);
	if (problem)
		rpc_refuse(&request, RPC_INVALID_REQUEST, NULL, "%s", problem);
	else
		receiver->handle(receiver->context, &request);
}

static void receive_batch(const struct rpc_receiver *receiver, const struct rpc_request *whole)
{
	struct rpc_exchange *exchange = whole->exchange;
	const size_t count = (size_t)cJSON_GetArraySize(exchange->message);
	const cJSON *message;

	if (!receiver->takes_batches) {
		rpc_refuse(whole, RPC_INVALID_REQUEST, NULL,
			   "This protocol revision has no batches; send one message a line.");
		return;
	}
	if (count == 0 || count > RPC_MAX_BATCH) {
		rpc_refuse(whole, RPC_INVALID_REQUEST, NULL, "A batch must hold 1 to %d messages.",
			   RPC_MAX_BATCH);
		return;
	}

	exchange->is_batch = true;
	const char *text = json_span_first(whole->text);
	size_t place = 0;
	cJSON_ArrayForEach(message, exchange->message) {
		receive_message(receiver, exchange, message, text, whole->bytes / count, place++);
		text = json_span_next(text);
	}
}

static void refuse_line(struct rpc_request *whole, const struct input_line *line,
			const struct error *parse_error)
{
	whole->id = input_line_id(line);

	if (line->failure == -EMSGSIZE)
		rpc_refuse(whole, RPC_INVALID_REQUEST, NULL,
			   "The message is over %zu MiB; send less at once.",
			   INPUT_MAX_LINE_BYTES / MIB);
	else if (line->failure == -E2BIG)
		rpc_refuse(whole, RPC_INVALID_REQUEST, NULL,
			   "The message has over %d JSON values; send less at once.",
			   INPUT_MAX_VALUES);
	else if (line->failure)
		rpc_reply(whole, NULL);
	else
		rpc_refuse(whole, RPC_PARSE_ERROR, NULL, "Cannot parse the message: %s.",
			   parse_error->message);
}

void rpc_receive(const struct rpc_receiver *receiver, const struct input_line *line)
{
	struct rpc_exchange *exchange = exchange_new(receiver->output);
	struct rpc_request whole = {
		.exchange = exchange, .id = RPC_ID_NULL, .bytes = line->length, .text = line->text
	};
	struct error error;

	if (!exchange) {
		log_line("out of memory, so a request goes unanswered");
		return;
	}

	if (line->failure || rpc_parse(line->text, line->length, &exchange->message, &error) < 0)
		refuse_line(&whole, line, &error);
	else if (cJSON_IsArray(exchange->message))
		receive_batch(receiver, &whole);
	else
		receive_message(receiver, exchange, exchange->message, line->text, line->length, 0);
	rpc_release(&whole);
}
