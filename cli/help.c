#include "cli/command.h"
#include "cli/reference.h"
#include "cli/usage.h"
#include "mcp/manual.h"
#include "shared/config/describe.h"
#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static enum exit_code out_of_memory(void)
{
	log_line("cannot show the help: out of memory");
	return EXIT_EXECUTION;
}

static enum exit_code print_json(const cJSON *value)
{
	auto_free char *text = cJSON_Print(value);
	if (!text)
		return out_of_memory();

	puts(text);
	return EXIT_OK;
}

static void print_in_effect(const char *value, const char *source)
{
	char escaped[TEXT_ESCAPED_SIZE(SETTING_MAX_TEXT_BYTES)];

	printf("    Now: %s", text_escape(value, escaped, sizeof(escaped)));
	printf(" (from %s)\n", text_escape(source, escaped, sizeof(escaped)));
}

static bool print_value(const struct config *config, const struct setting *setting)
{
	const char *source = config->sources[setting->id];

	if (text_equal(source, CONFIG_SOURCE_DEFAULT) && setting->type != VALUE_PATH)
		return true;

	if (setting->type == VALUE_LIST) {
		const struct config_list *list = field_list(config, setting);

		for (size_t i = 0; i < list->count; i++)
			print_in_effect(list->items[i].text, list->items[i].source);
		if (list->count == 0)
			print_in_effect("[]", source);
	} else if (setting->type == VALUE_NAME || setting->type == VALUE_PATH) {
		print_in_effect(field_text(config, setting), source);
	} else {
		auto_json cJSON *value = value_from_number(setting, field_number(config, setting));
		auto_free char *text = cJSON_PrintUnformatted(value);
		if (!text)
			return false;
		print_in_effect(cJSON_GetStringValue(value) ?: text, source);
	}
	return true;
}

static enum exit_code print_settings(const struct config *config)
{
	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		printf("%s: %s\n    %s\n", setting->key, setting_accepts(setting).text,
		       setting->help);
		if (setting->default_text)
			printf("    Default: %s\n", setting->default_text);
		printf("    Also set by %s", setting_variable(setting).text);
		if (setting->flag)
			printf(" and --%s", setting->flag);
		printf("; a workspace may %s.\n", setting_tightening(setting).text);
		if (config && !print_value(config, setting))
			return out_of_memory();
		putchar('\n');
	}
	return EXIT_OK;
}

static enum exit_code show_settings(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	struct error error;

	const int r = invocation_load_config(invocation, NULL, &config, &error);

	if (invocation->json) {
		if (r < 0)
			return command_fail(EXIT_USAGE, &error);

		auto_json cJSON *described = describe_settings(config);

		return print_json(described);
	}

	/* Errors in a config send people here, so the list comes whether or not it loads. */
	const enum exit_code code = print_settings(config);
	if (r == 0)
		return code;

	fflush(stdout);
	log_line("cannot show the values in effect: %s", error.message);
	/* Asking for help from / or /root is no mistake. */
	return r == -EPERM ? code : EXIT_USAGE;
}

static enum exit_code show_schema(UNUSED const struct invocation *invocation)
{
	auto_json cJSON *schema = describe_schema();

	return print_json(schema);
}

static enum exit_code show_tools(UNUSED const struct invocation *invocation)
{
	struct error error;

	return manual_print(stdout, &error) < 0 ? command_fail(EXIT_EXECUTION, &error) : EXIT_OK;
}

static const struct {
	const char *name;
	enum exit_code (*show)(const struct invocation *invocation);
	void (*print)(void); /* in place of SHOW, where nothing can fail */
} topics[] = {
	{ "settings", .show = show_settings },	   { "schema", .show = show_schema },
	{ "tools", .show = show_tools },	   { "man", .print = reference_print_man },
	{ "bash", .print = reference_print_bash }, { "zsh", .print = reference_print_zsh },
};

static enum exit_code show_subcommand(const char *name, const char *word)
{
	struct error error;

	const struct command *parent = command_find(name, &error);
	if (!parent || !parent->subcommands) {
		log_line("unexpected \"%.80s\"; \"%.80s\" has no subcommands (see wardfs help)",
			 word, name);
		return EXIT_USAGE;
	}

	const struct command *command = command_find_below(parent, word, &error);
	if (!command)
		return command_fail(EXIT_USAGE, &error);

	usage_print_command(command);
	return EXIT_OK;
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *name = invocation->operands[0];
	struct spelling spelling = { .typed = name };

	if (!name) {
		usage_print_overview(stdout);
		return EXIT_OK;
	}
	if (invocation->operands[1])
		return show_subcommand(name, invocation->operands[1]);
	for (size_t i = 0; i < COUNT_OF(topics); i++) {
		spelling_offer(&spelling, topics[i].name);
		if (!text_equal(name, topics[i].name))
			continue;
		if (topics[i].show)
			return topics[i].show(invocation);
		topics[i].print();
		return EXIT_OK;
	}
	for (const struct command *const *command = commands; *command; command++) {
		if (text_equal(name, (*command)->name)) {
			usage_print_command(*command);
			return EXIT_OK;
		}
		spelling_offer(&spelling, (*command)->name);
	}
	log_line("no help on \"%.80s\"; the nearest is \"%s\" (see wardfs help)", name,
		 spelling.nearest);
	return EXIT_USAGE;
}

const struct command command_help = {
	.name = "help",
	.operands = "[COMMAND [SUBCOMMAND]|settings|schema|tools|man|bash|zsh]",
	.max_operands = 2,
	.summary =
		"Describe a command, the settings or the tools; print the man page or completions",
	.example = "wardfs help settings --config team.json",
	.run = run,
};
