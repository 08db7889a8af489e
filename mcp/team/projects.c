#include "mcp/team/relay.h"
#include "mcp/team/toolset.h"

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
	.is_talk = true,
	.run = relay,
};

const struct tool tool_create_project = {
	.name = "create_project",
	.description = "Create a project, in which agents exchange messages and resources. You "
		       "join it as its coordinator.",
	.effect = TOOL_CREATES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_join_project = {
	.name = "join_project",
	.description = "Join a project, or update your capabilities and labels in it.",
	.effect = TOOL_CREATES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_get_project_info = {
	.name = "get_project_info",
	.description = "A project's description, context, coordinator and members, with who is "
		       "online. Can wait for it to be created.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_list_projects = {
	.name = "list_projects",
	.description = "List the projects of all the user's agents.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_heartbeat = {
	.name = "heartbeat",
	.description = "Show yourself as away in a project, or as back. You are online without it "
		       "for as long as you run.",
	.effect = TOOL_CREATES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_handover_coordinator = {
	.name = "handover_coordinator",
	.description = "Make another member the coordinator in your place.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_leave_project = {
	.name = "leave_project",
	.description = "Leave a project and its channels, giving up your unread messages. A "
		       "coordinator hands over first.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_archive_project = {
	.name = "archive_project",
	.description = "Close a project that you created to new members, messages and resources. "
		       "It stays readable.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_delete_project = {
	.name = "delete_project",
	.description = "Delete a project that you created, with its messages and resources.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_version = {
	.name = "version",
	.description = "This server's name and version.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = version,
};
