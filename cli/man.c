#include <limits.h>

#include "cli/invocation.h"
#include "cli/reference.h"

static const char opening[] =
	".TH WARDFS 1 \"\" \"wardfs " WARDFS_VERSION "\" \"User Commands\"\n"
	".ad l\n"
	".nh\n"
	".SH NAME\n"
	"wardfs \\- hand a folder to an AI agent, with rules, an audit and undo\n"
	".SH SYNOPSIS\n"
	"\\fBwardfs\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]... [\\fIOPERAND\\fR]...\n"
	".br\n"
	".B wardfs \\-\\-version\n"
	".SH DESCRIPTION\n"
	"An agent, its shell and every program that it starts see the workspace through a FUSE\n"
	"mount that refuses what the policy forbids, records the rest in SQLite, and can undo it.\n"
	".PP\n"
	"Only \\fBrun\\fR is a boundary.\n"
	"\\fBmount\\fR and \\fBmcp\\fR guard what goes through them, and a program that knows the\n"
	"real path can go around.\n";

static const char about_settings[] =
	".SH SETTINGS\n"
	"From the strongest source to the weakest: flags, variables, the file named by\n"
	"\\fB\\-\\-config\\fR, your own file, defaults.\n"
	"A workspace's own file can then only tighten them.\n";

struct entry {
	const char *term;
	const char *meaning;
};

static const struct entry files[] = {
	{ "$XDG_CONFIG_HOME/wardfs/config.json", "Your own settings; by default under ~/.config." },
	{ ".wardfs.json", "A workspace's own settings, at its root." },
	{ "$XDG_STATE_HOME/wardfs",
	  "The audit and the journal of each workspace; by default under ~/.local/state." },
	{ 0 },
};

static const struct entry variables[] = {
	{ SETTING_VARIABLE_PREFIX "*", "Each setting has one, named above." },
	{ "NO_COLOR", "Unless it is empty, nothing is printed in colour." },
	{ "TERM", "With dumb, there is neither colour nor a line of progress." },
	{ 0 },
};

static const char *const exit_meanings[] = {
	[EXIT_OK] = "Success. Once its command has started, run passes on that one's status.",
	[EXIT_USAGE] = "A wrong command line or config.",
	[EXIT_NETWORK] = "The network failed.",
	[EXIT_VALIDATION] = "What was checked is not sound.",
	[EXIT_EXECUTION] = "The work itself failed.",
	[EXIT_TIMEOUT] = "The time ran out.",
};

/* So that it starts no request, and can be copied from the page as it is. */
static void put_text(const char *text)
{
	static const char *const escapes[1 << CHAR_BIT] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq", ['`'] = "\\(ga",
		['~'] = "\\(ti", ['^'] = "\\(ha", ['"'] = "\\(dq",  ['\n'] = "\n\\&",
	};

	if (*text == '.')
		fputs("\\&", stdout);
	for (; *text; text++) {
		if (escapes[(unsigned char)*text])
			fputs(escapes[(unsigned char)*text], stdout);
		else
			putchar(*text);
	}
}

static void put(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	put_text(text);
	fputs(after, stdout);
}

static void put_options(const struct known_option *rows, size_t count)
{
	for (const struct known_option *row = rows; row < rows + count; row++) {
		puts(".TP");
		if (row->option.letter)
			printf("\\fB\\-%c\\fR, ", row->option.letter);
		put("\\fB\\-\\-", row->option.name, "\\fR");
		if (row->option.value)
			put(" \\fI", row->option.value, "\\fR");
		put("\n", row->option.help, "\n");
	}
}

static void put_command(const struct command *command)
{
	struct options options;

	put(".SS \"wardfs ", command->name, " ");
	put("", command->operands ?: "", "\"\n");
	put("", command->summary, "\n");
	options_gather(command->options, &options);
	put_options(options.rows, options.own_count);
	put(".PP\nExample:\n.RS\n", command->example, "\n.RE\n");
}

static void put_setting(const struct setting *setting)
{
	put(".TP\n\\fB", setting->key, "\\fR: ");
	put("", setting_accepts(setting).text, "\n");
	put("", setting->help, "\n");
	if (setting->default_text)
		put(".br\nDefault: ", setting->default_text, "\n");
	put(".br\nAlso set by ", setting_variable(setting).text, "");
	if (setting->flag)
		put(" and \\-\\-", setting->flag, "");
	put("; a workspace may ", setting_tightening(setting).text, ".\n");
}

static void put_section(const char *title, const struct entry *entries)
{
	put(".SH ", title, "\n");
	for (; entries->term; entries++) {
		put(".TP\n\\fB", entries->term, "\\fR\n");
		put("", entries->meaning, "\n");
	}
}

void reference_print_man(void)
{
	struct options common;

	fputs(opening, stdout);
	puts(".SH COMMANDS");
	command_each(put_command);

	puts(".SH OPTIONS\nEvery command takes these, after its name.");
	options_gather(NULL, &common);
	put_options(common.rows, common.count);

	fputs(about_settings, stdout);
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++)
		put_setting(setting);

	puts(".SH EXIT STATUS");
	for (size_t code = 0; code < COUNT_OF(exit_meanings); code++) {
		printf(".TP\n.B %zu\n", code);
		put("", exit_meanings[code], "\n");
	}
	put_section("ENVIRONMENT", variables);
	put_section("FILES", files);
	puts(".SH SEE ALSO\n"
	     "\\fBbwrap\\fR(1), \\fBfusermount3\\fR(1), \\fBsqlite3\\fR(1),\n"
	     "and the manual that is installed in share/doc/wardfs.");
}
