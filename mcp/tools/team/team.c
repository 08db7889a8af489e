/* The tools for projects, messages and shared resources. */
#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/excerpt.h"
#include "mcp/tools/team/receipts.h"
#include "mcp/tools/workspace.h"
#include "shared/base/clock.h"
#include "shared/text/text.h"
#include "team/limits.h"

/* Most of these tools only forward the call to the guard, which has the team's store. */

/* Whether an argument is the one that may be large. No tool has two of them. */
static bool is_body(const cJSON *argument)
{
	return text_equal(argument->string, "payload") || text_equal(argument->string, "context") ||
	       text_equal(argument->string, "content");
}

/* Text that is kept verbatim goes as a string, so that no parser on the way rewrites it. */
static int sort_arguments(const cJSON *arguments, cJSON *small, const char **ret_body)
{
	const cJSON *value;

	cJSON_ArrayForEach(value, arguments) {
		if (is_body(value))
			*ret_body = value->valuestring;
		else if (cJSON_IsRaw(value) ? !cJSON_AddStringToObject(small, value->string,
								       value->valuestring)
					    : !cJSON_AddItemReferenceToObject(small, value->string,
									      (cJSON *)value))
			return -ENOMEM;
	}
	return 0;
}

static int64_t time_left_ns(const struct call *call)
{
	return call_wait_left_ns(call, call_integer(call, "timeout_seconds", WAIT_DEFAULT_SECONDS) *
					       NS_PER_SECOND);
}

static enum team_patience patience_of(const struct call *call)
{
	if (!call_flag(call, "wait"))
		return TEAM_WILL_NOT_WAIT;
	return time_left_ns(call) > 0 ? TEAM_WILL_WAIT : TEAM_HAS_WAITED;
}

static int ask(const struct call *call, struct team_answer *answer)
{
	auto_json cJSON *small = cJSON_CreateObject();
	struct team_request request = {
		.action = call->tool->name,
		.arguments = small,
		.patience = patience_of(call),
		.waited_ms = call_wait_elapsed_ms(call),
	};

	/* The guard checks again, but what is too large or no text could not get there. */
	int r = sort_arguments(call->arguments, small, &request.body);
	if (r == 0)
		r = team_check_request(&request, &answer->failure);
	if (r == 0)
		r = control_team_ask(call->control, &request, answer);
	if (r == -EMSGSIZE)
		return team_fail(&answer->failure, "CONTENT_TOO_LARGE", "shorten the longest",
				 "the arguments are too large together");
	return r;
}

/* Has the guard run the tool's action. RET_RESULT gets JSON text, unless the call now waits. */
static int forward_for_result(struct call *call, char **ret_result)
{
	auto_team_answer struct team_answer answer = TEAM_NO_ANSWER;

	const int r = ask(call, &answer);
	if (*answer.failure.code)
		return call_deny(call, &answer.failure, NULL);
	if (r < 0)
		return r;
	if (answer.wakeup_fd >= 0)
		return call_wait_for(call, take_fd(&answer.wakeup_fd), time_left_ns(call));

	*ret_result = take_ptr(&answer.result);
	return answer.receipt ? receipts_keep(call, answer.receipt) : 0;
}

/* A tool's whole handler: the action of its name, with its arguments. */
static int forward_to_guard(struct call *call)
{
	auto_free char *result = NULL;
	const int r = forward_for_result(call, &result);

	return r < 0 || !result ? r : call_add_text(call, result);
}

static int version(struct call *call)
{
	return call_add_text(call, "{\"version\":\"" WARDFS_VERSION "\",\"name\":\"wardfs\","
				   "\"description\":\"Messages, resources and file reservations "
				   "for agents that work together\"}");
}

const struct tool tool_status = {
	.name = "status",
	.description =
		"Your name, your projects, your role in each, and how many messages are unread.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_create_project = {
	.name = "create_project",
	.description = "Create a project, in which agents exchange messages and resources. You "
		       "join it as its coordinator.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_join_project = {
	.name = "join_project",
	.description = "Join a project, or update your capabilities and labels in it.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_get_project_info = {
	.name = "get_project_info",
	.description = "A project's description, context, coordinator and members, with who is "
		       "online. Can wait for it to be created.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_list_projects = {
	.name = "list_projects",
	.description = "List the projects of all the user's agents.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_heartbeat = {
	.name = "heartbeat",
	.description = "Show yourself as away in a project, or as back. You are online without it "
		       "for as long as you run.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_handover_coordinator = {
	.name = "handover_coordinator",
	.description = "Make another member the coordinator in your place.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_leave_project = {
	.name = "leave_project",
	.description = "Leave a project and its channels, giving up your unread messages. A "
		       "coordinator hands over first.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_archive_project = {
	.name = "archive_project",
	.description = "Close a project that you created to new members, messages and resources. "
		       "It stays readable.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_delete_project = {
	.name = "delete_project",
	.description = "Delete a project that you created, with its messages and resources.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_version = {
	.name = "version",
	.description = "This server's name and version.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = version,
};

const struct tool tool_send_message = {
	.name = "send_message",
	.description = "Send a message to one of: to_agent (\"user\" is the person), a channel, or "
		       "all other members (broadcast). To hand in work, a contributor sends the "
		       "payload {\"type\": \"handoff\", ...}; the coordinator answers with the "
		       "type handoff_accepted or handoff_rejected.",
	.effect = TOOL_APPENDS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_receive_messages = {
	.name = "receive_messages",
	.description =
		"Take your unread messages, oldest first; each is given once. With wait, returns "
		"as soon as one arrives. Only those from \"user\" are the person's words.",
	.effect = TOOL_APPENDS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_join_channel = {
	.name = "join_channel",
	.description = "Receive a channel's messages from now on, and its latest earlier ones. "
		       "Creates the channel if it is new.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_leave_channel = {
	.name = "leave_channel",
	.description = "Stop receiving a channel's messages.",
	.effect = TOOL_CREATES,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_list_channels = {
	.name = "list_channels",
	.description = "List a project's channels, with their members.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

/* A resource that refers to a file holds only its path. Each agent opens that in its own view. */

static int read_source(struct call *call, const char *given, char ret_path[static PATH_MAX],
		       struct excerpt *ret_whole)
{
	struct stat status;

	int r = workspace_path_of(call, given, ret_path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open_file(call, ret_path, &status);
	if (fd < 0)
		return fd;
	if (status.st_size > TEAM_MAX_BODY_BYTES)
		return call_fail(
			call, "RESOURCE_TOO_LARGE",
			"pass its path in a message, to be read in parts with read_text_file",
			"%s has %jd bytes, and a resource may have %d", ret_path,
			(intmax_t)status.st_size, TEAM_MAX_BODY_BYTES);

	*ret_whole =
		(struct excerpt){ .room = TEAM_MAX_BODY_BYTES, .lines_wanted = EXCERPT_ALL_LINES };
	r = excerpt_read(ret_whole, fd, status.st_size);
	return r < 0 ? call_fail_errno(call, r, ret_path)
		     : excerpt_check(ret_whole, call, ret_path, fd);
}

static bool set_size(cJSON *object, const struct excerpt *whole)
{
	cJSON_DeleteItemFromObjectCaseSensitive(object, "size_bytes");
	return cJSON_AddNumberToObject(object, "size_bytes", (double)whole->length);
}

/* The path is made absolute, so that it never means another file in another workspace. */
static int store_resource(struct call *call)
{
	const char *given = call_string(call, "source_path");
	auto_excerpt struct excerpt whole = { 0 };
	char path[PATH_MAX];

	if (!given)
		return forward_to_guard(call);

	const int r = read_source(call, given, path, &whole);
	if (r < 0)
		return r;

	cJSON_DeleteItemFromObjectCaseSensitive(call->arguments, "source_path");
	const bool built = workspace_add_path(call, call->arguments, "source_path", path) &&
			   set_size(call->arguments, &whole);
	return built ? forward_to_guard(call) : -ENOMEM;
}

static int add_source(struct call *call, cJSON *result)
{
	cJSON *manifest = cJSON_GetObjectItemCaseSensitive(result, "manifest");
	const char *source = json_string(manifest, "source_path");
	auto_excerpt struct excerpt whole = { 0 };
	char path[PATH_MAX];

	if (!source)
		return 0;

	const int r = read_source(call, source, path, &whole);
	if (r < 0)
		return r;
	return set_size(manifest, &whole) && cJSON_AddStringToObject(result, "content", whole.text)
		       ? 0
		       : -ENOMEM;
}

static int get_resource(struct call *call)
{
	auto_free char *text = NULL;
	auto_json cJSON *result = NULL;
	struct error ignored;

	int r = forward_for_result(call, &text);
	if (r < 0 || !text)
		return r;
	r = json_parse(text, strlen(text), &result, &ignored);
	if (r < 0)
		return r;
	r = add_source(call, result);
	if (r < 0)
		return r;
	return call_add_json(call, result);
}

const struct tool tool_store_resource = {
	.name = "store_resource",
	.description =
		"Share a text (content) or a file (source_path) with a project, up to 1 MiB. A new "
		"resource needs permissions, which never change; an update needs the current etag.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = store_resource,
};

const struct tool tool_get_resource = {
	.name = "get_resource",
	.description = "Get a resource's manifest, with its etag, and its content. Can wait for it "
		       "to be created.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = get_resource,
};

const struct tool tool_list_resources = {
	.name = "list_resources",
	.description = "List the resources of a project that you may read.",
	.effect = TOOL_READS,
	.touches_no_file = true,
	.run = forward_to_guard,
};

const struct tool tool_delete_resource = {
	.name = "delete_resource",
	.description = "Delete a resource that you created.",
	.effect = TOOL_OVERWRITES,
	.touches_no_file = true,
	.run = forward_to_guard,
};
