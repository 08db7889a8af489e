/* The guard does the work, and leaves out what policy keeps from the agent. */
#include "control/client.h"
#include "journal/journal.h"
#include "mcp/tools/call.h"
#include "mcp/tools/workspace.h"
#include "shared/text/text.h"

static const struct {
	const char *name;
	const char *if_empty;
} actions[] = {
	[HISTORY_CHANGES] = { "changes", "No changes" },
	[HISTORY_DIFF] = { "diff", "No changes" },
	[HISTORY_CHECKPOINT] = { "checkpoint", NULL },
	[HISTORY_UNDO] = { "undo", "Nothing to undo" },
	[HISTORY_PLAN] = { "undo", "Nothing to undo" },
};

static enum history_action action_of(const struct call *call)
{
	const char *name = call_string(call, "action");

	if (text_equal(name, "undo"))
		return call_flag(call, "dryRun") ? HISTORY_PLAN : HISTORY_UNDO;

	enum history_action action = HISTORY_CHANGES;
	while (!text_equal(actions[action].name, name))
		action++;
	return action;
}

static int read_paths(struct call *call, struct text_list *paths)
{
	const cJSON *given;
	char path[PATH_MAX];

	cJSON_ArrayForEach(given, json_member(call->arguments, "paths")) {
		const int r = workspace_path_of(call, given->valuestring, path);
		if (r < 0)
			return r;
		if (text_list_append(paths, path) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int fail(struct call *call, int error, const char *checkpoint)
{
	switch (error) {
	case -ENOENT:
		return call_fail(call, "CHECKPOINT_NOT_FOUND",
				 "the action \"changes\" lists the checkpoints",
				 "this run has no checkpoint \"%s\"", checkpoint ?: "");
	case -EEXIST:
		return call_fail(call, "VALIDATION_ERROR", "choose another name, or leave it out",
				 "there is a checkpoint \"%s\" already", checkpoint ?: "");
	case -EWOULDBLOCK:
		return call_fail(call, "BUSY", "try again when it has finished",
				 "a batch or another undo is at work");
	case -EMSGSIZE:
		return call_fail(call, "VALIDATION_ERROR",
				 "name their directories, or send them in several calls",
				 "\"paths\" is too long");
	default:
		return error;
	}
}

static int report_undo(struct call *call, const struct history_reply *reply)
{
	const char *checkpoint = reply->checkpoint;
	const int next = reply->next;

	const int r = next ? call_add_format(call, "[And %d more.]", reply->line_count - next) : 0;
	if (r < 0 || !checkpoint)
		return r;
	return call_add_format(call, "%s To take that back, undo to the checkpoint %s.",
			       reply->failed_count ? "Undone only in part." : "Undone.",
			       checkpoint);
}

static int report(struct call *call, enum history_action action, const struct history_reply *reply)
{
	const char *text = reply->text;
	const int next = reply->next;

	if (action == HISTORY_CHECKPOINT)
		return call_add_format(call, "Marked checkpoint %s", reply->checkpoint);

	const int r = call_add_text(call, *text ? text : actions[action].if_empty);
	if (r < 0)
		return r;
	if (action == HISTORY_UNDO)
		return report_undo(call, reply);
	return next ? call_add_format(call,
				      "[More follows: call again with offset %d, or narrow paths.]",
				      next)
		    : 0;
}

static int history(struct call *call)
{
	const char *given = call_string(call, "checkpoint");
	auto_free char *checkpoint = given ? strdup(given) : NULL;
	auto_text_list struct text_list paths = { 0 };
	auto_control_reply struct control_reply reply = { 0 };
	const enum history_action action = action_of(call);
	const int64_t offset = action == HISTORY_UNDO ? 0 : call_integer(call, "offset", 0);
	const struct history_request request = { action, checkpoint, &paths,
						 (int)MIN(offset, INT_MAX) };

	if (given && !checkpoint)
		return -ENOMEM;
	if (checkpoint && (!*text_unescape(checkpoint) ||
			   strlen(checkpoint) > CHECKPOINT_NAME_BYTES || json_has_nul(checkpoint)))
		return call_fail(call, "VALIDATION_ERROR", "choose another name, or leave it out",
				 "a checkpoint's name takes 1 to %d bytes, and no NUL",
				 CHECKPOINT_NAME_BYTES);
	if (action == HISTORY_CHECKPOINT && call_flag(call, "dryRun"))
		return call_fail(call, "VALIDATION_ERROR", "leave it out", "dryRun is for undo");

	int r = read_paths(call, &paths);
	if (r < 0)
		return r;

	r = control_history(call->control, &request, &reply);
	return r < 0 ? fail(call, r, checkpoint) : report(call, action, &reply.history);
}

const struct tool tool_fs_history = {
	.name = "fs_history",
	.description =
		"Your own changes since this server or jail started, or since a checkpoint: list "
		"them, diff them, mark a checkpoint, or undo them (leaves others' later work).",
	.effect = TOOL_ALTERS,
	.run = history,
};
