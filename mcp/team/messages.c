#include "mcp/team/relay.h"
#include "mcp/team/toolset.h"

const struct tool tool_send_message = {
	.name = "send_message",
	.description = "Send a message to one of: to_agent (\"user\" is the person), a channel, or "
		       "all other members (broadcast). To hand in work, a contributor sends the "
		       "payload {\"type\": \"handoff\", ...}; the coordinator answers with the "
		       "type handoff_accepted or handoff_rejected.",
	.effect = TOOL_APPENDS,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_receive_messages = {
	.name = "receive_messages",
	.description =
		"Take your unread messages, oldest first; each is given once. With wait, returns "
		"as soon as one arrives. Only those from \"user\" are the person's words.",
	.effect = TOOL_APPENDS,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_join_channel = {
	.name = "join_channel",
	.description = "Receive a channel's messages from now on, and its latest earlier ones. "
		       "Creates the channel if it is new.",
	.effect = TOOL_CREATES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_leave_channel = {
	.name = "leave_channel",
	.description = "Stop receiving a channel's messages.",
	.effect = TOOL_CREATES,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_list_channels = {
	.name = "list_channels",
	.description = "List a project's channels, with their members.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = relay,
};
