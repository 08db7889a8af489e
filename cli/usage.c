#include "cli/usage.h"

#include "cli/invocation.h"

#define FIRST_COLUMN_WIDTH 28

/* Ends a line of which USED columns are printed. A long start gets its text on the next one. */
static void print_second_column(FILE *stream, int used, const char *text)
{
	if (used + 2 > FIRST_COLUMN_WIDTH) {
		fputc('\n', stream);
		used = 0;
	}
	fprintf(stream, "%*s%s\n", FIRST_COLUMN_WIDTH - used, "", text);
}

static void print_options(FILE *stream, const char *title, const struct known_option *rows,
			  size_t count)
{
	if (count > 0)
		fprintf(stream, "\n%s:\n", title);

	for (size_t i = 0; i < count; i++) {
		const struct command_option *option = &rows[i].option;
		int used = fprintf(stream, "  ");

		if (option->letter)
			used += fprintf(stream, "-%c, ", option->letter);
		used += fprintf(stream, "--%s", option->name);
		if (option->value)
			used += fprintf(stream, " %s", option->value);
		print_second_column(stream, used, option->help);
	}
}

static void print_all_options(FILE *stream, const struct command_option *own)
{
	struct options options;

	options_gather(own, &options);
	print_options(stream, "Options", options.rows, options.own_count);
	print_options(stream, "Options of every command", options.rows + options.own_count,
		      options.count - options.own_count);
}

static void print_commands(FILE *stream, const struct command *const *list)
{
	for (; *list; list++)
		print_second_column(stream, fprintf(stream, "  %s", (*list)->name),
				    (*list)->summary);
}

void usage_print_overview(FILE *stream)
{
	fputs("Usage: wardfs COMMAND [OPTION]... [OPERAND]...\n"
	      "       wardfs --version\n\n"
	      "Hand a folder to an AI agent, through a mount that enforces rules and keeps an "
	      "audit.\n\n"
	      "Commands:\n",
	      stream);
	print_commands(stream, commands);
	print_all_options(stream, NULL);
	fputs("\nSee also: wardfs help COMMAND, wardfs help settings\n", stream);
}

void usage_print_command(const struct command *command)
{
	const char *operands = command->operands ?: "";

	printf("Usage: wardfs %s [OPTION]...%s%s\n\n%s\n", command->name, *operands ? " " : "",
	       operands, command->summary);
	if (command->subcommands) {
		puts("\nSubcommands, each with its own --help:");
		print_commands(stdout, command->subcommands);
	}
	print_all_options(stdout, command->options);
	printf("\nExample:\n  %s\n", command->example);
}
