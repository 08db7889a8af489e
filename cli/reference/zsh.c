/* A function for each command, which hands its options to zsh's _arguments. */
#include <string.h>

#include "cli/options.h"
#include "cli/reference/offer.h"
#include "cli/reference/reference.h"

#define NEXT_ARGUMENT " \\\n\t\t"
#define FUNCTION_START                             \
	"() {\n"                                   \
	"\tlocal context state state_descr line\n" \
	"\tlocal -A opt_args\n"                    \
	"\t_arguments -s -S"

/* Within single quotes, and within the brackets of an option's description. */
static void put_text(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
	}
}

static void put_function_name(const char *command)
{
	fputs("_wardfs_", stdout);
	for (; *command; command++)
		putchar(*command == ' ' ? '_' : *command);
}

static void put_action(struct offer offer)
{
	static const char *const actions[] = {
		[OFFER_NOTHING] = " ",
		[OFFER_FOLDERS] = "_files -/",
		[OFFER_FILES] = "_files",
		[OFFER_PROGRAM] = " _normal",
	};

	if (*offer.words && offer.kind == OFFER_NOTHING)
		printf("(%s)", offer.words);
	else
		fputs(actions[offer.kind], stdout);
}

static void put_option(const struct command_option *option, bool is_repeatable, bool as_letter)
{
	printf(NEXT_ARGUMENT "'%s", is_repeatable ? "*" : "");
	if (as_letter)
		printf("-%c%s[", option->letter, option->value ? "+" : "");
	else
		printf("--%s%s[", option->name, option->value ? "=" : "");
	put_text(option->help);
	putchar(']');
	if (option->value) {
		putchar(':');
		put_text(option->value);
		putchar(':');
		put_action(offer_for_value(option->value));
	}
	putchar('\'');
}

static void put_options(const struct command *command)
{
	struct options options;

	options_gather(command->options, &options);
	for (size_t i = 0; i < options.count; i++) {
		const struct known_option *row = &options.rows[i];
		const bool is_repeatable = i < command->repeatable_options ||
					   (row->setting && row->setting->type == VALUE_LIST);

		put_option(&row->option, is_repeatable, false);
		if (row->option.letter)
			put_option(&row->option, is_repeatable, true);
	}
}

/* Ends a call of _arguments with a choice among LIST, and goes on in the chosen one's function. */
static void put_choice(const struct command *const *list)
{
	puts(NEXT_ARGUMENT "'(-): :->command' '(-)*:: :->rest' && return\n"
			   "\tlocal -a choices=(");
	for (const struct command *const *command = list; *command; command++) {
		printf("\t\t'%s:", command_word(*command));
		put_text((*command)->summary);
		puts("'");
	}
	puts("\t)\n"
	     "\tcase $state:$words[1] in\n"
	     "\tcommand:*) _describe command choices ;;");
	for (const struct command *const *command = list; *command; command++) {
		printf("\trest:%s) ", command_word(*command));
		put_function_name((*command)->name);
		puts(" ;;");
	}
	puts("\t*) return 1 ;;\n"
	     "\tesac");
}

static void put_operands(const struct command *command)
{
	const struct offer offer = offer_for_operands(command);

	/* An operand with nothing to offer would keep zsh from completing options. */
	if (offer.kind != OFFER_NOTHING || *offer.words) {
		/* With three colons, the action sees the operands as their own command line. */
		printf(NEXT_ARGUMENT "'%soperand:",
		       command->operands_end_options ? "(-)*:::" : "*:");
		put_action(offer);
		putchar('\'');
	}
	putchar('\n');
}

static void put_command(const struct command *command)
{
	put_function_name(command->name);
	fputs(FUNCTION_START, stdout);
	put_options(command);
	if (command->subcommands)
		put_choice(command->subcommands);
	else
		put_operands(command);
	puts("}\n");
}

void reference_print_zsh(void)
{
	puts("#compdef wardfs\n"
	     "# zsh completion for wardfs, printed by: wardfs help zsh\n");
	command_each(put_command);
	fputs("_wardfs" FUNCTION_START NEXT_ARGUMENT
	      "'(- : *)--help[List the commands.]' '(- : *)--version[Print the version.]'",
	      stdout);
	put_choice(commands);
	puts("}\n\n_wardfs \"$@\"");
}
