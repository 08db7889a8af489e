#include "cli/invocation.h"
#include "cli/usage.h"
#include "jail/jail.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the table of commands */
static enum exit_code run_command(const struct command *command, int argc, char *const *argv);

/* Reads the command line again, without the word that names the subcommand. */
static enum exit_code run_subcommand(const struct invocation *parent, int argc, char *const *argv)
{
	const char *word = parent->operands[0];
	auto_free char **rest = calloc((size_t)argc, sizeof(*rest));
	struct error error;
	int count = 0;

	if (!rest) {
		log_line("cannot read the arguments: out of memory");
		return EXIT_EXECUTION;
	}
	for (int i = 0; i < argc; i++)
		if (argv[i] != word)
			rest[count++] = argv[i];

	const struct command *command = command_find_below(parent->command, word, &error);

	return command ? run_command(command, count, rest) : command_fail(EXIT_USAGE, &error);
}

/* ARGV begins with the command's name. */
static enum exit_code run_command(const struct command *command, int argc, char *const *argv)
{
	auto_invocation struct invocation invocation = { 0 };
	struct error error;

	if (invocation_parse(command, argc, argv, &invocation, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	if (command->subcommands && invocation.operand_count > 0)
		return run_subcommand(&invocation, argc, argv);
	if (invocation.help) {
		usage_print_command(command);
		return EXIT_OK;
	}
	return command->run(&invocation);
}
/* NOLINTEND(misc-no-recursion) */

static enum exit_code dispatch(int argc, char *const *argv)
{
	struct error error;

	if (argc < 1) {
		usage_print_overview(stderr);
		return EXIT_USAGE;
	}
	if (text_equal(argv[0], "--version")) {
		puts("wardfs " WARDFS_VERSION);
		return EXIT_OK;
	}
	if (text_equal(argv[0], "--help") || text_equal(argv[0], "-h"))
		return run_command(&command_help, argc, argv);
	if (*argv[0] == '-') {
		log_line("the command comes before %.80s; see wardfs help", argv[0]);
		return EXIT_USAGE;
	}

	const struct command *command = command_find(argv[0], &error);

	return command ? run_command(command, argc, argv) : command_fail(EXIT_USAGE, &error);
}

int main(int argc, char **argv)
{
	jail_enter_if_init(argv);
	jail_refuse_if_bubblewrap(argv);

	const enum exit_code code = dispatch(argc - 1, argv + 1);

	/* Output lost to a full disk must not pass for success. */
	errno = 0;
	if (fflush(stdout) == 0 && !ferror(stdout))
		return (int)code;

	log_line("cannot write the output: %s", strerror(-last_error()));
	return (int)(code ?: EXIT_EXECUTION);
}
