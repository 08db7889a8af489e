#include "mcp/rpc/exchange.h"

#include <stdarg.h>

#include "shared/json/span.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define NO_MEMORY "{\"code\":-32603,\"message\":\"Out of memory; try again.\"}"
#define TOO_LARGE                                                                             \
	"{\"code\":-32603,\"message\":\"The request ran, but its answer would take the line " \
	"past 8 MiB; ask for less at once.\"}"

struct exchange {
	struct output *output;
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

static struct exchange *exchange_new(struct output *output)
{
	auto_free struct exchange *exchange = malloc(sizeof(*exchange));
	if (!exchange)
		return NULL;

	*exchange = (struct exchange){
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
	struct exchange *exchange = request->exchange;
	const bool has_result = exchange->has_result[request->place];

	if (--exchange->references > 0)
		return has_result;

	fputs(exchange->is_batch ? "]\n" : "\n", exchange->answers);
	const bool damaged = ferror(exchange->answers);
	bool was_written = false;

	if (fclose(exchange->answers) != 0 || damaged)
		log_line("out of memory, so a request goes unanswered");
	else if (exchange->written > 0)
		was_written = output_send(exchange->output, exchange->text, exchange->length);

	cJSON_Delete(exchange->message);
	free(exchange->text);
	free(exchange);
	return has_result && was_written;
}

static void answer(const struct rpc_request *request, const char *key, const cJSON *value)
{
	struct exchange *exchange = request->exchange;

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
static int send_message(struct output *output, const char *id_member, const char *method,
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
	output_send(output, line, (size_t)length);
	free(line);
	return 0;
}

void rpc_notify(const struct rpc_request *request, const char *method, const cJSON *params)
{
	send_message(request->exchange->output, "", method, params);
}

void rpc_announce(struct output *output, const char *method, const cJSON *params)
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

static void receive_message(const struct rpc_receiver *receiver, struct exchange *exchange,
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
	struct exchange *exchange = whole->exchange;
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
	struct exchange *exchange = exchange_new(receiver->output);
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
