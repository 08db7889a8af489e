/*
 * The input is one connection to a jailed agent's socket, with a request on each line. A real guard
 * answers, though one whose view is not mounted.
 */
#include "control/protocol.h"
#include "fuse/control/listener.h"
#include "fuse/ops/ops.h"
#include "shared/config/load.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "a secret that no reply may hold"
#define HIDDEN_NAME "unseen.txt"

static const char settings_text[] = "{\"hiddenPaths\":[\"unseen.*\"],\"askPaths\":[\"asked\"],"
				    "\"maxOperationsPerMinute\":100000000}";
static const char *const persons_ops[] = { "link",	"summary", "checkpoint", "host",
					   "questions", "answer",  "grant" };
static const char *const files[] = { "workspace/.env", ("workspace/" HIDDEN_NAME),
				     "workspace/asked", "workspace/folder/file.c" };

static struct config *config;
static struct guard guard;
static struct watcher watcher;

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const struct config_request request = { .file = "config.json", .workspace = "workspace" };
	struct fuse_args arguments = FUSE_ARGS_INIT(1, (char **)(const char *[]){ "wardfs" });
	static char state_folder[PATH_MAX];
	struct policy *policy;
	struct error error;

	fuzz_enter_scratch();
	fuzz_write_file(request.file, settings_text, strlen(settings_text));
	assert(mkdir("workspace/folder", 0700) == 0 && symlink(".env", "workspace/link") == 0);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		fuzz_write_file(files[i], SECRET, strlen(SECRET));

	assert(config_load(&request, &config, &error) == 0);
	assert(policy_new(config, &policy, &error) == 0);
	assert(state_create(config, state_folder, &error) == 0);
	assert(policy_start(policy, &(struct surroundings){ .jailed = true }, &error) == 0);

	const struct audit_run run = { state_folder, config->workspace_root, "agent", "run", 0,
				       config };
	assert(guard_init(&guard, policy, &run, &error) == 0);
	guard.session = fuse_session_new(&arguments, &ops_table, sizeof(ops_table), &guard);
	fuse_opt_free_args(&arguments);
	assert(guard.session && watcher_start(&watcher, &guard) == 0);
	return 0;
}

/* No input can know the number of this thread, so 1 stands for it. */
static void name_thread(cJSON *request, const char *key)
{
	cJSON *number = cJSON_GetObjectItemCaseSensitive(request, key);

	if (cJSON_IsNumber(number) && number->valueint == 1)
		cJSON_SetNumberValue(number, gettid());
}

static void check_reply(const char *op, const cJSON *reply)
{
	auto_free char *text = cJSON_PrintUnformatted(reply);

	fuzz_check_round_trip(reply);
	assert(control_failure_of(reply) <= 0 && !strstr(text, SECRET));
	assert(!text_equal(op, "query") || !strstr(text, HIDDEN_NAME));
	for (size_t i = 0; i < COUNT_OF(persons_ops); i++)
		assert(!text_equal(op, persons_ops[i]) || control_failure_of(reply) == -EPERM);
}

static void ask(struct control_connection *connection, const char *line)
{
	auto_json cJSON *request = NULL;
	bool is_wanted;
	struct error error;

	if (json_parse(line, strlen(line), &request, &error) < 0)
		return;

	name_thread(request, "thread");
	name_thread(request, "leader");
	auto_free char *op = strdup(json_string(request, "op") ?: "");
	connection->to_send = ATTACHMENT_EMPTY;
	connection->received.text = cJSON_GetStringValue(json_member(request, "parcel"));

	auto_json cJSON *reply = connection_answer(connection, take_ptr(&request), &is_wanted);
	attachment_clear(&connection->to_send);
	check_reply(op, reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct control_connection connection = {
		.watcher = &watcher, .fd = -EBADF, .peer = getpid(), .of_agent = true
	};
	auto_free char *text = fuzz_text(data, size);

	for (char *rest = text; rest;)
		ask(&connection, strsep(&rest, "\n"));
	connection_hang_up(&connection);

	assert(LIST_EMPTY(&guard.calls.running) && guard.journal.open_batches == 0);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		assert(access(files[i], F_OK) == 0);
	return 0;
}
