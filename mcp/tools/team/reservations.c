/* reserve_files, release_files and list_reservations. The guard does the work. */
#include <assert.h>

#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/globs.h"
#include "mcp/tools/workspace.h"
#include "run/workspace_view.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "team/request.h"
#include "team/reserve/reservation.h"

#define DEFAULT_TTL_SECONDS 900

static_assert(WAIT_MAX_SECONDS <= RESERVATION_MAX_WAIT_SECONDS, "the guard waits as long");

struct pattern_collector {
	struct call *call;
	struct text_list *patterns;
};

static int add_pattern(const char *given, void *context)
{
	const struct pattern_collector *collector = context;
	char pattern[PATH_MAX];

	if (text_list_count(collector->patterns) == CONTROL_MAX_PATTERNS)
		return -E2BIG;
	if (!*given)
		return call_fail(collector->call, "VALIDATION_ERROR",
				 "name a file, or use ** for the whole workspace",
				 "a pattern is empty");

	const int r = workspace_path_of(collector->call, given, pattern);
	if (r < 0)
		return r;
	if (!*pattern || text_ends_with(given, "/"))
		path_push(pattern, "**");

	return text_list_append(collector->patterns, pattern);
}

static int read_patterns(struct call *call, struct text_list *patterns)
{
	struct pattern_collector collector = { call, patterns };
	const cJSON *item;

	cJSON_ArrayForEach(item, json_member(call->arguments, "patterns")) {
		const int r = braces_expand(item->valuestring, CONTROL_MAX_PATTERNS, add_pattern,
					    &collector);
		if (r == -E2BIG)
			return call_fail(
				call, "VALIDATION_ERROR", "name folders, or use wildcards",
				"a call takes at most %d patterns, with their braces expanded",
				CONTROL_MAX_PATTERNS);
		if (r != 0)
			return r;
	}
	return 0;
}

static int read_terms(struct call *call, struct reservation_request *request)
{
	request->reason = call_string(call, "reason") ?: "";
	request->seconds =
		(int)MIN(call_integer(call, "ttl_seconds", DEFAULT_TTL_SECONDS), INT_MAX);

	if (strlen(request->reason) > RESERVATION_MAX_REASON_BYTES)
		return call_fail(call, "VALIDATION_ERROR", "say it in one short sentence",
				 "the reason is longer than %d bytes",
				 RESERVATION_MAX_REASON_BYTES);
	return 0;
}

/* Fails the call for whatever went wrong in asking the guard. REPLY is read only if RESULT is 0. */
static int check_reply(struct call *call, int result, const struct control_reply *reply)
{
	switch (result) {
	case 0:
		break;
	case -E2BIG:
		return call_fail(call, "TOO_MANY_RESERVATIONS",
				 "release some, and reserve folders rather than their files",
				 "a workspace takes at most %d reserved patterns",
				 MAX_RESERVATIONS);
	case -EUSERS:
		return call_fail(call, "TOO_MANY_WAITS", "ask for all the patterns in one call",
				 "at most %d calls of an agent can wait for files",
				 CONTROL_MAX_QUEUED);
	case -ETIMEDOUT:
		return call_fail(call, "RESERVATIONS_BUSY",
				 "try again; if it persists, ask the user to resume or end the "
				 "wardfs process that is stopped",
				 "another process keeps the reservations locked");
	case -EMSGSIZE:
		return call_fail(call, "VALIDATION_ERROR", "use fewer or shorter ones",
				 "the patterns are too long");
	default:
		return result;
	}

	if (reply->is_denied)
		return call_deny(call, &reply->denial, NULL);
	if (!reply->reserve.problem)
		return 0;
	return call_fail(call, "VALIDATION_ERROR",
			 "write a path or a glob from the workspace's root, such as src/**/*.c",
			 "cannot use \"%.200s\": %s", reply->reserve.faulty_pattern,
			 reply->reserve.problem);
}

static int fail_in_conflict(struct call *call, const cJSON *conflicts)
{
	const cJSON *first = cJSON_GetArrayItem(conflicts, 0);
	const char *reason = json_string(first, "reason");
	const bool has_waited = call_flag(call, "wait");
	cJSON *details = call_details(call);

	const int r = call_fail(
		call, "FILE_RESERVED",
		has_waited ? "call again to go on waiting, or ask the holder to release it"
			   : "call again with wait: true, reserve other files, or ask the holder",
		"%s %s %s until %s%s%s", json_string(first, "agent") ?: "another agent",
		json_member(first, "waiting") ? "is already waiting for" : "holds",
		json_string(first, "pattern") ?: "them",
		json_string(first, "expires_at") ?: "later", reason ? ": " : "", reason ?: "");

	if (details)
		cJSON_AddItemToObject(details, "conflicts", cJSON_Duplicate(conflicts, true));
	if (has_waited)
		cJSON_AddNumberToObject(details, "waited_ms", (double)call_wait_elapsed_ms(call));
	return r;
}

static int wait_in_queue(struct call *call, const struct reservation_request *request,
			 int64_t left_ns)
{
	const int fd =
		control_queue(call->view->control_socket, call->view->folder, request, left_ns);

	if (fd == -EALREADY)
		return call_wait_for(call, fd, 0);
	return fd < 0 ? check_reply(call, fd, NULL) : call_wait_for(call, fd, left_ns);
}

/* Adds the reply's patterns as KEY, and their total if some are left out. */
static bool add_patterns(cJSON *result, const char *key, const struct reservation_reply *reply)
{
	auto_json cJSON *patterns = cJSON_Duplicate(reply->patterns, true);

	if (!cJSON_AddItemToObject(result, key, patterns))
		return false;
	take_ptr(&patterns);
	return !reply->total || cJSON_AddNumberToObject(result, "total", reply->total);
}

static int report_grant(struct call *call, const struct reservation_reply *reply)
{
	auto_json cJSON *result = cJSON_CreateObject();

	if (!cJSON_AddStringToObject(result, "expires_at", reply->expires_at) ||
	    !add_patterns(result, "reserved", reply))
		return -ENOMEM;
	if (reply->is_unsettled &&
	    !cJSON_AddStringToObject(result, "warning",
				     "another agent's view is slow or stopped in the middle of a "
				     "change, which may still land; it can start no new one"))
		return -ENOMEM;
	if (call->wait.ticket &&
	    !cJSON_AddNumberToObject(result, "waited_ms", (double)call_wait_elapsed_ms(call)))
		return -ENOMEM;
	return call_add_json(call, result);
}

static int reserve(struct call *call)
{
	const int64_t timeout_seconds = call_integer(call, "timeout_seconds", WAIT_DEFAULT_SECONDS);
	auto_text_list struct text_list patterns = { 0 };
	auto_control_reply struct control_reply reply = { 0 };
	struct reservation_request request = { .patterns = &patterns };

	int r = read_patterns(call, &patterns);
	if (r < 0)
		return r;

	r = read_terms(call, &request);
	if (r < 0)
		return r;

	r = control_reserve(call->control, &request, &reply);
	r = check_reply(call, r, &reply);
	if (r < 0)
		return r;
	if (!reply.reserve.reservations)
		return report_grant(call, &reply.reserve);

	const int64_t left_ns = call_flag(call, "wait")
					? call_wait_left_ns(call, timeout_seconds * NS_PER_SECOND)
					: 0;
	if (left_ns > 0)
		return wait_in_queue(call, &request, left_ns);
	return fail_in_conflict(call, reply.reserve.reservations);
}

static int release(struct call *call)
{
	const bool releases_all = !json_member(call->arguments, "patterns");
	auto_text_list struct text_list patterns = { 0 };
	auto_control_reply struct control_reply reply = { 0 };
	auto_json cJSON *result = cJSON_CreateObject();

	int r = read_patterns(call, &patterns);
	if (r < 0)
		return r;

	r = control_release(call->control, releases_all ? NULL : &patterns, &reply);
	r = check_reply(call, r, &reply);
	if (r < 0)
		return r;
	return add_patterns(result, "released", &reply.reserve) ? call_add_json(call, result)
								: -ENOMEM;
}

static int list(struct call *call)
{
	struct team_page page = { .offset = (int)MIN(call_integer(call, "offset", 0),
						     MAX_RESERVATIONS),
				  .limit = (int)call_integer(call, "limit", MAX_RESERVATIONS) };
	auto_control_reply struct control_reply reply = { 0 };
	auto_json cJSON *result = cJSON_CreateObject();
	cJSON *rows = cJSON_AddArrayToObject(result, "reservations");
	const cJSON *row;

	if (!rows)
		return -ENOMEM;

	int r = control_reservations(call->control, page.offset, &reply);
	if (r < 0)
		return r;

	cJSON_ArrayForEach(row, reply.reserve.reservations) {
		if (page.count == page.limit)
			break;
		if (!cJSON_AddItemToArray(rows, cJSON_Duplicate(row, true)))
			return -ENOMEM;
		page.count++;
	}
	page.has_more = page.offset + page.count < reply.reserve.total;

	r = team_page_describe(&page, result);
	if (r < 0)
		return r;
	return call_add_json(call, result);
}

const struct tool tool_reserve_files = {
	.name = "reserve_files",
	.description =
		"Keep other agents, and their shells, from changing files until you release them, "
		"ttl_seconds pass or you exit. Patterns are paths or globs from the root: src/a.c, "
		"docs/, **/*.md. You get all or none; with wait, you queue for them. Call again to "
		"renew.",
	.effect = TOOL_CREATES,
	.run = reserve,
};

const struct tool tool_release_files = {
	.name = "release_files",
	.description = "Release patterns as you reserved them; without patterns, all of yours.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = release,
};

const struct tool tool_list_reservations = {
	.name = "list_reservations",
	.description = "Who holds or waits for which files in this workspace, why, and until when.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = list,
};
