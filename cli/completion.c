#include <ctype.h>
#include <string.h>

#include "cli/command.h"
#include "cli/invocation.h"
#include "cli/reference.h"
#include "shared/base/embedded.h"
#include "shared/text/text.h"

/* What a shell can offer for an option's value or a command's operands, told from their names. */

enum offer_kind {
	OFFER_NOTHING,
	OFFER_FOLDERS,
	OFFER_FILES,
	OFFER_PROGRAM, /* a command line of its own */
};

struct offer {
	enum offer_kind kind;
	char words[1024]; /* with spaces between them */
};

#define SEPARATORS " []|.,"

static const struct {
	const char *name;
	enum offer_kind kind;
} kinds[] = {
	{ "DIR", OFFER_FOLDERS },	 { "FOLDER", OFFER_FOLDERS },
	{ "MOUNTPOINT", OFFER_FOLDERS }, { "WORKSPACE", OFFER_FOLDERS },
	{ "FILE", OFFER_FILES },	 { "PATH", OFFER_FILES },
	{ "PATTERN", OFFER_FILES },
};

static void add_word(struct offer *offer, const char *word)
{
	const size_t used = strlen(offer->words);

	snprintf(offer->words + used, sizeof(offer->words) - used, "%s%s", used ? " " : "", word);
}

static void add_commands(struct offer *offer, const struct command *const *list)
{
	for (; list && *list; list++)
		add_word(offer, command_word(*list));
}

/* NAMES are as the help shows them: "DIR", "default|strict", "[RUN] [PATH...]". */
static struct offer offer_for_value(const char *names)
{
	struct offer offer = { .kind = OFFER_NOTHING };
	char copy[sizeof(offer.words)];

	text_copy(copy, sizeof(copy), names);
	for (char *rest = copy, *name; (name = strsep(&rest, SEPARATORS));) {
		if (islower((unsigned char)*name))
			add_word(&offer, name);
		if (text_equal(name, "COMMAND"))
			add_commands(&offer, commands);
		for (size_t i = 0; i < COUNT_OF(kinds); i++) {
			if (text_equal(name, kinds[i].name))
				offer.kind = MAX(offer.kind, kinds[i].kind);
		}
	}
	return offer;
}

/* Subcommands are among its words. */
static struct offer offer_for_operands(const struct command *command)
{
	if (command->operands_end_options)
		return (struct offer){ .kind = OFFER_PROGRAM };

	struct offer offer = offer_for_value(command->operands ?: "");

	add_commands(&offer, command->subcommands);
	return offer;
}

/* A function that describes each command, followed by completion.bash, which reads the command
 * line. */

extern const struct embedded_file bash_driver[];

static void put_offer(struct offer offer)
{
	static const char *const kind_words[] = {
		[OFFER_NOTHING] = "nothing",
		[OFFER_FOLDERS] = "folders",
		[OFFER_FILES] = "files",
		[OFFER_PROGRAM] = "program",
	};

	printf("'%s %s'", kind_words[offer.kind], offer.words);
}

static void put_value(const struct command_option *option)
{
	printf(" [--%s]=", option->name);
	put_offer(offer_for_value(option->value));
	if (option->letter) {
		printf(" [-%c]=", option->letter);
		put_offer(offer_for_value(option->value));
	}
}

static void put_bash_command(const struct command *command)
{
	struct options options;

	options_gather(command->options, &options);
	printf("\t'%s')\n\t\toptions='", command->name);
	for (size_t i = 0; i < options.count; i++)
		printf("%s--%s", i ? " " : "", options.rows[i].option.name);
	fputs("'\n\t\tvalues=(", stdout);
	for (size_t i = 0; i < options.count; i++) {
		if (options.rows[i].option.value)
			put_value(&options.rows[i].option);
	}
	fputs(" )\n\t\toperands=", stdout);
	put_offer(offer_for_operands(command));
	puts("\n\t\t;;");
}

void reference_print_bash(void)
{
	fputs("# bash completion for wardfs, printed by: wardfs help bash\n\n"
	      "_wardfs_describe() {\n"
	      "\tcase $1 in\n"
	      "\t'')\n"
	      "\t\toptions='--help --version'\n"
	      "\t\toperands=",
	      stdout);
	put_offer(offer_for_value("COMMAND"));
	puts("\n\t\t;;");
	command_each(put_bash_command);
	printf("\t*) return 1 ;;\n"
	       "\tesac\n"
	       "}\n\n%s",
	       bash_driver->bytes);
}

/* A function for each command, which hands its options to zsh's _arguments. */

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

static void put_zsh_command(const struct command *command)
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
	command_each(put_zsh_command);
	fputs("_wardfs" FUNCTION_START NEXT_ARGUMENT
	      "'(- : *)--help[List the commands.]' '(- : *)--version[Print the version.]'",
	      stdout);
	put_choice(commands);
	puts("}\n\n_wardfs \"$@\"");
}
