#include "cli/command.h"

#include "shared/base/text.h"
#include "shared/config/spelling.h"

/* In the order that the help shows them. */
/* clang-format off */
const struct command *const commands[] = {
	&command_run,
	&command_mount,
	&command_unmount,
	&command_mcp,
	&command_runs,
	&command_diff,
	&command_undo,
	&command_checkpoint,
	&command_explain,
	&command_ask,
	&command_audit,
	&command_help,
	NULL,
};
/* clang-format on */

const struct command *command_find(const char *name, struct error *error)
{
	struct spelling spelling = { .typed = name };

	for (const struct command *const *command = commands; *command; command++) {
		if (text_equal((*command)->name, name))
			return *command;
		spelling_offer(&spelling, (*command)->name);
	}
	error_write(error, 0, "unknown command \"%.80s\"; the nearest is \"%s\" (see wardfs help)",
		    name, spelling.nearest);
	return NULL;
}

enum exit_code command_fail(enum exit_code code, const struct error *error)
{
	log_line("%s", error->message);
	return code;
}
