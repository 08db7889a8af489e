#include "cli/command.h"

#include "shared/config/spelling.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* In the order that the help shows them. */
/* clang-format off */
const struct command *const commands[] = {
	&command_run,
	&command_mount,
	&command_unmount,
	&command_mcp,
	&command_launch,
	&command_runs,
	&command_diff,
	&command_undo,
	&command_checkpoint,
	&command_check,
	&command_explain,
	&command_ask,
	&command_team,
	&command_audit,
	&command_pull,
	&command_info,
	&command_cache,
	&command_login,
	&command_logout,
	&command_init,
	&command_doctor,
	&command_help,
	NULL,
};
/* clang-format on */

const char *command_word(const struct command *command)
{
	const char *space = strrchr(command->name, ' ');

	return space ? space + 1 : command->name;
}

void command_each(void (*visit)(const struct command *command))
{
	for (const struct command *const *command = commands; *command; command++) {
		visit(*command);
		for (const struct command *const *sub = (*command)->subcommands; sub && *sub; sub++)
			visit(*sub);
	}
}

static const struct command *find_among(const struct command *const *list, const char *word,
					const char *topic, struct error *error)
{
	struct spelling spelling = { .typed = word };

	for (; *list; list++) {
		if (text_equal(command_word(*list), word))
			return *list;
		spelling_offer(&spelling, command_word(*list));
	}
	error_write(error, 0,
		    "unknown command \"%.80s\"; the nearest is \"%s\" (see wardfs help%s%s)", word,
		    spelling.nearest, *topic ? " " : "", topic);
	return NULL;
}

const struct command *command_find(const char *name, struct error *error)
{
	return find_among(commands, name, "", error);
}

const struct command *command_find_below(const struct command *parent, const char *word,
					 struct error *error)
{
	return find_among(parent->subcommands, word, parent->name, error);
}

enum exit_code command_fail(enum exit_code code, const struct error *error)
{
	log_line("%s", error->message);
	return code;
}
