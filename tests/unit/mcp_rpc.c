#include <criterion/criterion.h>
#include <sys/mman.h>

#include "mcp/protocol/rpc.h"
#include "shared/fs/file.h"

static const char *id_of(const char *json)
{
	static struct rpc_id id;
	auto_json cJSON *message = NULL;
	struct error error;

	cr_assert_eq(rpc_parse(json, strlen(json), &message, &error), 0, "%s", error.message);
	return rpc_id_read(json_member(message, "id"), &id) ? id.text : "refused";
}

/* Fed a byte at a time, since a read may end anywhere. */
static const char *scanned_id(const char *text)
{
	static struct rpc_id id;
	struct input_line line = { 0 };

	for (; *text; text++)
		rpc_scan_feed(&line.scan, text, 1);
	id = input_line_id(&line);
	return id.text;
}

Test(mcp_rpc, numbers_keep_their_spelling_whatever_precedes_them)
{
	cr_expect_str_eq(id_of("{\"id\":9007199254740993}"), "9007199254740993");
	cr_expect_str_eq(id_of("{\"1\":\"2\\\"3\\\\\",\"a\":[4,{\"b\":-5e1},[],true],\"id\":-0}"),
			 "-0");
	cr_expect_str_eq(id_of("\xef\xbb\xbf{\"a\":\"\\u0000\",\"id\":1.50}"), "1.50");
}

Test(mcp_rpc, an_id_that_a_client_could_not_read_back_is_refused)
{
	cr_expect_str_eq(id_of("{\"id\":01}"), "refused");
	cr_expect_str_eq(id_of("{\"id\":1.}"), "refused");
	cr_expect_str_eq(id_of("{\"id\":[1]}"), "refused");
}

Test(mcp_rpc, a_nul_in_an_id_goes_back_escaped)
{
	cr_expect_str_eq(id_of("{\"id\":\"a\\u0000b\"}"), "\"a\\u0000b\"");
}

Test(mcp_rpc, the_scan_finds_only_the_top_level_id)
{
	cr_expect_str_eq(scanned_id("{ \"id\" : 7 , \"params\":{\"id\":8} }"), "7");
	cr_expect_str_eq(scanned_id("{\"a\":\"\\\",\\\"id\\\":1,\\\\\",\"id\":\"x }\"}"),
			 "\"x }\"");
	cr_expect_str_eq(scanned_id("{\"params\":{\"a\":1,\"id\":8}}"), "null");
	cr_expect_str_eq(scanned_id("[{\"id\":1}]"), "null");
	cr_expect_str_eq(scanned_id("{\"id\":1,\"unfinished\":"), "null");
}

Test(mcp_rpc, a_brace_in_a_string_of_a_batch_hides_nothing_from_the_scan)
{
	const char batch[] = "[\"{\",1,2,{\"method\":\"tools/call\"}]";
	struct rpc_scan scan = { 0 };
	char method[SCAN_MAX_TOKEN];

	rpc_scan_feed(&scan, batch, strlen(batch));
	cr_expect_str_eq(rpc_token_text(&scan.fields[SCAN_METHOD], method), "tools/call");
	cr_expect_eq(scan.value_count, 5);
}

static void reply_with_three_mib(UNUSED void *context, const struct rpc_request *request)
{
	auto_free char *text = calloc(3 * MIB + 1, 1);
	auto_json cJSON *result = cJSON_CreateString(memset(text, 'x', 3 * MIB));

	rpc_reply(request, result);
}

#define REQUEST(id) "{\"jsonrpc\":\"2.0\",\"id\":" #id ",\"method\":\"m\"}"

Test(mcp_rpc, answers_that_would_overflow_a_line_become_errors)
{
	char batch[] = "[" REQUEST(1) "," REQUEST(2) "," REQUEST(3) "," REQUEST(4) "]";
	auto_close const int fd = memfd_create("output", MFD_CLOEXEC);
	struct rpc_output output = { .fd = fd, .stop_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	const struct rpc_receiver receiver = {
		.output = &output,
		.takes_batches = true,
		.handle = reply_with_three_mib,
	};
	auto_free char *line = NULL;

	rpc_receive(&receiver, &(struct input_line){ .text = batch, .length = strlen(batch) });

	lseek(fd, 0, SEEK_SET);
	cr_assert_gt(file_read_all(fd, 10 * MIB - 1, &line), 0);
	auto_json cJSON *answers = cJSON_Parse(line);
	cr_assert_eq(cJSON_GetArraySize(answers), 4);
	for (int i = 0; i < 4; i++)
		cr_expect(json_member(cJSON_GetArrayItem(answers, i), i < 2 ? "result" : "error"));
}
