#include "control/client.h"

#include <fcntl.h>
#include <limits.h>

#include "control/wire.h"
#include "shared/base/clock.h"
#include "shared/config/value.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "team/limits.h"

int control_connect(const char *socket_path, struct error *error)
{
	auto_close int connection = wire_connect(socket_path);
	const int r = connection < 0 ? connection : wire_peer(connection);

	if (r < 0)
		return error_wrap(error, r, "cannot reach the view's guard");
	return take_fd(&connection);
}

int control_ask(int connection, const char *op, const char *path, cJSON *request, cJSON **ret_reply)
{
	if (!cJSON_AddStringToObject(request, "op", op) || !json_add_escaped(request, "path", path))
		return -ENOMEM;

	const int r = wire_send(connection, request) ?: wire_receive(connection, ret_reply);

	return r ?: wire_result(*ret_reply);
}

int control_ask_for_denial(int connection, const char *op, const char *path, cJSON *request,
			   struct denial *ret_denial)
{
	auto_json cJSON *reply = NULL;

	return control_ask(connection, op, path, request, &reply)
		       ?: denial_from_json(json_member(reply, "denial"), ret_denial);
}

int control_tell(int connection, const char *op, const char *path, cJSON *request)
{
	auto_json cJSON *reply = NULL;

	return control_ask(connection, op, path, request, &reply);
}

int control_tell_unheeded(int connection, const char *op, cJSON *request)
{
	const bool built = cJSON_AddStringToObject(request, "op", op) &&
			   cJSON_AddTrueToObject(request, "unheeded");

	return built ? wire_send(connection, request) : -ENOMEM;
}

int control_enter(int connection, const char *folder)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "thread", gettid())
		       ? control_tell(connection, "enter", folder, request)
		       : -ENOMEM;
}

int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	/* A path too long to open is no reason to leave the call out of the audit. */
	if (path && strnlen(path, PATH_MAX) == PATH_MAX)
		path = NULL;
	if (!json_add_escaped(request, "tool", tool))
		return -ENOMEM;
	return control_ask_for_denial(connection, "begin", path, request, ret_denial);
}

int control_call_join(int connection, pid_t leader)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "leader", leader)
		       ? control_tell(connection, "join", NULL, request)
		       : -ENOMEM;
}

int control_call_denial(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask_for_denial(connection, "denial", NULL, request, ret_denial);
}

int control_call_take_denial(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddTrueToObject(request, "forget"))
		return -ENOMEM;
	return control_ask_for_denial(connection, "denial", NULL, request, ret_denial);
}

int control_call_end(int connection, enum audit_result result, const char *code, const char *rule)
{
	auto_json cJSON *request = cJSON_CreateObject();

	/* RULE comes from a denial, so it is in the escaped form already. */
	if (!cJSON_AddNumberToObject(request, "result", result) ||
	    !json_add_escaped(request, "code", code) ||
	    (rule && !cJSON_AddStringToObject(request, "rule", rule)))
		return -ENOMEM;
	return control_tell(connection, "end", NULL, request);
}

int control_call_end_nowait(int connection)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "result", AUDIT_OK)
		       ? control_tell_unheeded(connection, "end", request)
		       : -ENOMEM;
}

int control_check(int connection, const char *path, bool changing, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddBoolToObject(request, "changing", changing))
		return -ENOMEM;
	return control_ask_for_denial(connection, "check", path, request, ret_denial);
}

int control_draft(int connection, const char *path, const struct draft_basis *basis,
		  struct draft_name *ret_name)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!cJSON_AddStringToObject(request, "basis", basis->text))
		return -ENOMEM;

	const int r = control_ask(connection, "draft", path, request, &reply);
	if (r == 0)
		text_copy(ret_name->text, sizeof(ret_name->text), json_string(reply, "name") ?: "");
	return r;
}

int control_explain(int connection, const char *path, cJSON **ret_explanation)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "explain", path, request, ret_explanation);
}

int control_birth(int connection, const char *path, time_t *ret_seconds)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "birth", path, request, &reply);
	if (r == 0)
		*ret_seconds = (time_t)cJSON_GetNumberValue(json_member(reply, "seconds"));
	return r;
}

int control_query(int connection, const struct index_query *query, struct query_answer *ret_answer)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = query_to_json(query, request)
			      ?: control_ask(connection, "query", query->path, request, &reply);
	if (r == 0)
		query_answer_from_json(reply, ret_answer);
	return r;
}

int control_call_begin_uncounted(int connection, const char *tool, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!json_add_escaped(request, "tool", tool) || !cJSON_AddTrueToObject(request, "talk"))
		return -ENOMEM;
	return control_ask_for_denial(connection, "begin", NULL, request, ret_denial);
}

int control_call_pause(int connection, uint64_t *ret_ticket)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "pause", NULL, request, &reply);
	if (r < 0)
		return r;

	*ret_ticket = (uint64_t)cJSON_GetNumberValue(json_member(reply, "ticket"));
	return 0;
}

int control_call_resume(int connection, uint64_t ticket)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "ticket", (double)ticket)
		       ? control_tell_unheeded(connection, "resume", request)
		       : -ENOMEM;
}

int control_batch_begin(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask_for_denial(connection, "batch", NULL, request, ret_denial);
}

int control_batch_commit(int connection)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	return control_ask(connection, "commit", NULL, request, &reply);
}

int control_batch_roll_back(int connection, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "rollback", NULL, request, ret_reply);
}

int control_check_planned(int connection, const struct planned_change *planned_change,
			  struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "change", planned_change->change) ||
	    !cJSON_AddNumberToObject(request, "type", planned_change->type) ||
	    !cJSON_AddNumberToObject(request, "size", (double)planned_change->size) ||
	    !json_add_escaped(request, "to", planned_change->to))
		return -ENOMEM;
	return control_ask_for_denial(connection, "foresee", planned_change->path, request,
				      ret_denial);
}

int control_history(int connection, const struct history_request *history, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "action", history->action) ||
	    !cJSON_AddNumberToObject(request, "offset", history->offset) ||
	    !json_add_escaped(request, "checkpoint", history->checkpoint) ||
	    !cJSON_AddItemReferenceToObject(request, "paths", (cJSON *)history->paths))
		return -ENOMEM;
	return control_ask(connection, "history", NULL, request, ret_reply);
}

static const enum setting_id handed_over[] = {
	SETTING_READ_ONLY,
	SETTING_MAX_BATCH_SIZE,
	SETTING_REQUIRE_CONFIRMATION,
	SETTING_CHECK_ON_WRITE,
	SETTING_DISABLED_RULES,
	SETTING_ERROR_RULES,
	SETTING_WARNING_RULES,
	SETTING_INFO_RULES,
	SETTING_RULE_FILES,
	SETTING_COVERAGE_THRESHOLD,
	SETTING_PYRIGHT_TIMEOUT_SECONDS,
	SETTING_PYTEST_TIMEOUT_SECONDS,
	SETTING_MAX_CHECKER_MEMORY_BYTES,
};

static cJSON *describe_list(const struct config_list *list)
{
	auto_json cJSON *items = cJSON_CreateArray();

	for (size_t i = 0; items && i < list->count; i++) {
		if (!cJSON_AddItemToArray(items, cJSON_CreateString(list->items[i].text)))
			return NULL;
	}
	return take_ptr(&items);
}

int control_describe_settings(const struct config *config, cJSON *reply)
{
	for (size_t i = 0; i < COUNT_OF(handed_over); i++) {
		const struct setting *setting = &settings[handed_over[i]];
		cJSON *value = setting->type == VALUE_LIST
				       ? describe_list(field_list(config, setting))
				       : value_from_number(setting, field_number(config, setting));

		if (!cJSON_AddItemToObjectCS(reply, setting->key, value))
			return -ENOMEM;
	}
	return 0;
}

int control_adopt_settings(int connection, struct config *config, struct error *error)
{
	static const struct value_source source = { .name = "the settings of wardfs run" };
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	int r = control_ask(connection, "settings", NULL, request, &reply);
	if (r < 0)
		return error_wrap(error, r, "cannot learn the run's settings");

	for (size_t i = 0; r == 0 && i < COUNT_OF(handed_over); i++) {
		const struct setting *setting = &settings[handed_over[i]];

		if (setting->id != SETTING_READ_ONLY || !config->read_only)
			r = field_set(config, setting, json_member(reply, setting->key), &source,
				      error);
	}
	return r;
}

static int ask(int connection, const char *op, const cJSON *request, cJSON **ret_reply)
{
	auto_json cJSON *copy = cJSON_Duplicate(request, true);

	return control_ask(connection, op, NULL, copy, ret_reply);
}

int control_reserve(int connection, const cJSON *request, cJSON **ret_reply)
{
	return ask(connection, "reserve", request, ret_reply);
}

int control_queue(const char *socket_path, const char *folder, const cJSON *request,
		  int64_t wait_ns)
{
	const int64_t wait_ms = wait_ns / NS_PER_MS + 1;
	auto_json cJSON *copy = cJSON_Duplicate(request, true);
	auto_json cJSON *reply = NULL;
	struct error ignored;

	auto_close int connection = control_connect(socket_path, &ignored);
	if (connection < 0)
		return connection;
	/* A guard hangs up on a connection for which it has no place. */
	if (control_enter(connection, folder) < 0)
		return -EUSERS;

	const int r = cJSON_AddNumberToObject(copy, "waitMs", (double)wait_ms)
			      ? control_ask(connection, "queue", NULL, copy, &reply)
			      : -ENOMEM;
	if (r < 0)
		return r;
	return wire_is_notification(reply) ? take_fd(&connection) : -EALREADY;
}

int control_release(int connection, const cJSON *request, cJSON **ret_reply)
{
	return ask(connection, "release", request, ret_reply);
}

int control_reservations(int connection, int offset, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "offset", offset)
		       ? control_ask(connection, "reservations", NULL, request, ret_reply)
		       : -ENOMEM;
}

/* A control character takes six bytes in JSON. */
#define MAX_RESULT_BYTES (8 * (size_t)TEAM_MAX_BODY_BYTES)

static int send_request(int connection, const struct team_request *request)
{
	auto_json cJSON *message = cJSON_CreateObject();
	const bool built =
		cJSON_AddStringToObject(message, "op", "team") &&
		cJSON_AddStringToObject(message, "action", request->action) &&
		cJSON_AddItemReferenceToObject(message, "arguments", (cJSON *)request->arguments) &&
		cJSON_AddNumberToObject(message, "patience", request->patience) &&
		cJSON_AddNumberToObject(message, "waited", (double)request->waited_ms);

	return built ? attachment_send(connection, message, request->body, -EBADF) : -ENOMEM;
}

int control_team_ask(int connection, const struct team_request *request, struct team_answer *answer)
{
	auto_attachment struct attachment attachment = ATTACHMENT_EMPTY;
	auto_json cJSON *reply = NULL;

	const int r = send_request(connection, request) ?: wire_receive(connection, &reply)
			      ?: attachment_receive_text(connection, reply, MAX_RESULT_BYTES, &attachment)
			      ?: attachment_receive_fd(connection, reply, &attachment) ?: wire_result(reply);
	if (r < 0)
		return r;

	const cJSON *receipt = json_member(reply, "receipt");

	denial_from_json(json_member(reply, "denial"), &answer->failure);
	answer->wakeup_fd = take_fd(&attachment.fd);
	answer->result = take_ptr(&attachment.text);
	answer->receipt = receipt ? (int64_t)receipt->valuedouble : 0;
	return 0;
}

int control_team_confirm(int connection, int64_t receipt)
{
	auto_json cJSON *request = cJSON_CreateObject();
	const bool built = cJSON_AddNumberToObject(request, "receipt", (double)receipt) &&
			   cJSON_AddTrueToObject(request, "taken");

	return built ? control_tell_unheeded(connection, "settle", request) : -ENOMEM;
}

int control_team_give_back(int connection, int64_t receipt)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "receipt", (double)receipt)
		       ? control_tell(connection, "settle", NULL, request)
		       : -ENOMEM;
}

#define CALLS_PER_PROMISE 64 /* with their ends, within what audit_log_check_room promises */

int control_relay_event(int connection, const struct audit_event *event)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;
	const bool built = json_add_escaped(request, "event", event->op) &&
			   json_add_escaped(request, "path2", event->path2) &&
			   json_add_escaped(request, "rule", event->rule) &&
			   cJSON_AddNumberToObject(request, "result", event->result);

	return built ? control_ask(connection, "relayed-event", event->path, request, &reply)
		     : -ENOMEM;
}

int control_relay_call(int connection, const char *tool, uint64_t number)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!json_add_escaped(request, "tool", tool) ||
	    !cJSON_AddNumberToObject(request, "number", (double)number))
		return -ENOMEM;
	if (number % CALLS_PER_PROMISE == 1)
		return control_ask(connection, "relayed-call", NULL, request, &reply);
	return control_tell_unheeded(connection, "relayed-call", request);
}

int control_relay_end(int connection, const struct audit_call_end *end)
{
	auto_json cJSON *request = cJSON_CreateObject();
	const bool built = cJSON_AddNumberToObject(request, "number", (double)end->number) &&
			   cJSON_AddNumberToObject(request, "result", end->result) &&
			   json_add_escaped(request, "code", end->code);

	return built ? control_tell_unheeded(connection, "relayed-end", request) : -ENOMEM;
}

int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX])
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "link", path, request, &reply);
	if (r < 0)
		return r;

	char *text = cJSON_GetStringValue(json_member(reply, "text"));
	if (!text)
		return -EPROTO;
	text_copy(ret_text, PATH_MAX, text_unescape(text));
	return 0;
}

int control_record_host(int connection, const char *host_and_port, const char *rule)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return json_add_escaped(request, "rule", rule)
		       ? control_tell(connection, "host", host_and_port, request)
		       : -ENOMEM;
}

int control_summary(int connection, cJSON **ret_summary)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "summary", NULL, request, ret_summary);
}

int control_question(int connection, cJSON **ret_question)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;
	const int r = control_ask(connection, "questions", NULL, request, &reply);

	*ret_question = r == 0 ? cJSON_DetachItemFromObjectCaseSensitive(reply, "question") : NULL;
	return r;
}

int control_answer(int connection, int id, enum answer answer)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "id", id) ||
	    !cJSON_AddNumberToObject(request, "answer", answer))
		return -ENOMEM;
	return control_tell(connection, "answer", NULL, request);
}

int control_grant(int connection, const char *path)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_tell(connection, "grant", path, request);
}

int control_checkpoint(int connection, uint64_t run, const char *name)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "run", (double)run) ||
	    !json_add_escaped(request, "name", name))
		return -ENOMEM;
	return control_tell(connection, "checkpoint", NULL, request);
}

int control_each_guard(const char *state_folder, int (*visit)(int connection, void *context),
		       void *context)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];
	char socket_path[PATH_MAX];
	struct error ignored;
	int r = 0;

	auto_close const int fd =
		path_join(views, state_folder, STATE_VIEWS) ?: open(views, O_PATH | O_CLOEXEC);
	listing_read(fd, "", &listing);
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (!text_ends_with(name, VIEW_SOCKET_SUFFIX) ||
		    path_join(socket_path, views, name) < 0)
			continue;

		auto_close const int connection = control_connect(socket_path, &ignored);
		if (connection >= 0)
			r = visit(connection, context);
	}
	return r;
}

static int ask_guard(const char *views, const char *socket_name, uint64_t number, const char *name)
{
	char path[PATH_MAX];
	struct error error;

	if (!text_ends_with(socket_name, VIEW_SOCKET_SUFFIX) ||
	    path_join(path, views, socket_name) < 0)
		return -ESRCH;

	auto_close const int connection = control_connect(path, &error);
	const int r = connection < 0 ? -ESRCH : control_checkpoint(connection, number, name);
	return r == -ECONNRESET || r == -EOPNOTSUPP || r == -EPERM ? -ESRCH : r;
}

int control_mark_checkpoint(const char *state_folder, uint64_t number, const char *name)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];

	auto_close const int fd = path_join(views, state_folder, STATE_VIEWS)
					  ?: checked(open(views, O_PATH | O_DIRECTORY | O_CLOEXEC));
	int r = MIN(fd, 0) ?: listing_read(fd, "", &listing) ?: -ESRCH;

	for (int i = 0; r == -ESRCH && i < listing.count; i++)
		r = ask_guard(views, listing.entries[i]->d_name, number, name);
	return r;
}

int control_announce_unmount(int connection)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_tell(connection, "unmounting", NULL, request);
}
