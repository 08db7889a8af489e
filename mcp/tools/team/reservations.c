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
	cJSON *patterns;
};

static int add_pattern(const char *given, void *context)
{
	const struct pattern_collector *collector = context;
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	char pattern[PATH_MAX];

	if (cJSON_GetArraySize(collector->patterns) == CONTROL_MAX_PATTERNS)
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

	text_escape(pattern, escaped, sizeof(escaped));
	return cJSON_AddItemToArray(collector->patterns, cJSON_CreateString(escaped)) ? 0 : -ENOMEM;
}

static int add_patterns(struct call *call, cJSON *request)
{
	const cJSON *given = json_member(call->arguments, "patterns");
	const cJSON *item;
	int r = 0;

	if (!given)
		return 0;

	struct pattern_collector collector = { call, cJSON_AddArrayToObject(request, "patterns") };
	if (!collector.patterns)
		return -ENOMEM;

	cJSON_ArrayForEach(item, given)
		r = r
			    ?: braces_expand(item->valuestring, CONTROL_MAX_PATTERNS, add_pattern,
					     &collector);
	if (r == -E2BIG)
		return call_fail(call, "VALIDATION_ERROR", "name folders, or use wildcards",
				 "a call takes at most %d patterns, with their braces expanded",
				 CONTROL_MAX_PATTERNS);
	return r;
}

static int add_terms(struct call *call, cJSON *request)
{
	const char *reason = call_string(call, "reason") ?: "";
	const int64_t seconds = call_integer(call, "ttl_seconds", DEFAULT_TTL_SECONDS);

	if (strlen(reason) > RESERVATION_MAX_REASON_BYTES)
		return call_fail(call, "VALIDATION_ERROR", "say it in one short sentence",
				 "the reason is longer than %d bytes",
				 RESERVATION_MAX_REASON_BYTES);
	return json_add_escaped(request, "reason", reason) &&
			       cJSON_AddNumberToObject(request, "seconds", (double)seconds)
		       ? 0
		       : -ENOMEM;
}

/* Fails the call for whatever went wrong in asking the guard. REPLY may be NULL. */
static int check_reply(struct call *call, int result, const cJSON *reply)
{
	struct denial denial;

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

	if (denial_from_json(json_member(reply, "denial"), &denial))
		return call_deny(call, &denial, NULL);
	if (!json_string(reply, "problem"))
		return 0;
	return call_fail(call, "VALIDATION_ERROR",
			 "write a path or a glob from the workspace's root, such as src/**/*.c",
			 "cannot use \"%.200s\": %s", json_string(reply, "pattern"),
			 json_string(reply, "problem"));
}

static int fail_in_conflict(struct call *call, cJSON *reply)
{
	const cJSON *first = cJSON_GetArrayItem(json_member(reply, "conflicts"), 0);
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
		cJSON_AddItemToObject(details, "conflicts",
				      cJSON_DetachItemFromObjectCaseSensitive(reply, "conflicts"));
	if (has_waited)
		cJSON_AddNumberToObject(details, "waited_ms", (double)call_wait_elapsed_ms(call));
	return r;
}

static int wait_in_queue(struct call *call, const cJSON *request, int64_t left_ns)
{
	const int fd =
		control_queue(call->view->control_socket, call->view->folder, request, left_ns);

	if (fd == -EALREADY)
		return call_wait_for(call, fd, 0);
	return fd < 0 ? check_reply(call, fd, NULL) : call_wait_for(call, fd, left_ns);
}

static int report_grant(struct call *call, cJSON *reply)
{
	const bool is_unsettled = json_member(reply, "unsettled");

	cJSON_DeleteItemFromObjectCaseSensitive(reply, "unsettled");
	if (is_unsettled &&
	    !cJSON_AddStringToObject(reply, "warning",
				     "another agent's view is slow or stopped in the middle of a "
				     "change, which may still land; it can start no new one"))
		return -ENOMEM;
	if (call->wait.ticket &&
	    !cJSON_AddNumberToObject(reply, "waited_ms", (double)call_wait_elapsed_ms(call)))
		return -ENOMEM;
	return call_add_json(call, reply);
}

static int reserve(struct call *call)
{
	const int64_t timeout_seconds = call_integer(call, "timeout_seconds", WAIT_DEFAULT_SECONDS);
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	int r = add_patterns(call, request) ?: add_terms(call, request);
	if (r < 0)
		return r;

	r = control_reserve(call->control, request, &reply);
	r = check_reply(call, r, reply);
	if (r < 0)
		return r;
	if (!json_member(reply, "conflicts"))
		return report_grant(call, reply);

	const int64_t left_ns = call_flag(call, "wait")
					? call_wait_left_ns(call, timeout_seconds * NS_PER_SECOND)
					: 0;
	return left_ns > 0 ? wait_in_queue(call, request, left_ns) : fail_in_conflict(call, reply);
}

static int release(struct call *call)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	int r = add_patterns(call, request);
	if (r < 0)
		return r;

	r = control_release(call->control, request, &reply);
	return check_reply(call, r, reply) ?: call_add_json(call, reply);
}

static int list(struct call *call)
{
	struct team_page page = { .offset = (int)MIN(call_integer(call, "offset", 0),
						     MAX_RESERVATIONS),
				  .limit = (int)call_integer(call, "limit", MAX_RESERVATIONS) };
	auto_json cJSON *reply = NULL;

	const int r = control_reservations(call->control, page.offset, &reply);
	if (r < 0)
		return r;

	auto_json cJSON *total = cJSON_DetachItemFromObjectCaseSensitive(reply, "total");
	cJSON *rows = cJSON_GetObjectItemCaseSensitive(reply, "reservations");

	while (cJSON_GetArrayItem(rows, page.limit))
		cJSON_DeleteItemFromArray(rows, page.limit);
	page.count = cJSON_GetArraySize(rows);
	page.has_more = page.offset + page.count < cJSON_GetNumberValue(total);
	return team_page_describe(&page, reply) ?: call_add_json(call, reply);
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
	.is_talk = true,
	.run = release,
};

const struct tool tool_list_reservations = {
	.name = "list_reservations",
	.description = "Who holds or waits for which files in this workspace, why, and until when.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = list,
};
