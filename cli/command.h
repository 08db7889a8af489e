/* A command is a descriptor in its own file: parse, call, print. */
#pragma once

#include <stdbool.h>

#include "shared/base/error.h"
#include "shared/config/config.h"

enum exit_code {
	EXIT_OK = 0,
	EXIT_USAGE = 1, /* also a wrong config */
	EXIT_NETWORK = 2,
	EXIT_VALIDATION = 3,
	EXIT_EXECUTION = 4,
	EXIT_TIMEOUT = 5,
};

/* An option of one command. Every command also takes the common ones. */
struct command_option {
	const char *name;  /* without the dashes */
	char letter;	   /* 0 for none */
	const char *value; /* its value's name in the help; NULL for a switch */
	const char *help;
};

struct invocation {
	const struct command *command;
	char *const *operands; /* ends with NULL */
	int operand_count;
	int operands_before_dashes; /* all of them, without a "--" */
	bool json;
	bool help;
	struct given_option *options; /* read them with the functions below */
	size_t option_count;
};

struct command {
	const char *name;
	const char *operands; /* as the help shows them: "WORKSPACE MOUNTPOINT" */
	int min_operands;
	int max_operands;	   /* INT_MAX for any number */
	bool operands_end_options; /* what follows the first belongs to another program */
	const char *summary;
	const char *example;
	const struct command_option *options; /* ends with a row without a name; may be NULL */
	size_t repeatable_options; /* this many, from the first, may be given more than once */
	/* Ends with NULL; may be NULL. Each is named in full, as in "audit verify". */
	const struct command *const *subcommands;
	bool reads_server_variables; /* as in struct config_request */
	enum exit_code (*run)(const struct invocation *invocation);
};

/* The value of one of the command's own options: "" for a switch, NULL when not given. */
const char *invocation_option(const struct invocation *invocation, const char *name);

/* Each value of a repeatable option in turn, then NULL. CURSOR starts at 0. */
const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *cursor);

/* Merges all sources of settings. WORKSPACE is an operand that names the workspace, or NULL. */
int invocation_load_config(const struct invocation *invocation, const char *workspace,
			   struct config **ret_config, struct error *error);

/* The same settings for a second WORKSPACE, whatever --workspace says. */
int invocation_load_other_config(const struct invocation *invocation, const char *workspace,
				 struct config **ret_config, struct error *error);

/* The same with no workspace, for the audit of servers that were launched without one. */
int invocation_load_launcher_config(const struct invocation *invocation, struct config **ret_config,
				    struct error *error);

/* Prints the error's line, and returns CODE. */
enum exit_code command_fail(enum exit_code code, const struct error *error);

/* The command called NAME. NULL comes with an error that names the nearest one. */
const struct command *command_find(const char *name, struct error *error);

/* The same among PARENT's subcommands, by the last WORD of their names. */
const struct command *command_find_below(const struct command *parent, const char *word,
					 struct error *error);

/* Visits every command, each before its subcommands. */
void command_each(void (*visit)(const struct command *command));

/* The last word of a command's name. */
const char *command_word(const struct command *command);

extern const struct command *const commands[]; /* ends with NULL */

extern const struct command command_ask;
extern const struct command command_audit;
extern const struct command command_cache;
extern const struct command command_check;
extern const struct command command_checkpoint;
extern const struct command command_diff;
extern const struct command command_doctor;
extern const struct command command_explain;
extern const struct command command_help;
extern const struct command command_info;
extern const struct command command_init;
extern const struct command command_launch;
extern const struct command command_login;
extern const struct command command_logout;
extern const struct command command_mcp;
extern const struct command command_mount;
extern const struct command command_pull;
extern const struct command command_run;
extern const struct command command_runs;
extern const struct command command_team;
extern const struct command command_undo;
extern const struct command command_unmount;
