/* The client's end of the control protocol: one function for each thing that can be asked. */
#include "control/client.h"

#include <fcntl.h>

#include "shared/base/clock.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/text.h"
#include "team/limits.h"

#define REQUEST(name, ...) (&(const struct control_request){ .op = name, __VA_ARGS__ })

/* A control character takes six bytes in JSON. */
#define MAX_TEAM_RESULT_BYTES (8 * (size_t)TEAM_MAX_BODY_BYTES)

/* So many relayed calls, with their ends, fit in the room that audit_log_check_room promises. */
#define CALLS_PER_ROOM_CHECK 64

int control_connect(const char *socket_path, struct error *error)
{
	auto_close int connection = wire_connect(socket_path);
	const int r = connection < 0 ? connection : wire_peer(connection);

	if (r < 0)
		return error_wrap(error, r, "cannot reach the view's guard");
	return take_fd(&connection);
}

/* As control_each_guard. RET_LISTED gets the result of listing the sockets. */
static int visit_guards(const char *state_folder, int (*visit)(int connection, void *context),
			void *context, int *ret_listed)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];
	char socket_path[PATH_MAX];
	struct error ignored;

	*ret_listed = path_join(views, state_folder, STATE_VIEWS);
	if (*ret_listed < 0)
		return 0;

	auto_close const int fd = checked(open(views, O_PATH | O_DIRECTORY | O_CLOEXEC));
	*ret_listed = fd < 0 ? fd : listing_read(fd, "", &listing);

	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (!text_ends_with(name, VIEW_SOCKET_SUFFIX) ||
		    path_join(socket_path, views, name) < 0)
			continue;

		auto_close const int connection = control_connect(socket_path, &ignored);
		const int r = connection < 0 ? 0 : visit(connection, context);
		if (r != 0)
			return r;
	}
	return 0;
}

int control_each_guard(const char *state_folder, int (*visit)(int connection, void *context),
		       void *context)
{
	int ignored;

	return visit_guards(state_folder, visit, context, &ignored);
}

static int send_request(int connection, const struct control_request *request)
{
	const char *attached = request->op == CONTROL_TEAM ? request->team.body : NULL;
	auto_json cJSON *message = control_request_encode(request);

	return message ? wire_send(connection, message, attached, -EBADF) : -ENOMEM;
}

int control_ask(int connection, const struct control_request *request, struct control_reply *reply,
		bool *ret_notified)
{
	int r = send_request(connection, request);
	if (r < 0)
		return r;

	for (;;) {
		auto_json cJSON *message = NULL;

		r = wire_receive(connection, &message);
		if (r < 0)
			return r;
		if (!wire_is_notification(message))
			return control_reply_decode(request->op, take_ptr(&message), reply);
		if (ret_notified)
			*ret_notified = true;
	}
}

static int ask(int connection, const struct control_request *request, struct control_reply *reply)
{
	return control_ask(connection, request, reply, NULL);
}

/* For a request whose reply holds nothing, or that wants none. */
static int tell(int connection, const struct control_request *request)
{
	if (request->wants_no_reply)
		return send_request(connection, request);

	auto_control_reply struct control_reply reply = { 0 };
	return ask(connection, request, &reply);
}

static int ask_for_denial(int connection, const struct control_request *request,
			  struct denial *ret_denial)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, request, &reply);
	if (r < 0)
		return r;

	*ret_denial = reply.denial;
	return reply.is_denied;
}

int control_enter(int connection, const char *folder)
{
	return tell(connection, REQUEST(CONTROL_ENTER, .path = folder, .enter.thread = gettid()));
}

int control_adopt_settings(int connection, struct config *config, struct error *error)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_SETTINGS), &reply);
	if (r < 0)
		return error_wrap(error, r, "cannot learn the run's settings");
	return control_settings_decode(reply.document, config, error);
}

int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial)
{
	/* A path too long to open is no reason to leave the call out of the audit. */
	if (path && strnlen(path, PATH_MAX) == PATH_MAX)
		path = NULL;
	return ask_for_denial(connection,
			      REQUEST(CONTROL_CALL_BEGIN, .path = path, .begin.tool = tool),
			      ret_denial);
}

int control_call_begin_uncounted(int connection, const char *tool, struct denial *ret_denial)
{
	return ask_for_denial(
		connection,
		REQUEST(CONTROL_CALL_BEGIN, .begin = { .tool = tool, .is_uncounted = true }),
		ret_denial);
}

int control_call_pause(int connection, uint64_t *ret_ticket)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_CALL_PAUSE), &reply);
	if (r == 0)
		*ret_ticket = reply.pause_ticket;
	return r;
}

int control_call_resume(int connection, uint64_t ticket)
{
	return tell(connection,
		    REQUEST(CONTROL_CALL_RESUME, .wants_no_reply = true, .resume.ticket = ticket));
}

int control_call_join(int connection, pid_t leader)
{
	return tell(connection, REQUEST(CONTROL_CALL_JOIN, .join.leader = leader));
}

int control_call_denial(int connection, struct denial *ret_denial)
{
	return ask_for_denial(connection, REQUEST(CONTROL_CALL_DENIAL), ret_denial);
}

int control_call_take_denial(int connection, struct denial *ret_denial)
{
	return ask_for_denial(connection, REQUEST(CONTROL_CALL_DENIAL, .denial.forgets = true),
			      ret_denial);
}

int control_call_end(int connection, enum audit_result result, const char *code, const char *rule)
{
	struct audit_call_end end = { .result = result, .code = code };
	char bytes[PATH_MAX];

	if (rule) {
		text_copy(bytes, sizeof(bytes), rule);
		end.rule = text_unescape(bytes);
	}
	return tell(connection, REQUEST(CONTROL_CALL_END, .end = end));
}

int control_call_end_nowait(int connection)
{
	return tell(connection,
		    REQUEST(CONTROL_CALL_END, .wants_no_reply = true, .end.result = AUDIT_OK));
}

int control_check(int connection, const char *path, bool changing, struct denial *ret_denial)
{
	return ask_for_denial(connection,
			      REQUEST(CONTROL_CHECK, .path = path, .check.is_changing = changing),
			      ret_denial);
}

int control_check_planned(int connection, const struct planned_change *change,
			  struct denial *ret_denial)
{
	return ask_for_denial(
		connection,
		REQUEST(CONTROL_CHECK_PLANNED, .path = change->path, .planned = *change),
		ret_denial);
}

int control_draft(int connection, const char *path, const struct draft_basis *basis,
		  struct draft_name *ret_name)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection,
			  REQUEST(CONTROL_DRAFT, .path = path, .draft.basis = basis->text), &reply);
	if (r == 0)
		text_copy(ret_name->text, sizeof(ret_name->text), reply.draft_name);
	return r;
}

int control_birth(int connection, const char *path, time_t *ret_seconds)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_BIRTH, .path = path), &reply);
	if (r == 0)
		*ret_seconds = (time_t)reply.birth_seconds;
	return r;
}

int control_query(int connection, const struct index_query *query, struct query_answer *ret_answer)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_QUERY, .path = query->path, .query = query),
			  &reply);
	if (r < 0)
		return r;

	query_answer_release(ret_answer);
	*ret_answer = *reply.query;
	return 0;
}

int control_explain(int connection, const char *path, cJSON **ret_explanation)
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_EXPLAIN, .path = path), &reply);
	if (r < 0)
		return r;

	*ret_explanation = cJSON_Duplicate(reply.document, true);
	return *ret_explanation ? 0 : -ENOMEM;
}

int control_batch_begin(int connection, struct denial *ret_denial)
{
	return ask_for_denial(connection, REQUEST(CONTROL_BATCH_BEGIN), ret_denial);
}

int control_batch_commit(int connection)
{
	return tell(connection, REQUEST(CONTROL_BATCH_COMMIT));
}

int control_batch_roll_back(int connection, struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_BATCH_ROLL_BACK), reply);
}

int control_history(int connection, const struct history_request *history,
		    struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_HISTORY, .history = *history), reply);
}

int control_reserve(int connection, const struct reservation_request *wanted,
		    struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_RESERVE, .reserve = *wanted), reply);
}

int control_queue(const char *socket_path, const char *folder,
		  const struct reservation_request *wanted, int64_t wait_ns)
{
	struct control_request request = { .op = CONTROL_QUEUE, .reserve = *wanted };
	auto_json cJSON *message = NULL;
	struct error ignored;

	auto_close int connection = control_connect(socket_path, &ignored);
	if (connection < 0)
		return connection;
	/* A guard hangs up on a connection for which it has no place. */
	if (control_enter(connection, folder) < 0)
		return -EUSERS;

	request.reserve.wait_ms = (int)MIN(wait_ns / NS_PER_MS + 1, INT_MAX);
	int r = send_request(connection, &request);
	if (r < 0)
		return r;

	/* The guard notifies once the request is in the queue, and replies when it leaves it. */
	r = wire_receive(connection, &message);
	if (r < 0)
		return r;
	if (wire_is_notification(message))
		return take_fd(&connection);

	r = control_failure_of(message);
	return r < 0 ? r : -EALREADY;
}

int control_release(int connection, const struct text_list *patterns, struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_RELEASE, .reserve.patterns = patterns), reply);
}

int control_reservations(int connection, int offset, struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_RESERVATIONS, .reservations.offset = offset), reply);
}

int control_team_ask(int connection, const struct team_request *request, struct team_answer *answer)
{
	auto_attachment struct attachment attachment = ATTACHMENT_EMPTY;
	auto_control_reply struct control_reply reply = { 0 };

	int r = ask(connection, REQUEST(CONTROL_TEAM, .team = *request), &reply);
	if (r < 0)
		return r;

	r = attachment_receive_text(connection, reply.storage.message, MAX_TEAM_RESULT_BYTES,
				    &attachment);
	if (r < 0)
		return r;

	r = attachment_receive_fd(connection, reply.storage.message, &attachment);
	if (r < 0)
		return r;

	answer->failure = reply.denial;
	answer->wakeup_fd = take_fd(&attachment.fd);
	answer->result = take_ptr(&attachment.text);
	answer->receipt = reply.team_receipt;
	return 0;
}

int control_team_confirm(int connection, int64_t receipt)
{
	return tell(connection, REQUEST(CONTROL_TEAM_SETTLE, .wants_no_reply = true,
					.settle = { .receipt = receipt, .were_taken = true }));
}

int control_team_give_back(int connection, int64_t receipt)
{
	return tell(connection, REQUEST(CONTROL_TEAM_SETTLE, .settle.receipt = receipt));
}

int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX])
{
	auto_control_reply struct control_reply reply = { 0 };

	const int r = ask(connection, REQUEST(CONTROL_LINK_TEXT, .path = path), &reply);
	if (r == 0)
		text_copy(ret_text, PATH_MAX, reply.link_text);
	return r;
}

/* Returns 1 once it is marked, and 0 if this guard is not the run's. */
static int offer_checkpoint(int connection, void *request)
{
	const int r = tell(connection, request);

	if (r == -ESRCH || r == -ECONNRESET || r == -EOPNOTSUPP || r == -EPERM)
		return 0;
	return r < 0 ? r : 1;
}

int control_mark_checkpoint(const char *state_folder, uint64_t run, const char *name)
{
	struct control_request request = { .op = CONTROL_CHECKPOINT, .checkpoint = { run, name } };
	int listed;

	const int r = visit_guards(state_folder, offer_checkpoint, &request, &listed);
	if (listed < 0)
		return listed;
	return r == 0 ? -ESRCH : MIN(r, 0);
}

int control_summary(int connection, struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_SUMMARY), reply);
}

int control_announce_unmount(int connection)
{
	return tell(connection, REQUEST(CONTROL_UNMOUNTING));
}

int control_record_host(int connection, const char *host_and_port, const char *rule)
{
	return tell(connection,
		    REQUEST(CONTROL_RECORD_HOST, .path = host_and_port, .host.rule = rule));
}

int control_question(int connection, struct control_reply *reply)
{
	return ask(connection, REQUEST(CONTROL_QUESTION), reply);
}

int control_answer(int connection, int id, enum answer answer)
{
	return tell(connection, REQUEST(CONTROL_ANSWER, .answer = { id, answer }));
}

int control_grant(int connection, const char *path)
{
	return tell(connection, REQUEST(CONTROL_GRANT, .path = path));
}

int control_relay_event(int connection, const struct audit_event *event)
{
	return tell(connection,
		    REQUEST(CONTROL_RELAY_EVENT, .path = event->path, .relay_event = *event));
}

int control_relay_call(int connection, const char *tool, uint64_t number)
{
	return tell(connection, REQUEST(CONTROL_RELAY_CALL,
					.wants_no_reply = number % CALLS_PER_ROOM_CHECK != 1,
					.relay_call = { .number = number, .tool = tool }));
}

int control_relay_end(int connection, const struct audit_call_end *end)
{
	return tell(connection, REQUEST(CONTROL_RELAY_END, .wants_no_reply = true, .end = *end));
}
