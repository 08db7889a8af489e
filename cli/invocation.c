#include "cli/invocation.h"

#include <assert.h>
#include <getopt.h>

#include "launcher/places.h"
#include "launcher/settings.h"
#include "shared/config/load.h"
#include "shared/config/spelling.h"
#include "shared/text/text.h"

/* The common options that set no setting. */
static const struct command_option frame_options[] = {
	{ .name = OPTION_CONFIG, .value = "FILE", .help = "Read settings from this JSON file." },
	{ .name = OPTION_JSON, .help = "Print the result as JSON." },
	{ .name = OPTION_HELP, .letter = 'h', .help = "Show how to use the command." },
};

static void add(struct options *options, struct command_option option,
		const struct setting *setting)
{
	assert(options->count < OPTIONS_MAX);
	options->rows[options->count++] = (struct known_option){ option, setting };
}

void options_gather(const struct command_option *own, struct options *ret_options)
{
	ret_options->count = 0;
	for (; own && own->name; own++)
		add(ret_options, *own, NULL);
	ret_options->own_count = ret_options->count;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const struct command_option option = {
			.name = setting->flag,
			.value = setting->flag_value,
			.help = setting->help,
		};

		if (setting->flag)
			add(ret_options, option, setting);
	}
	for (size_t i = 0; i < COUNT_OF(frame_options); i++)
		add(ret_options, frame_options[i], NULL);
}

/* What getopt_long returns, besides an option's letter. */
enum {
	FOUND_END = -1,
	FOUND_OPERAND = 1,
	FOUND_NO_VALUE = ':',
	FOUND_UNKNOWN = '?',
	FOUND_FIRST_ROW = 256,
};

struct given_option {
	const char *name;
	const char *text;
	const struct setting *setting;
};

struct parser {
	struct options known;
	struct option words[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 3];
};

static void parser_init(struct parser *parser, const struct command *command)
{
	/* Operands come back in order, whatever POSIXLY_CORRECT says, and the messages are ours. */
	char *letters = stpcpy(parser->letters, "-:");

	options_gather(command->options, &parser->known);
	for (size_t i = 0; i < parser->known.count; i++) {
		const struct command_option *option = &parser->known.rows[i].option;

		parser->words[i] = (struct option){
			.name = option->name,
			.has_arg = option->value ? required_argument : no_argument,
			.val = FOUND_FIRST_ROW + (int)i,
		};
		if (option->letter)
			letters +=
				sprintf(letters, "%c%s", option->letter, option->value ? ":" : "");
	}
}

/*
 * The row of what getopt_long found in WORD. Abbreviations find none: the next option to be added
 * could make one ambiguous, and break the scripts that used it.
 */
static const struct known_option *find_row(const struct options *known, int found, const char *word)
{
	for (size_t i = 0; i < known->count; i++) {
		const struct command_option *option = &known->rows[i].option;

		if (option->letter && found == option->letter)
			return &known->rows[i];
		if (found == FOUND_FIRST_ROW + (int)i && text_after(word + 2, option->name))
			return &known->rows[i];
	}
	return NULL;
}

static int refuse_unknown(const struct options *known, const struct command *command,
			  const char *word, struct error *error)
{
	char name[80];
	struct spelling spelling = { .typed = name };

	text_copy(name, MIN(sizeof(name), strcspn(word, "=") + 1), word);
	for (size_t i = 0; i < known->count; i++)
		spelling_offer(&spelling, known->rows[i].option.name);
	if (!text_after(word, "--") && !spelling_is_slip(&spelling))
		return error_set(error, -EINVAL, "unknown option %s; see wardfs help %s", name,
				 command->name);
	return error_set(error, -EINVAL,
			 "unknown option %s; the nearest is --%s (see wardfs help %s)", name,
			 spelling.nearest, command->name);
}

static int take_option(struct invocation *invocation, const struct options *known, int found,
		       const char *word, struct error *error)
{
	const bool failed = found == FOUND_UNKNOWN || found == FOUND_NO_VALUE;
	const struct known_option *row = find_row(known, failed ? optopt : found, word);
	if (!row)
		return refuse_unknown(known, invocation->command, word, error);

	const char *name = row->option.name;

	if (found == FOUND_NO_VALUE)
		return error_set(error, -EINVAL, "--%s needs a value: --%s %s", name, name,
				 row->option.value);
	if (found == FOUND_UNKNOWN)
		return error_set(error, -EINVAL, "--%s takes no value; give it alone", name);

	/* Keeping only the last would silently drop a config's rules, or a filter. */
	const bool repeatable =
		row->setting || row < known->rows + invocation->command->repeatable_options;
	const bool repeated = !repeatable && invocation_option(invocation, name);
	if (repeated && row->option.value)
		return error_set(error, -EINVAL, "--%s is given twice; keep one", name);
	if (!repeated)
		invocation->options[invocation->option_count++] = (struct given_option){
			.name = name,
			.text = row->option.value ? optarg : "",
			.setting = row->setting,
		};
	return 0;
}

static int check_operands(const struct invocation *invocation, struct error *error)
{
	const struct command *command = invocation->command;
	const char *operands = command->operands ?: "";

	if (invocation->operand_count < command->min_operands)
		return error_set(error, -EINVAL, "an operand is missing; use: wardfs %s %s",
				 command->name, operands);
	if (invocation->operand_count > command->max_operands)
		return error_set(error, -EINVAL, "unexpected \"%.200s\"; use: wardfs %s %s",
				 invocation->operands[command->max_operands], command->name,
				 operands);
	return 0;
}

int invocation_parse(const struct command *command, int argc, char *const *argv,
		     struct invocation *invocation, struct error *error)
{
	struct parser parser = { 0 };
	char **operands = calloc((size_t)argc, sizeof(*operands));

	/* A word holds one value at most, and the other options are kept once each. */
	*invocation = (struct invocation){
		.command = command,
		.operands = operands,
		.options = calloc((size_t)argc + OPTIONS_MAX, sizeof(struct given_option)),
	};
	if (!operands || !invocation->options)
		return error_wrap(error, -ENOMEM, "cannot read the arguments");

	const bool stops_at_operand = command->operands_end_options || command->subcommands;

	parser_init(&parser, command);
	optind = 1;
	while (optind < argc && !(stops_at_operand && invocation->operand_count)) {
		const char *word = argv[optind];
		const int found = getopt_long(argc, argv, parser.letters, parser.words, NULL);

		if (found == FOUND_END)
			break;
		if (found == FOUND_OPERAND)
			operands[invocation->operand_count++] = optarg;
		else if (take_option(invocation, &parser.known, found, word, error) < 0)
			return -EINVAL;
	}
	invocation->operands_before_dashes = invocation->operand_count;
	while (optind < argc)
		operands[invocation->operand_count++] = argv[optind++];

	invocation->json = invocation_option(invocation, OPTION_JSON);
	invocation->help = invocation_option(invocation, OPTION_HELP);
	return invocation->help || command->subcommands ? 0 : check_operands(invocation, error);
}

void invocation_clear(struct invocation *invocation)
{
	free((void *)invocation->operands);
	free(invocation->options);
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
	for (size_t i = invocation->option_count; i-- > 0;) {
		if (text_equal(invocation->options[i].name, name))
			return invocation->options[i].text;
	}
	return NULL;
}

const char *invocation_next_option(const struct invocation *invocation, const char *name,
				   size_t *cursor)
{
	while (*cursor < invocation->option_count) {
		const struct given_option *given = &invocation->options[(*cursor)++];

		if (text_equal(given->name, name))
			return given->text;
	}
	return NULL;
}

static int load_config(const struct invocation *invocation, const char *workspace,
		       bool only_names_audit, enum setting_id ignored, struct config **ret_config,
		       struct error *error)
{
	auto_free struct config_flag *flags = calloc(invocation->option_count + 1, sizeof(*flags));
	if (!flags)
		return error_wrap(error, -ENOMEM, "cannot load the settings");

	struct launcher_places places;

	launcher_places_find(invocation_option(invocation, "cache-dir"), &places);

	struct config_request request = {
		.own_paths = places.paths,
		.file = invocation_option(invocation, OPTION_CONFIG),
		.workspace = workspace,
		.flags = flags,
		.only_names_audit = only_names_audit,
		.reads_server_variables = invocation->command->reads_server_variables,
	};

	for (size_t i = 0; i < invocation->option_count; i++) {
		const struct given_option *given = &invocation->options[i];

		if (given->setting && given->setting->id != ignored)
			flags[request.flag_count++] =
				(struct config_flag){ given->setting->id, given->text };
	}
	return config_load(&request, ret_config, error);
}

int invocation_load_config(const struct invocation *invocation, const char *workspace,
			   struct config **ret_config, struct error *error)
{
	return load_config(invocation, workspace, false, SETTING_COUNT, ret_config, error);
}

int invocation_load_other_config(const struct invocation *invocation, const char *workspace,
				 struct config **ret_config, struct error *error)
{
	return load_config(invocation, workspace, false, SETTING_WORKSPACE_ROOT, ret_config, error);
}

int invocation_load_launcher_config(const struct invocation *invocation, struct config **ret_config,
				    struct error *error)
{
	return load_config(invocation, LAUNCHER_HOME, true, SETTING_WORKSPACE_ROOT, ret_config,
			   error);
}
