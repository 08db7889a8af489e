/* The input is what a client sends. It goes as far as a tool's checked arguments. */
#include <sys/mman.h>

#include "mcp/protocol/arguments.h"
#include "mcp/protocol/revision.h"
#include "shared/base/embedded.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"
#include "tests/fuzz/fuzz.h"

extern const struct embedded_file fuzzed_schemas[];

static cJSON *schemas; /* by their tools' names */

/* What has passed once passes again, unchanged. */
static int check_arguments(const cJSON *schema, cJSON *arguments, struct error *error)
{
	const int r = arguments_check(schema, arguments, error);
	if (r < 0)
		return r;

	auto_free char *first = cJSON_PrintUnformatted(arguments);
	assert(arguments_check(schema, arguments, error) == 0);
	auto_free char *second = cJSON_PrintUnformatted(arguments);
	assert(text_equal(first, second));

	const cJSON *required;
	cJSON_ArrayForEach(required, json_member(schema, "required"))
		assert(json_member(arguments, required->valuestring));
	return 0;
}

static void handle(void *unanswered, const struct rpc_request *request)
{
	const cJSON *schema = json_member(schemas, json_string(request->params, "name") ?: "");
	cJSON *arguments = cJSON_GetObjectItemCaseSensitive(request->params, "arguments");
	auto_json cJSON *result = cJSON_CreateObject();
	struct error error;

	*(int *)unanswered += !request->is_notification;
	if (!request->is_notification && !revision_admit(request))
		return;
	if (!schema || !arguments)
		rpc_refuse(request, RPC_METHOD_NOT_FOUND, NULL, "%s", request->method);
	else if (check_arguments(schema, arguments, &error) < 0)
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL, "%s", error.message);
	else
		revision_reply(request, result);
}

static void ignore(UNUSED void *context, UNUSED const cJSON *response)
{
}

static void receive(void *receiver, const struct input_line *line)
{
	rpc_receive(receiver, line);
}

static int check_answer(const cJSON *answer)
{
	const cJSON *id = json_member(answer, "id");

	assert(cJSON_IsNull(id) || cJSON_IsNumber(id) || cJSON_IsString(id));
	assert(!json_member(answer, "result") != !json_member(answer, "error"));
	return 1;
}

/* Returns how many answers it holds. */
static int check_line(const char *line)
{
	auto_json cJSON *message = NULL;
	const cJSON *answer;
	struct error error;
	int count = 0;

	assert(json_parse(line, strlen(line), &message, &error) == 0);
	if (!cJSON_IsArray(message))
		return check_answer(message);
	cJSON_ArrayForEach(answer, message)
		count += check_answer(answer);
	return count;
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	schemas = cJSON_CreateObject();
	for (const struct embedded_file *file = fuzzed_schemas; file->name; file++) {
		auto_free char *tool = strndup(file->name, strcspn(file->name, "."));

		assert(cJSON_AddItemToObject(schemas, tool, cJSON_Parse(file->bytes)));
	}
	assert(json_member(schemas, "read_file"));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_close const int from_client = memfd_create("input", 0);
	auto_close const int to_client = memfd_create("output", 0);
	struct rpc_output output = { to_client, -EBADF, PTHREAD_MUTEX_INITIALIZER, 0 };
	int unanswered = 0;
	struct rpc_receiver receiver = { &output, true, handle, ignore, &unanswered };
	scoped(input_line_clear) struct input_line line = { 0 };
	auto_free char *answers = NULL;

	assert(pwrite(from_client, data, size, 0) == (ssize_t)size);
	while (input_read(from_client, &line, receive, &receiver) > 0)
		;

	assert(lseek(to_client, 0, SEEK_SET) == 0);
	assert(file_read_all(to_client, 64 * MIB, &answers) >= 0);
	for (char *rest = answers; *rest;)
		unanswered -= check_line(strsep(&rest, "\n"));
	assert(unanswered <= 0); /* what is malformed is answered too */
	return 0;
}
